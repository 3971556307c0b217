"""From a Gaussian draw to values that each column could really have.

A factor's level is drawn by Bayes' rule, as in discriminant analysis. A column that is not
Gaussian takes an observed value, from a row with a like prediction (Little, 1988). That keeps its
bounds, steps and skew. Where no observed row is alike, the Gaussian draw extrapolates.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._inputs.parsed import Table
from .._util.moments import Moments, column_moments, standardised
from .._util.rows import random_rows
from .._util.types import Array, Indices, Mask
from ..covariates._shape.levels import drawn_levels
from ..covariates._shape.support import support

#: The donor is one of this many rows with the nearest predictions, as in mice.
N_DONORS = 5
#: Its prediction must be within this many residual standard deviations.
ALIKE = 0.5
#: A row that is expected this many SDs inside an end of the column's range stays inside it. The
#: Gaussian's tail is no reason to extrapolate, where related columns are missing together.
INSIDE = 1.0
#: A column is not Gaussian if its Jarque-Bera statistic is above this (p = 0.01).
JARQUE_BERA = 9.2
#: Nor is one that can reach a bound, as that lies within this many standard deviations of its mean.
REACH = 4.0
#: A column of at most this many values, each seen thrice on average, can take no other.
MOST_STEPS = 12
#: Its shape is judged on this many rows.
SAMPLE_ROWS = 5000


class Normal(NamedTuple):
    mean: Array
    precision: Array


@dataclass(frozen=True)
class Kinds:
    """What values each feature can take."""

    observed: Moments
    #: The features that a Gaussian covers: those that vary, less one level of each factor.
    modelled: Indices
    #: For each factor with missing entries, its features and those of them that are modelled.
    factors: tuple[tuple[slice, Indices], ...]
    #: The numeric features with missing entries whose values are matched.
    matched: Indices
    #: The values of those that have only a few, and which of the others are whole numbers.
    steps: dict[int, Array]
    whole: Mask
    bounds: Array

    @classmethod
    def of(cls, table: Table, n_drawn: int) -> "Kinds":
        """Only the first `n_drawn` features are given back."""
        X, seen = table.values, column_moments(table.values)
        modelled = seen.low < seen.high
        numeric = modelled & (seen.count < len(X)) & (np.arange(len(modelled)) < n_drawn)
        factors = []
        for column, span in table.schema.spans if table.schema.categories else ():
            if column.levels and numeric[span].any():
                numeric[span] = False
                factors.append(span)
            if len(column.codes) > 2:
                modelled[span.start + seen.mean[span].argmax()] = False
        columns = np.flatnonzero(numeric)
        whole, steps = np.zeros_like(numeric), {}
        sample = np.sort(random_rows(X, SAMPLE_ROWS)[:, columns], axis=0)
        counts = np.count_nonzero(sample == sample, axis=0)
        n_values = 1 + np.count_nonzero(sample[1:] > sample[:-1], axis=0)
        whole[columns] = ~(np.abs(sample - np.round(sample)) > 0).any(axis=0)
        for j in columns[n_values <= np.minimum(MOST_STEPS, counts / 3)]:
            steps[int(j)] = np.unique(X[~np.isnan(X[:, j]), j]).astype(np.float64)
        if (bounds := support(table)) is None:
            bounds = np.repeat([[-np.inf], [np.inf]], len(whole), axis=1)
        Z = np.nan_to_num(standardised(sample, seen.mean[columns], seen.scale[columns]))
        skew, kurtosis = (np.sum(Z**k, axis=0) / np.maximum(counts, 1) for k in (3, 4))
        odd = counts * (skew**2 + (kurtosis - 3) ** 2 / 4) / 6 > JARQUE_BERA
        near = (np.abs(bounds - seen.mean).min(axis=0) < REACH * seen.scale)[columns]
        spans = tuple((span, span.start + np.flatnonzero(modelled[span])) for span in factors)
        matched = columns[odd | near | np.isin(columns, list(steps))]
        return cls(seen, np.flatnonzero(modelled), spans, matched, steps, whole, bounds)

    def possible(self, drawn: Array, table: Table, free: Mask) -> Array:
        """The table, completed by the nearest values to `drawn` that its columns can take.

        The `free` columns have limits, beyond which any value may lie.
        """
        drawn = np.where(free, drawn, np.clip(drawn, *self.bounds))
        whole = self.whole & ~free
        drawn[:, whole] = np.round(drawn[:, whole]) + 0.0
        for j, steps in self.steps.items():
            if not free[j]:
                drawn[:, j] = steps[np.searchsorted(steps[:-1] / 2 + steps[1:] / 2, drawn[:, j])]
        return np.where(np.isnan(table.values), drawn, table.values)


def match(
    table: Table,
    kinds: Kinds,
    Z: Array,
    expected: Array,
    drawn: Normal,
    mode: Normal,
    rng: np.random.Generator,
) -> Array:
    """One sweep over the columns that are not Gaussian, each given the rest of Z. Z is changed.

    `expected` has the conditional means of Z, given the observed entries alone.
    """
    seen, K = kinds.observed, drawn.precision
    out = np.tile(seen.mean, (len(Z), 1))
    out[:, kinds.modelled] += Z * seen.scale[kinds.modelled]
    for span, features in kinds.factors:
        at, rows = np.searchsorted(kinds.modelled, features), np.isnan(table.values[:, span.start])
        indicators = np.vstack([np.zeros(len(at)), np.eye(len(at))])
        points = (indicators - seen.mean[features]) / seen.scale[features]
        chosen = drawn_levels(_chances(Z, rows, at, points, drawn), rng)
        Z[np.ix_(rows, at)] = points[chosen]
        out[rows, span] = 0
        out[np.ix_(rows, features)] = indicators[chosen]
        if span.stop - span.start > 1:
            out[rows, span.start + seen.mean[span].argmax()] = chosen == 0
    for j in kinds.matched:
        at, rows = np.searchsorted(kinds.modelled, j), np.isnan(table.values[:, j])
        # The donors are predicted at the mode, or else the parameters' own error would cancel.
        theirs, own = _predicted(Z, at, mode)[~rows], _predicted(Z, at, drawn)[rows]
        donors = _donors(theirs, own, rng)
        alike = np.abs(theirs[donors] - own) <= ALIKE / np.sqrt(K[at, at])
        takers = np.flatnonzero(rows)[alike]
        out[takers, j] = table.values[~rows, j][donors[alike]]
        centres, margin = seen.mean[j] + seen.scale[j] * expected[rows, at], INSIDE * seen.scale[j]
        low = np.where(centres > seen.low[j] + margin, seen.low[j], -np.inf)
        high = np.where(centres < seen.high[j] - margin, seen.high[j], np.inf)
        out[rows, j] = np.clip(out[rows, j], low, high)
        Z[rows, at] = (out[rows, j] - seen.mean[j]) / seen.scale[j]
    return kinds.possible(out, table, np.zeros_like(kinds.whole))


def _predicted(Z: Array, at: Indices, normal: Normal) -> Array:
    """The mean of one column given the others."""
    row = normal.precision[at]
    return Z[:, at] - (Z @ row - normal.mean @ row) / row[at]


def _donors(theirs: Array, own: Array, rng: np.random.Generator) -> Indices:
    """For each of `own`, the position of one of the nearest of `theirs`. Ties fall at random."""
    shuffle = rng.permutation(len(theirs))
    order = shuffle[np.argsort(theirs[shuffle], kind="stable")]
    ranked = theirs[order]
    above = np.minimum(np.searchsorted(ranked, own), len(ranked) - 1)
    below = np.maximum(above - 1, 0)
    nearest = ranked[np.where(own - ranked[below] < ranked[above] - own, below, above)]
    # Rows that differ only by rounding have one prediction, and all of them are candidates.
    first, last = np.searchsorted(ranked, [nearest - 1e-9, nearest + 1e-9])
    spare = np.maximum(N_DONORS - (last - first), 0) // 2
    return order[rng.integers(np.maximum(first - spare, 0), np.minimum(last + spare, len(order)))]


def _chances(Z: Array, rows: Mask, at: Indices, points: Array, normal: Normal) -> Array:
    """P(level | the rest) ~ P(level) N(level's point | the rest) / N(level's point)."""
    K, mean = normal.precision[at], normal.mean[at]
    inner, marginal = K[:, at], np.linalg.inv(normal.precision)[np.ix_(at, at)]
    points = points - mean
    centred = Z[rows] - normal.mean
    pulls = centred[:, at] @ inner - centred @ K.T
    logs = pulls @ points.T - np.sum(points @ (inner - np.linalg.inv(marginal)) * points, 1) / 2
    shares = -points[0] / np.diag(points[1:] - points[0])
    logs += np.log(np.maximum(np.append(1 - shares.sum(), shares), 0.5 / len(Z)))
    return np.exp(logs - logs.max(axis=1, keepdims=True))
