"""The solvers where they are slowest or largest: nearly ridge, tall, on two threads, and sparse.

bench/run solver_limits.py
"""

import resource
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from common.cases import draw_design, draw_response, standardise
from common.timing import best_time, machine, markdown, milliseconds, timed
from solver.glm_cases import documents, outcome

import nanlasso


def problem(n: int, p: int, family: str = "gaussian", kind: str = "independent", used: int = 20):
    rng = np.random.default_rng(0)
    X = standardise(draw_design(rng, n, p, kind, 10))
    return X, outcome(rng, family, draw_response(rng, X, used, 0))


def large_sparse() -> str:
    """This runs first, so that the process's peak memory is its own."""
    rng = np.random.default_rng(0)
    X = documents(rng, 100_000, 1_000_000, 1e-4, unit=False)
    y = outcome(rng, "gaussian", X[:, :100] @ rng.standard_normal(100))
    seconds, path = timed(lambda: nanlasso.lasso_path(X, y, n_threads=1))
    assert path.converged
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    row = [f"{X.nnz:,}", milliseconds(seconds), f"{peak:.0f}"]
    return markdown(
        ["Entries of 100,000 x 1,000,000", "Path, ms", "Peak of the process, MB"], [row]
    )


def nearly_ridge() -> str:
    rows, ratios = [], (1, 0.1, 0.01, 0.001, 0)
    for n, p, kind in [
        (200, 5000, "independent"),
        (200, 5000, "factors"),
        (600, 6000, "factors"),
        (2000, 2000, "factors"),
        (5000, 600, "factors"),
    ]:
        run = partial(nanlasso.lasso_path, *problem(n, p, kind=kind), n_threads=1)
        times = [best_time(partial(run, l1_ratio=ratio)) for ratio in ratios]
        rows.append([f"{n} x {p}, {kind}", *map(milliseconds, times)])
    return markdown(["Path, ms", "LASSO", "`l1_ratio=0.1`", *map(str, ratios[2:])], rows)


def tall() -> str:
    X, y = problem(7472, 719, used=600)
    alphas = nanlasso.lasso_path(X, y, eps=0.01).alphas
    calls = [
        lambda: X.T @ X,
        lambda: nanlasso.lasso(X, y, alphas[-1], n_threads=1),
        lambda: nanlasso.lasso_path(X, y, alphas, n_threads=1),
    ]
    row = ["7472 x 719, most columns active", *(milliseconds(best_time(call)) for call in calls)]
    return markdown(["ms", "X'X alone", "Single fit", "Path"], [row])


def shared_calls() -> Iterator[tuple[str, Callable[..., object]]]:
    for n, p, family in [
        (100_000, 600, "gaussian"),
        (1000, 80_000, "gaussian"),
        (3000, 3000, "gaussian"),
        (50_000, 400, "binomial"),
        (20_000, 600, "cox"),
    ]:
        data = problem(n, p, family)
        yield (
            f"{n} x {p}, {family}, path",
            partial(nanlasso.lasso_path, *data, family=family, eps=0.01),
        )
    data = problem(4000, 4000)
    yield "4000 x 4000, one fit", partial(nanlasso.lasso, *data, 0.003)
    yield "4000 x 4000, square-root", partial(nanlasso.sqrt_lasso, *data, 0.015)
    rng = np.random.default_rng(0)
    X = documents(rng, 2000, 200_000, 3e-3, unit=False)
    y = outcome(rng, "gaussian", X[:, :100] @ rng.standard_normal(100))
    yield "2000 x 200000, sparse, path", partial(nanlasso.lasso_path, X, y)


def threads() -> str:
    rows = []
    for name, run in shared_calls():
        one, two = (best_time(partial(run, n_threads=count), 1) for count in (1, 2))
        rows.append([name, milliseconds(one), milliseconds(two), f"{one / two:.1f}"])
    return markdown(["Work", "One thread, ms", "Two, ms", "Ratio"], rows)


if __name__ == "__main__":
    for table in (large_sparse, nearly_ridge, tall, threads):
        print(table(), end="\n\n", flush=True)
    print(machine())
