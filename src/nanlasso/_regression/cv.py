"""Choosing the penalty by cross-validation."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from .._solver.families import GAUSSIAN
from .._solver.problem import Problem, Settings, SparsePath
from .._solver.results import CrossValidation, Path
from .._util.progress import progress_map
from .._util.types import Array
from .folds import Folds
from .samples import solutions

Rule = Literal["min", "1se"]

#: The grid has 50 penalties a decade, and grows while the best is among its last few.
DECADE, MOST_PENALTIES, LAST_FEW = 50, 400, 10
#: An elastic net with more columns than rows may gain less and less without end, as it nears an
#: exact fit. Its grid ends once the last few gain under this share of the error.
FLAT = 1e-3
#: The second decade costs most, and may not be needed. Only squared error on a table of up to this
#: many entries starts with it.
LARGE = 1e6
#: Up to this many rows and folds, all the folds' solvers fit in memory at once. They stay open, and
#: the grid grows a little at a time. Past that each starts again, so it grows by a decade or more.
FEW_ROWS, FEW_FOLDS = 1000, 10
RESTARTS = (50, 100, 150, 250)


@dataclass(frozen=True)
class Search:
    """The path on all rows, its held-out errors, and the position of the penalty chosen."""

    path: Path
    cv: CrossValidation
    chosen: int
    worst_gap: float
    #: Each fold's solution at that penalty. Not kept for squared error.
    fold_fits: list[SparsePath]


def cross_validate(folds: Folds, settings: Settings, rule: Rule) -> Search:
    whole, squared = folds.whole.problem(settings), folds.whole.family is GAUSSIAN
    grid = whole.grid(1)[0] * 0.01 ** (np.arange(MOST_PENALTIES) / 99)
    small = squared and folds.whole.n_rows * whole.n_features <= LARGE
    stay_open = (
        folds.whole.n_rows <= FEW_ROWS and len(folds.folds) <= FEW_FOLDS and not folds.copies
    )
    ends = range(DECADE, MOST_PENALTIES, LAST_FEW) if stay_open else RESTARTS
    problems: dict[int, Problem] = {}
    paths: list[SparsePath] = []
    fold_paths: list[list[SparsePath]] = []
    errors, worst_gap = np.empty((len(folds.folds), 0)), 0.0
    weights = np.array([fold.weight for fold in folds.folds])

    def solve(alphas: Array, k: int | None) -> tuple[Array, float, SparsePath | None]:
        if k is None:
            paths.append(whole.sparse_path(alphas))
            return np.empty(0), 0.0, None
        fold = folds.folds[k]
        problem = problems.get(k) or fold.train(settings)
        if stay_open:
            problems[k] = problem
        path = problem.sparse_path(alphas)
        return fold.errors(path), path.gaps.max(), None if squared else path

    for alphas in np.split(grid, [end for end in ends if end >= DECADE * (1 + small)]):
        tasks = [None, *range(len(folds.folds))]
        _, *scored = progress_map(partial(solve, alphas), tasks, "cross-validation")
        errors = np.hstack([errors, [error for error, _, _ in scored]])
        worst_gap = max(worst_gap, paths[-1].gaps.max(), *(gap for _, gap, _ in scored))
        fold_paths.append([path for _, _, path in scored if path])
        wide = len(paths[-1].columns) > folds.whole.n_rows and settings.l1_ratio < 1
        if _has_ended(weights @ errors, wide):
            break

    path = _joined(grid[: errors.shape[1]], paths, whole.n_features, settings.tol)
    cv = summarise(path.alphas, errors, weights, rule)
    chosen = at = int((path.alphas == (cv.alpha_min if rule == "min" else cv.alpha_1se)).argmax())
    while at >= len(paths[0].gaps):
        at -= len(paths.pop(0).gaps)
        del fold_paths[0]
    return Search(path, cv, chosen, worst_gap, [solutions(each, at) for each in fold_paths[0]])


def _has_ended(errors: Array, wide: bool) -> bool:
    """Whether smaller penalties have nothing to offer. A `wide` fit has more columns than rows."""
    earlier, last = -np.diff(errors[-1 - 2 * LAST_FEW :: LAST_FEW])
    flat = last <= min(earlier, FLAT * errors[-1])
    return bool(np.argmin(errors) < len(errors) - LAST_FEW or (wide and flat))


def mean_and_se(errors: Array, weights: Array) -> tuple[Array, Array]:
    """Over the folds, which are the rows of `errors`."""
    shares = weights / weights.sum()
    mean = shares @ errors
    return mean, np.hypot.reduce((errors - mean).T * np.sqrt(shares / max(len(weights) - 1, 1)), -1)


def summarise(alphas: Array, errors: Array, weights: Array, rule: Rule) -> CrossValidation:
    mean, se = mean_and_se(errors, weights)
    best = int(mean.argmin())
    simplest = int((mean <= mean[best] + se[best]).argmax())
    return CrossValidation(
        alphas=alphas,
        mean=mean,
        se=se,
        alpha_min=float(alphas[best]),
        alpha_1se=float(alphas[simplest]),
        rule=rule,
        n_folds=len(weights),
        error=float(mean[best if rule == "min" else simplest]),
    )


def _joined(alphas: Array, parts: list[SparsePath], n_features: int, tol: float) -> Path:
    coefs, start = np.zeros((n_features, len(alphas))).T, 0
    for part in parts:
        coefs[start : (start := start + len(part.gaps)), part.columns] = part.coefs
    intercepts = np.concatenate([part.intercepts for part in parts])
    gaps = np.concatenate([part.gaps for part in parts])
    return Path(alphas, coefs, intercepts, gaps, bool(gaps.max() <= tol))
