"""Time logistic, Poisson, Cox and sparse fits against their peers, on one thread.

bench/run likelihoods.py [--family cox]        the table of dense designs
bench/run likelihoods.py --sparse              the table of sparse ones
bench/run likelihoods.py --random 12 --seed 1  designs drawn at random, with or without --sparse

`--longest 3` ends a run sooner, and lowers the ratios that are only lower bounds.
glmnet needs Rscript, and is timed inside R.
"""

import argparse
import sys
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
from common.timing import best_time, geometric_mean, machine, markdown, milliseconds
from scipy import sparse
from solver import glm_cases
from solver.glm_cases import LIKELIHOODS, Case
from solver.glm_peers import (
    GLMNET_LADDER,
    LIKELIHOOD_PEERS,
    OURS,
    SQUARED_PEERS,
    Glmnet,
    start_glmnet,
)
from solver.race import CRITERIA, race
from solver.tasks import TOL, Task

import nanlasso
from nanlasso._solver.families import read_family

#: Peers get this many times our time, or this many seconds if that is more. Where none finishes,
#: the limit stands in for their time, and the ratio is a lower bound.
LIMIT_RATIO, LIMIT_SECONDS = 30, 0.5


def objectives(case: Case, alphas, coefs, intercepts):
    """The objective at each penalty, and for squared error a dual value."""
    coefs, y = sparse.csr_matrix(coefs), case.y
    eta = (
        (case.X @ coefs.T).toarray() + intercepts
        if sparse.issparse(case.X)
        else (coefs @ case.X.T).T + intercepts
    )
    primal = read_family(case.family).deviance(y, eta) / 2 + alphas * np.ravel(abs(coefs).sum(1))
    if case.family != "gaussian":
        return primal, None
    u = y[:, None] - eta
    u -= u.mean(axis=0)
    u /= np.maximum(1, np.abs(case.X.T @ u).max(axis=0) / (len(y) * alphas))
    return primal, (y @ u - (u**2).sum(axis=0) / 2) / len(y)


def task(case: Case, name: str, top: float, alphas: np.ndarray) -> Task:
    """Squared error is judged by its recomputed gap. A likelihood has only its true excess."""
    optimum = objectives(case, alphas, *OURS.solve(case, alphas, 1e-10))[0]
    at_zero = objectives(case, np.array([top]), *OURS.solve(case, [top], 1e-10))[0][0]

    def judge(answer) -> tuple[float, float]:
        if len(answer[1]) != len(alphas):
            return np.inf, np.inf
        primal, dual = objectives(case, alphas, *answer)
        bounds = optimum if dual is None else dual, optimum
        return tuple(np.nan_to_num((primal - each).max() / at_zero, nan=np.inf) for each in bounds)

    def run(solver, tol):
        return solver.solve(case, alphas, tol)

    return Task(name, case.family, OURS, peers(case), run, judge)


def peers(case: Case) -> list:
    return SQUARED_PEERS if case.family == "gaussian" else LIKELIHOOD_PEERS


def race_glmnet(glmnet: Glmnet, case: Case, alphas, judge, limit: float) -> dict[str, float]:
    seconds: dict[str, float] = {}
    glmnet.load(case, alphas)
    for tol in GLMNET_LADDER:
        if "gap" in seconds or (found := glmnet.solve(case, alphas, tol, 1.5 * limit)) is None:
            break
        errors = zip(CRITERIA, judge(found[1]), strict=True)
        if met := [name for name, error in errors if error <= TOL and name not in seconds]:
            again = glmnet.solve(case, alphas, tol, np.inf)
            seconds |= dict.fromkeys(met, min(found[0], again[0]))
    return seconds


def warm_up(case: Case) -> None:
    """Compile the peers' numba code before any child is forked."""
    small = replace(case, X=case.X[:50, :20], y=case.y[:50])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for peer in peers(case):
            if peer.name == "skglm":
                peer.solve(small, np.array([2e-3, 1e-3]), 1e-4)


def measure(case: Case, glmnet: Glmnet, longest: float) -> Iterator[tuple]:
    warm_up(case)
    top = nanlasso.lasso_path(case.X, case.y, family=case.family, n_alphas=1).alphas[0]
    for name, alphas in [
        ("path", top * np.geomspace(1, 1 / case.depth, 100)),
        ("single fit", np.array([top / case.single])),
    ]:
        work = task(case, name, top, alphas)
        if not work.judge(work.run(OURS, TOL))[0] <= TOL:
            sys.exit(f"nanlasso failed its certificate: {case.name}, {case.family}, {name}")
        ours = best_time(lambda work=work: work.run(OURS, TOL))
        limit = min(max(LIMIT_RATIO * ours, LIMIT_SECONDS), longest)
        best = dict.fromkeys(CRITERIA, (limit, ""))
        for peer in [*work.peers[:1], None, *work.peers[1:]]:
            limits = {criterion: seconds for criterion, (seconds, _) in best.items()}
            if peer is None:
                times = race_glmnet(glmnet, case, alphas, work.judge, limits["gap"])
            else:
                times = race(work, peer, limits).seconds
            for criterion, seconds in times.items():
                best[criterion] = min(best[criterion], (seconds, peer.name if peer else "glmnet"))
        yield name, ours, best


def row(case: Case, name: str, ours: float, best: dict) -> list[str]:
    seconds, peer = best["gap"]
    cells = [case.name, case.family, name, milliseconds(ours)]
    if peer:
        cells += [f"{milliseconds(seconds)} ({peer})", f"{seconds / ours:.1f}"]
    else:
        cells += [f"over {milliseconds(seconds)}", f"over {seconds / ours:.0f}"]
    return cells + [f"{best['suboptimality'][0] / ours:.1f}"] * sparse.issparse(case.X)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sparse", action="store_true")
    parser.add_argument("--random", type=int, metavar="COUNT")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--family", choices=("gaussian", *LIKELIHOODS))
    parser.add_argument("--only", default="", help="run the cases whose name holds this")
    parser.add_argument(
        "--longest", type=float, default=np.inf, metavar="SECONDS", help="of any run of a peer"
    )
    args = parser.parse_args()
    if args.random:
        draw = glm_cases.random_sparse_cases if args.sparse else glm_cases.random_cases
        cases = draw(args.random, args.seed)
    elif args.sparse:
        cases = glm_cases.sparse_cases()
    else:
        cases = chain.from_iterable(map(glm_cases.table_cases, LIKELIHOODS))
    rows, ratios = [], {}
    cases = (
        case for case in cases if args.only in case.name and args.family in (None, case.family)
    )
    with start_glmnet() as glmnet:
        for case in cases:
            for name, ours, best in measure(case, glmnet, args.longest):
                rows.append(row(case, name, ours, best))
                print(*rows[-1], sep=" | ", file=sys.stderr, flush=True)
                ratios.setdefault((case.family, name), []).append(best["gap"][0] / ours)
    summary = [
        [*group, len(each), f"{geometric_mean(each):.1f}", f"{min(each):.1f}"]
        for group, each in ratios.items()
    ]
    header = ["Data", "Family", "Task", "Ours, ms", "Fastest peer, ms", "Ratio"]
    print(markdown(["Family", "Task", "Cases", "Geometric mean", "Worst"], summary), end="\n\n")
    print(markdown(header + ["At equal suboptimality"] * args.sparse, rows))
    print("\n" + machine("scikit-learn", "celer", "skglm", "adelie"))


if __name__ == "__main__":
    main()
