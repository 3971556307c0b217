"""Choosing the penalty by cross-validation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._inputs.splits import Split
from .._solver.problem import Problem, Settings
from .._solver.results import CrossValidation, Path
from .._util.progress import progress_map
from .._util.threads import parallel_map, thread_budget
from .._util.types import Array
from .samples import GramSample, RowSample

#: The grid has 50 penalties a decade. It grows to each of these sizes in turn, while the best
#: penalty is among its last few.
GRID_SIZES = (100, 150, 250, 400)
LAST_FEW = 10
#: With more rows and columns than this, the second decade costs most, and may not be needed.
LARGE = 1000


@dataclass(frozen=True)
class Fold:
    train: Callable[[Settings], Problem]
    test: RowSample | GramSample


@dataclass(frozen=True)
class Folds:
    whole: RowSample | GramSample
    folds: list[Fold]

    @classmethod
    def of_products(
        cls, parts: Sequence[GramSample], tests: Sequence[RowSample | GramSample] | None = None
    ) -> "Folds":
        """From the cross-products of the parts of a partition, each held out in turn."""
        whole = GramSample.total(parts)

        def train(held_out: GramSample, settings: Settings) -> Problem:
            if held_out.weight < 0.999 * whole.weight:  # or else the difference would be rounding
                return whole.problem(settings, without=held_out)
            return GramSample.total([p for p in parts if p is not held_out]).problem(settings)

        trains = [partial(train, part) for part in parts]
        return cls(whole, list(map(Fold, trains, tests or parts)))

    @classmethod
    def of_rows(cls, sample: RowSample, splits: Sequence[Split]) -> "Folds":
        n, p = sample.X.shape
        if _one_gram_pays(n, p, len(splits)) and _is_partition(splits, n):
            tests = [sample.subset(test) for _, test in splits]
            parts = parallel_map(RowSample.products, tests)
            return cls.of_products(parts, tests if n < p * len(splits) else None)
        return cls.apart(sample, splits)

    @classmethod
    def apart(cls, sample: RowSample, splits: Sequence[Split]) -> "Folds":
        """Each fold works on its own rows, as nearly dependent columns need."""
        pairs = [map(sample.subset, split) for split in splits]
        return cls(sample, [Fold(train.problem, test) for train, test in pairs])


def _one_gram_pays(n: int, p: int, n_folds: int) -> bool:
    """Whether all folds should share one Gram matrix, in place of a working set each.

    The costs are in operations of a matrix product. The memory is within X + 200 MB.
    """
    shared = (n + 200 * n_folds) * p * p
    apart = (n_folds + 1) * n * (300 * p + min(p, 1.3 * n) ** 2 / 2)
    matrices = n_folds + 2 + 1.5 * min(thread_budget(), n_folds + 1)
    return shared <= apart and matrices * p * p <= n * p + 25e6


def _is_partition(splits: Sequence[Split], n: int) -> bool:
    groups = [[test for _, test in splits], *splits]
    return all((np.bincount(np.concatenate(parts), minlength=n) == 1).all() for parts in groups)


def cross_validate(
    folds: Folds, settings: Settings, rule: str, progress: bool
) -> tuple[Path, CrossValidation, float]:
    """The path on all rows, its held-out errors, and the worst gap of any fold."""
    whole = folds.whole.problem(settings)
    grid = whole.grid(1)[0] * 0.01 ** (np.arange(GRID_SIZES[-1]) / 99)
    sizes = GRID_SIZES if min(folds.whole.n_rows, whole.n_features) <= LARGE else (50, *GRID_SIZES)
    paths: list[Path] = []
    errors, worst_gap = np.empty((len(folds.folds), 0)), 0.0
    weights = np.array([fold.test.weight for fold in folds.folds])

    def solve(alphas: Array, fold: Fold | None) -> tuple[Array, float]:
        if fold is None:
            paths.append(whole.path(alphas))
            return np.empty(0), 0.0
        path = fold.train(settings).sparse_path(alphas)
        return fold.test.errors(path.columns, path.coefs, path.intercepts), path.gaps.max()

    for alphas in np.split(grid, sizes[:-1]):
        tasks = [None, *folds.folds]
        _, *scored = progress_map(partial(solve, alphas), tasks, "cross-validation", progress)
        errors = np.hstack([errors, [error for error, _ in scored]])
        worst_gap = max(worst_gap, *(gap for _, gap in scored))
        if np.argmin(weights @ errors) < errors.shape[1] - LAST_FEW:
            break
    path = _joined(paths)
    return path, summarise(path.alphas, errors, weights, rule), worst_gap


def mean_and_se(errors: Array, weights: Array) -> tuple[Array, Array]:
    """Over the folds, which are the rows of `errors`."""
    shares = weights / weights.sum()
    mean = shares @ errors
    return mean, np.hypot.reduce((errors - mean).T * np.sqrt(shares / max(len(weights) - 1, 1)), -1)


def summarise(alphas: Array, errors: Array, weights: Array, rule: str) -> CrossValidation:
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


def _joined(paths: list[Path]) -> Path:
    if len(paths) == 1:
        return paths[0]
    fields = zip(*((p.alphas, p.coefs, p.intercepts, p.gaps) for p in paths), strict=True)
    alphas, coefs, intercepts, gaps = map(np.concatenate, fields)
    return Path(alphas, coefs, intercepts, gaps, all(path.converged for path in paths))
