"""The standardised sample that `Dense`, `Factor` and `Auto` learn from."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from ..._util.moments import column_moments, standardised, subset
from ..._util.rows import by_blocks, random_indices
from ..._util.threads import even_blocks, parallel_map, row_blocks
from ..._util.types import Array
from .._base import CovariateModel
from .._fitted.gaussian import FittedGaussian
from .._independent import IndependentLaw
from .._laws.base import Law, without_gaps
from .._outliers.screen import screen
from .holdout import choose_hidden, loss

#: A sample holds this many entries, or ten rows for each column, up to the larger limit.
SAMPLE_ENTRIES = 4_000_000
MOST_ENTRIES = 20_000_000
FEWEST_ROWS = 500
#: Past this much arithmetic in a cross product, float32 is worth its rounding.
SINGLE_FLOPS = 1e7


class Training:
    """A bounded sample of the rows, and of the columns that vary, screened and partly hidden.

    Rows and columns are sorted by keys that come from their values, so that nothing that is
    learned here depends on the order in which they came.
    """

    def __init__(self, X: np.ndarray) -> None:
        X, self.fences = screen(X)
        self.moments = column_moments(X)
        varying = np.flatnonzero(self.moments.scale > 0)
        #: The visible entries, with NaN elsewhere, and the column of X behind each column here.
        self.visible, self.columns = self._sorted_sample(X, varying)
        Z = self.visible
        self.n, self.p = Z.shape
        #: The real gaps, and their share of each column.
        self.gaps = np.empty(Z.shape, dtype=bool)
        self.rate, self.bounds = self._survey()
        hidden = choose_hidden(self.gaps, self.rate) if self.learnable else np.zeros(Z.shape, bool)
        #: The gaps with the hidden entries, and the rows and columns of those.
        self.missing = self.gaps | hidden
        self.hidden = np.divmod(np.flatnonzero(hidden), max(self.p, 1))
        self.truth = Z[self.hidden].astype(np.float64)
        Z[self.hidden] = np.nan
        self._hidden_bounds = self.bounds.take(self.hidden[1], axis=1)
        self._baseline = loss(self.truth).sum()

    @property
    def learnable(self) -> bool:
        """Whether there is enough data to relate one column to another."""
        return self.n >= 4 and self.p >= 2

    def errors(self, imputed: np.ndarray) -> Array:
        """The error on each hidden entry, given the values imputed for them."""
        low, high = self._hidden_bounds
        return np.minimum(np.maximum(imputed, low), high) - self.truth

    def error(self, imputed: np.ndarray) -> float:
        """The error of these values for the hidden entries, as a fraction of mean fill's."""
        if not self._baseline:
            return 1.0
        return float(np.sqrt(loss(self.errors(imputed)).sum() / self._baseline))

    def zero_filled(self) -> np.ndarray:
        """A copy of the visible entries, with 0 elsewhere."""
        Z = self.visible
        return by_blocks(Z.shape, Z.dtype, lambda rows: without_gaps(Z[rows]))

    def estimate(self, law: Law, centre: np.ndarray, spread: Array | None = None) -> FittedGaussian:
        """The model in the data's units, given the law of this sample's rows about `centre`."""
        mean, scale = self.moments.mean.copy(), self.moments.scale
        mean[self.columns] += scale[self.columns] * centre
        return FittedGaussian(
            mean, scale, law, self.columns, bounds=self._data_bounds(), spread=spread
        )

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

    def _sorted_sample(self, X: np.ndarray, varying: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        n, p = len(X), max(len(varying), 1)
        limit = max(FEWEST_ROWS, min(max(SAMPLE_ENTRIES // p, 10 * p), MOST_ENTRIES // p))
        rows, index = random_indices(n, limit), subset(varying, X.shape[1])
        single = len(rows) * p * min(len(rows), p) > SINGLE_FLOPS
        Z = np.empty((len(rows), len(varying)), np.float32 if single else np.float64)

        def read(part: slice) -> tuple[Array, Array]:
            block = X[part] if n <= limit else X[rows[part]]
            Z[part] = size = standardised(block, self.moments.mean, self.moments.scale, index)
            np.fmax(np.abs(size, out=size), -1, out=size)
            row_keys = size.sum(axis=1)
            return row_keys, row_keys @ size

        keys = parallel_map(read, row_blocks(*Z.shape))
        row_keys = np.concatenate([pair[0] for pair in keys])
        column_keys = np.sum([pair[1] for pair in keys], axis=0)
        # Rounding the keys keeps rounding errors from breaking ties.
        row_order = np.argsort(row_keys.astype(np.float32), kind="stable")
        row_order = row_order[row_keys[row_order] > -len(varying)]
        order = np.argsort(column_keys.astype(np.float32), kind="stable")
        shape = len(row_order), len(order)
        table = by_blocks(shape, Z.dtype, lambda part: Z[row_order[part]].take(order, axis=1))
        return table, varying[order]

    def _survey(self) -> tuple[Array, Array]:
        """Mark the gaps. Returns their share of each column, and the columns' bounds.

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


class TrainedModel(CovariateModel):
    """A model that learns from a `Training` sample."""

    @abstractmethod
    def _learn(self, training: Training) -> FittedGaussian:
        """Estimate the parameters."""

    def _guarded_estimate(self, X: np.ndarray) -> FittedGaussian:
        # `Training` screens for itself, so that no screened copy of X outlives the sampling.
        return self._estimate(X)

    def _estimate(self, X: np.ndarray) -> FittedGaussian:
        training = Training(X)
        return self._learn(training).with_fences(training.fences)
