"""Stability selection (Meinshausen and Buehlmann, 2010), on complementary halves of the rows."""

from dataclasses import dataclass
from math import isqrt
from typing import Any

import numpy as np

from .._inputs.splits import read_groups
from .._regression.data import RegressionData
from .._regression.prepare import prepare, warn_of_gaps
from .._regression.samples import RowSample
from .._solver.problem import Problem, Settings
from .._util import options as _options
from .._util.progress import progress_map
from .._util.threads import use_threads
from .._util.types import Array, Indices
from ..covariates._resolve import fitted_model

#: A half of up to this many entries (32 MB) is copied out of the table.
MOST_COPIED = 1 << 22


@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """How often each column was among the first `n_first` to enter the LASSO path."""

    frequencies: Array
    feature_names: tuple[str, ...]
    threshold: float
    #: A bound on the expected number of selected columns that have no effect.
    false_selections: float
    n_first: int
    n_subsamples: int

    @property
    def selected(self) -> Indices:
        """The positions of the columns whose frequency reaches the threshold."""
        return np.flatnonzero(self.frequencies >= self.threshold)

    @property
    def selected_names(self) -> tuple[str, ...]:
        return tuple(self.feature_names[j] for j in self.selected)

    def __repr__(self) -> str:
        order = sorted(self.selected, key=lambda j: -self.frequencies[j])
        return "\n".join(
            [
                f"Stability selection: {len(order)} of {len(self.frequencies)} columns were among "
                f"the first {self.n_first} in at least {self.threshold:.0%} of "
                f"{self.n_subsamples} subsamples.",
                f"Expected false selections: at most {self.false_selections:.2g}.",
                *(f"  {self.frequencies[j]:4.0%}  {self.feature_names[j]}" for j in order),
            ]
        )


def stability_selection(
    X: Any,
    y: Any,
    *,
    covariates: Any = "auto",
    false_selections: float = 1.0,
    threshold: float = 0.75,
    n_subsamples: int = 100,
    groups: Any = None,
    sample_weight: Any = None,
    random_state: Any = 0,
    progress: bool = False,
    n_threads: int | None = None,
) -> Stability:
    """Find the columns that the LASSO picks from most halves of the rows.

    Each half picks the first q columns on its path. If the columns with no effect are equally
    likely to be picked, at most q^2 / ((2 threshold - 1) p) of them are expected to be selected.
    q is the largest count that keeps this within `false_selections`, and at least 1.

    `n_subsamples` is rounded up to whole pairs of halves. The other arguments are those of `fit`.
    """
    false_selections = _options.number(false_selections, "false_selections")
    if not 0.5 < (threshold := _options.number(threshold, "threshold")) <= 1:
        raise ValueError(f"threshold must be above 0.5 and at most 1, not {threshold}.")
    n_pairs = (_options.count(n_subsamples, "n_subsamples", 2) + 1) // 2
    table = RegressionData.read(X, y, sample_weight)
    codes = read_groups(groups, X, len(table.y))
    labels = np.flatnonzero(table.usable) if codes is None else codes[table.usable]
    names, units = np.unique(labels, return_inverse=True)
    if len(names) < 4:
        kind = "rows" if codes is None else "groups"
        raise ValueError(f"Stability selection needs 4 {kind} or more, but there are {len(names)}.")
    seeds = _options.generator(random_state).integers(2**63, size=n_pairs)

    with use_threads(n_threads, table.X.values.size):
        prepared = prepare(table, fitted_model(covariates, table.X), True, True)
        p = max(int(np.count_nonzero(prepared.units.gain)), 1)
        n_first = min(max(isqrt(int(false_selections * (2 * threshold - 1) * p)), 1), p)

        def pick_twice(seed: int) -> Indices:
            half = np.random.default_rng(seed).permutation(len(names))[units] // (len(names) // 2)
            halves = (np.flatnonzero(half == side) for side in (0, 1))
            picks = [_first_to_enter(_open(prepared.sample, rows), n_first) for rows in halves]
            return np.concatenate(picks)

        picks = np.concatenate(progress_map(pick_twice, seeds, "stability selection", progress))

    warn_of_gaps(table.n_without_response, prepared.observed, table.schema)
    return Stability(
        frequencies=np.bincount(picks, minlength=table.schema.n_features) / (2 * n_pairs),
        feature_names=table.schema.feature_names,
        threshold=threshold,
        false_selections=n_first**2 / ((2 * threshold - 1) * p),
        n_first=n_first,
        n_subsamples=2 * n_pairs,
    )


def _open(sample: RowSample, rows: Indices) -> Problem:
    """A copy of the rows halves the cost of every pass, but each thread needs room for one."""
    if len(rows) * sample.X.shape[1] > MOST_COPIED:
        return sample.subset(rows).problem(Settings())
    X, y, weights = (array.take(rows, axis=0) for array in (sample.X, sample.y, sample.weights))
    return Problem.on_data(X, y, weights, sample.fit_intercept, Settings())


def _first_to_enter(problem: Problem, count: int) -> Indices:
    """Of columns that enter between two penalties, the larger is taken to have come first."""
    entered: dict[int, None] = {}
    for alphas in problem.grid(121, 1e-4)[1:].reshape(12, 10):
        path = problem.sparse_path(alphas)
        for coef in path.coefs:
            largest = np.argsort(-np.abs(coef))[: np.count_nonzero(coef)]
            entered |= dict.fromkeys(path.columns[largest].tolist())
            if len(entered) >= count:
                return np.array(list(entered)[:count])
    return np.array(list(entered), dtype=np.intp)
