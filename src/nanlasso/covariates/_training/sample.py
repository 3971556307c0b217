"""The standardised sample that `Dense`, `Factor` and `Auto` learn from."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..._util.moments import standardised
from ..._util.rows import by_blocks, random_indices
from ..._util.threads import even_blocks, parallel_map
from ..._util.types import Array, Indices
from .._base import CovariateModel
from .._fitted.base import Distribution
from .._fitted.gaussian import FittedGaussian
from .._independent import IndependentLaw
from .._laws.base import Law, without_gaps
from .._laws.patterns import row_counts
from .._outliers.screen import screen
from .dependence import driving
from .drawing import MOST_ENTRIES, predictive_moments, sample_size, sorted_sample
from .holdout import choose_hidden, huber_loss


class Training:
    """A bounded sample of the rows, and of the columns that vary, screened and partly hidden."""

    def __init__(self, X: np.ndarray, groups: Indices | None = None) -> None:
        """Rows with one code in `groups`, such as a subject's replicates, hide the same columns."""
        chosen = random_indices(len(X), sample_size(X))
        # A table much longer than its sample is not worth screening, which may copy it.
        early = X.size > MOST_ENTRIES and len(X) > 4 * len(chosen)
        screened, self.fences = screen(X[chosen] if early else X)
        self.moments = predictive_moments(screened, X)
        varying = np.flatnonzero(self.moments.scale > 0)
        sample = screened if len(screened) == len(chosen) else screened[chosen]
        #: The visible entries, with NaN elsewhere, and the column of X behind each column here.
        self.visible, rows, self.columns = sorted_sample(sample, self.moments, varying)
        Z = self.visible
        self.n, self.p = Z.shape
        #: The real missing entries, and their share of each column.
        self.gaps = np.empty(Z.shape, dtype=bool)
        self.rate, self.bounds = self._survey()
        #: How strongly they depend on each column's values, and whether they do on any.
        self.driving = driving(Z, self.rate) if self.learnable else np.zeros(self.p)
        self.informative = bool(self.driving.any())
        #: Each row's group, numbered in the order in which they first appear here.
        self.groups = np.arange(self.n) if groups is None else _renumbered(groups[chosen[rows]])
        hidden = np.zeros(Z.shape, bool)
        if self.learnable:
            hidden = choose_hidden(self.gaps, self.rate, self.groups)
        #: The missing entries with the hidden entries, and the rows and columns of those.
        self.missing = self.gaps | hidden
        self.hidden = np.divmod(np.flatnonzero(hidden), max(self.p, 1))
        self.truth = Z[self.hidden].astype(np.float64)
        Z[self.hidden] = np.nan
        self._hidden_bounds = self.bounds.take(self.hidden[1], axis=1)
        self._baseline = huber_loss(self.truth).sum()

    @property
    def learnable(self) -> bool:
        """Whether there is enough data to relate one column to another."""
        return self.n >= 4 and self.p >= 2

    @cached_property
    def clustered(self) -> bool:
        """Whether entries go missing together, as in panels and by dropout.

        The rows' counts of them then vary far more than if they were independent.
        """
        return bool(row_counts(self.gaps).var() > 4 * self.rate @ (1 - self.rate))

    @cached_property
    def entries_per_column(self) -> float:
        """How many groups observe the column of a typical missing entry."""
        observed = np.average(1 - self.rate, weights=self.rate + 1 / self.n)
        return float((self.groups.max() + 1) * observed)

    def errors(self, imputed: np.ndarray) -> Array:
        """The error on each hidden entry, given the values imputed for them."""
        low, high = self._hidden_bounds
        return np.minimum(np.maximum(imputed, low), high) - self.truth

    def error(self, imputed: np.ndarray) -> float:
        """The error of these values for the hidden entries, as a fraction of mean fill's."""
        if not self._baseline:
            return 1.0
        return float(np.sqrt(huber_loss(self.errors(imputed)).sum() / self._baseline))

    def advantage(self, imputed: np.ndarray, rival: np.ndarray) -> float:
        """By how many standard errors these values beat a rival's. Replicates count once."""
        gains = huber_loss(self.errors(rival)) - huber_loss(self.errors(imputed))
        sums = np.bincount(self._clusters, gains)
        return float(sums.sum() / (np.sqrt(len(sums)) * sums.std() or 1)) if len(sums) else 0.0

    @cached_property
    def _clusters(self) -> Indices:
        rows, columns = self.hidden
        return np.unique(self.groups[rows] * self.p + columns, return_inverse=True)[1]

    def zero_filled(self) -> np.ndarray:
        """A copy of the visible entries, with 0 elsewhere."""
        Z = self.visible
        return by_blocks(Z.shape, Z.dtype, lambda rows: without_gaps(Z[rows]))

    def revealed(self, filled: np.ndarray) -> np.ndarray:
        """A completion of the sample, after the hidden entries are put back in it."""
        filled[self.hidden] = self.truth
        return filled

    def estimate(
        self, law: Law, centre: Array, scale: Array, spread: Array | None
    ) -> FittedGaussian:
        """The model in the data's units, given the law of (z - centre) / scale in this sample."""
        mean, unit = self.moments.mean.copy(), self.moments.scale.copy()
        mean[self.columns] += unit[self.columns] * centre
        unit[self.columns] *= scale
        bounds = self._data_bounds()
        return FittedGaussian(mean, unit, law, self.columns, bounds=bounds, spread=spread)

    @property
    def hides_much(self) -> bool:
        """Whether a model would gain from being refitted with the hidden entries."""
        return bool(len(self.truth) > 0.02 * self.n * np.sum(1 - self.rate))

    def in_given_order(self, *, revealed: bool = False) -> np.ndarray:
        """The visible entries in the columns of X, where those that do not vary are empty."""
        position = np.full(len(self.moments.mean), -1)
        position[self.columns] = np.arange(self.p)
        Z, shape = self.visible, (self.n, len(position))
        table = by_blocks(shape, Z.dtype, lambda rows: Z[rows].take(position, axis=1))
        table[:, position < 0] = np.nan
        if revealed:
            table[self.hidden[0], self.columns[self.hidden[1]]] = self.truth
        return table

    def rescaled(self, estimate: FittedGaussian) -> FittedGaussian:
        """A model of `in_given_order()`, in the data's units."""
        mean, scale = self.moments.mean, self.moments.scale
        mean, scale = mean + scale * estimate.mean, scale * estimate.scale
        return replace(estimate, mean=mean, scale=scale, bounds=self._data_bounds())

    def _data_bounds(self) -> Array | None:
        """The bounds in the data's units, or None if no column has any."""
        bounded = np.zeros((2, len(self.moments.mean)), dtype=bool)
        bounded[:, self.columns] = np.isfinite(self.bounds)
        limits = [self.moments.low, self.moments.high]
        return np.where(bounded, limits, [[-np.inf], [np.inf]]) if bounded.any() else None

    def independent(self) -> FittedGaussian:
        moments = self.moments
        return FittedGaussian(moments.mean, moments.scale, IndependentLaw(len(moments.mean)))

    def _survey(self) -> tuple[Array, Array]:
        """Mark the missing entries. Returns their share of each column, and the columns' bounds.

        A column's extreme is a bound if values pile up on it, as in counts and indicators.
        """
        Z, moments = self.visible, self.moments
        extremes = np.array([moments.low, moments.high])
        extremes = standardised(extremes, moments.mean, moments.scale, self.columns)
        low, high = extremes.astype(Z.dtype)

        def counts(rows: slice) -> np.ndarray:
            marks = np.isnan(Z[rows], out=self.gaps[rows]), Z[rows] == low, Z[rows] == high
            return np.array([each.view(np.uint8).sum(axis=0, dtype=np.uint32) for each in marks])

        totals = sum(parallel_map(counts, even_blocks(*Z.shape)), start=np.zeros((3, self.p)))
        count, piles = self.n - totals[0], totals[1:]
        bounded = piles >= np.maximum(4, count / 50)
        bounded |= piles.sum(axis=0) >= np.maximum(count, 10)
        return totals[0] / max(self.n, 1), np.where(bounded, extremes, [[-np.inf], [np.inf]])


def _renumbered(codes: Indices) -> Indices:
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


class TrainedModel(CovariateModel):
    """A model that learns from a `Training` sample."""

    @abstractmethod
    def _learn(self, training: Training) -> Distribution:
        """Estimate the parameters."""

    def _screened_estimate(self, values: np.ndarray, groups: Indices | None) -> Distribution:
        # `Training` screens for itself, so that no screened copy of X outlives the sampling.
        training = Training(values, groups)
        return self._learn(training).with_fences(training.fences)

    def _estimate(self, X: np.ndarray) -> Any:
        return self._screened_estimate(X, None)
