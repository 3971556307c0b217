"""Measure `infer`, `draw` and `pool`: coverage, agreement with R's mice, and speed.

    bench/run intervals.py coverage [--draws 200] [--cases wide/y ...] [--jobs 2]
    bench/run intervals.py imputation [--draws 200] [--cases ...] [--jobs 2]
    bench/run intervals.py mice        needs R, with mice
    bench/run intervals.py speed

A case is named design/gaps/family, and any start of that selects it. Real matrices are read from
the folder NANLASSO_DATA, and left out if they are not there.
"""

import argparse
import warnings
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from common.timing import machine, markdown
from inference import designs, peers
from inference.designs import Case

import nanlasso

FDR = 0.1
#: The analysis of each drawn table has this many columns, with every effect among them.
ANALYSED = 12


def inferred(X: np.ndarray, y: np.ndarray, family: str) -> nanlasso.Inference:
    return nanlasso.infer(X, y, family=family, n_threads=1)


def pooled(X: np.ndarray, y: np.ndarray, family: str, used: np.ndarray) -> nanlasso.Inference:
    """The unpenalised regression on the `used` columns of each of 10 drawn tables."""
    tables = nanlasso.draw(X, y, family=family, n_draws=10, n_threads=1)
    fits = [inferred(table[:, used], y, family) for table in tables]
    return nanlasso.pool(
        [f.estimate for f in fits], [f.se for f in fits], df=len(X) - len(used) - 1
    )


def one_draw(case: Case, imputes: bool, seed: int) -> tuple[float, ...]:
    """Coverage of effects and of nulls, the width against no gaps, false discoveries and power."""
    warnings.simplefilter("ignore", nanlasso.DataWarning)
    full, X, y, truth = case.draw(np.random.default_rng([seed, *case.name.encode()]))
    if imputes:
        used = np.argsort(truth == 0, kind="stable")[:ANALYSED]
        result, truth = pooled(X, y, case.family, used), truth[used]
        ideal = inferred(full[:, used], y, case.family)
    else:
        result, ideal = (inferred(table, y, case.family) for table in (X, full))
    covered, effect = (result.lower <= truth) & (truth <= result.upper), truth != 0
    finite = np.isfinite(result.se) & np.isfinite(ideal.se)
    widths = [(each.upper - each.lower)[finite] for each in (result, ideal)]
    found = result.selected(fdr=FDR)
    return (
        *(np.sum(rows & finite) for rows in (covered & effect, effect, covered & ~effect, ~effect)),
        np.median(widths[0] / widths[1]),
        np.sum(~effect[found]) / max(len(found), 1),
        np.sum(effect[found]) / effect.sum(),
        np.mean(np.isinf(result.se)),
    )


def coverage(cases: Sequence[Case], n_draws: int, n_jobs: int, imputes: bool) -> None:
    header = ["Design", "Gaps", "Outcome", "Effects", "Nulls", "Width", "FDR", "Power", "Infinite"]
    print(markdown(header, []), flush=True)
    with ProcessPoolExecutor(n_jobs) as workers:
        for case in cases:
            draws = workers.map(partial(one_draw, case, imputes), range(n_draws), chunksize=10)
            hit, effects, held, nulls, width, fdr, power, lost = np.mean(list(draws), axis=0)
            cells = [
                "{} {} x {}".format(case.design, *case.shape),
                case.gaps,
                case.family,
                *(f"{share:.1%}" for share in (hit / effects, held / nulls)),
                f"{width:.2f}",
                *(f"{share:.1%}" for share in (fdr, power)),
                f"{lost:.1%}" if lost else "",
            ]
            print(markdown(header, [cells]).splitlines()[-1], flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    tables = ("coverage", "imputation", "mice", "speed")
    parser.add_argument("table", nargs="?", default="coverage", choices=tables)
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--cases", nargs="*", default=[""])
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--effect", type=float, default=1.0, help="multiplies every effect")
    args = parser.parse_args()
    if args.table == "speed":
        print(peers.speed(), machine("scikit-learn", "hidimstat"), sep="\n\n")
    elif args.table == "mice":
        print(peers.mice())
    else:
        imputes = args.table == "imputation"
        cases = [
            Case(case.design, case.gaps, case.family, args.effect)
            for case in (designs.IMPUTATION_CASES if imputes else designs.CASES)
            if case.available and case.name.startswith(tuple(args.cases))
        ]
        coverage(cases, args.draws, args.jobs, imputes)


if __name__ == "__main__":
    main()
