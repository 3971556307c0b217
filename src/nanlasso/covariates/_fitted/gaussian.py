"""A fitted model's parameters, and their use on a block of rows in the data's own units."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..._inputs.parsed import Table
from ..._kernels.gaussian import columns as kernel
from ..._util.moments import as_block, reciprocal, subset
from ..._util.threads import even_blocks, row_blocks
from ..._util.types import Array, Indices, Mask
from ..._util.validation import require, require_array
from .._laws.base import Law
from .._outliers.guard import Guard
from .base import Distribution

#: An entry this many standard deviations out could overflow a law's arithmetic.
FARTHEST = 1e280


@dataclass(frozen=True, eq=False)
class FittedGaussian(Distribution):
    """x = mean + scale * z, with z drawn from `law`.

    A column whose scale is 0 is imputed by its mean, and the law sees it as always missing.
    """

    mean: Array
    scale: Array
    law: Law
    #: The columns that the law covers, in its order; at least one. The rest have a scale of 0.
    #: None is all of them.
    columns: Indices | None = None
    #: 2 x p. An entry outside its column's fences is an outlier if its row contradicts it.
    fences: Array | None = None
    #: 2 x p. Imputations are clipped to these.
    bounds: Array | None = None
    #: Factors that bring the law's conditional standard deviations, in its own order, into line
    #: with the errors seen in training. The results are capped at 1. None leaves them as they are.
    spread: Array | None = None

    def validate(self) -> None:
        p = len(self.mean)
        require_array(self.mean, (p,), "column means")
        require_array(self.scale, (p,), "column scales")
        require((self.scale >= 0).all(), "column scales")
        for limits in self.fences, self.bounds:
            if limits is not None:
                require_array(limits, (2, p), "fences or bounds", finite=False)
        size = self.law.n_features
        require(self.index.shape == (size,), "columns")
        require(0 < size == len(np.intersect1d(self.index, np.arange(p))), "columns")
        require_array(self._spread, (size,), "spread")
        require((self._spread >= 0).all(), "spread")

    def map_gaussians(self, change: Callable[["FittedGaussian"], Distribution]) -> Distribution:
        return change(self)

    def within(self, bounds: Array) -> Distribution:
        return replace(self, bounds=narrowed(self.bounds, bounds))

    @property
    def n_features(self) -> int:
        return len(self.mean)

    def marginal_std(self) -> Array:
        return self.scale

    def blocks(self, n_rows: int) -> list[slice]:
        """The rows in blocks of the size that the laws ask for, or if those are few, equal ones."""
        entries = self.law.block_entries
        p = len(self.mean)
        return (even_blocks if n_rows * p < 8 * entries else row_blocks)(n_rows, p, entries)

    @cached_property
    def index(self) -> Indices:
        """The column behind each of the law's."""
        return np.arange(len(self.mean)) if self.columns is None else self.columns

    @cached_property
    def units(self) -> Array:
        """What 1 is worth in each column, for a deviation from the law's conditional mean."""
        return self._in_units(self._spread[None])[0]

    @cached_property
    def _selection(self) -> np.ndarray | None:
        return subset(self.index, len(self.mean))

    @cached_property
    def _position(self) -> np.ndarray | None:
        """Each column's place in the law, or None if that is its own. One of scale 0 has any."""
        if self._selection is None:
            return None
        position = np.zeros(len(self.mean), dtype=np.intp)
        position[self.index] = np.arange(len(self.index))
        return position

    @cached_property
    def _gain(self) -> Array:
        return reciprocal(self.scale, np.nan)

    @cached_property
    def _spread(self) -> Array:
        return np.ones(len(self.index)) if self.spread is None else self.spread

    @cached_property
    def _guard(self) -> Guard | None:
        if self.fences is None:
            return None
        return Guard(self.law, self._standardise(self.fences), self._spread)

    @cached_property
    def _bounds(self) -> Array:
        if self.bounds is None:
            return np.repeat([[-np.inf], [np.inf]], len(self.mean), axis=1)
        return as_block(self.bounds)

    @cached_property
    def _limits(self) -> Array:
        return np.repeat([[-FARTHEST], [FARTHEST]], len(self.index), axis=1)

    def impute(self, block: Table, out: Array) -> None:
        X = as_block(block.values, out)
        Z = self._standardise(X)
        (self._guard.fill if self._guard else self._fill_trusting)(Z)
        kernel.complete(X, self._position, self.mean, self.scale, self._bounds, Z, out)

    def std(self, block: Table) -> Array:
        """Each missing entry's standard deviation given its row without outliers."""
        Z = self._standardise(block.values)
        unknown = self._guard.fill(Z) if self._guard else np.isnan(Z)
        deviations = np.sqrt(self.law.variances(unknown)) * self._spread
        if self.spread is not None:
            np.minimum(deviations, 1, out=deviations)
        return self._in_units(deviations) * np.isnan(block.values)

    def outliers(self, X: np.ndarray) -> Mask:
        """The observed entries that the rest of their row contradicts."""
        found = np.zeros(X.shape, bool)
        if self._guard:
            Z = self._standardise(X)
            observed = ~np.isnan(Z)
            rows = np.flatnonzero(kernel.beyond(Z, self._guard.fences).any(axis=1))
            found[np.ix_(rows, self.index)] = self._guard.fill(Z[rows]) & observed[rows]
        return found

    def contrast_variances(self, block: Table, coef: Array) -> Array:
        contrast = (coef * self.scale)[self.index] * self._spread
        return self.law.contrast_variances(np.isnan(self._standardise(block.values)), contrast)

    def contrast_covariances(self, block: Table, coef: Array) -> Array:
        unknown = np.isnan(self._standardise(block.values))
        contrast = (coef * self.scale)[self.index] * self._spread
        return self._in_units(self.law.solve(unknown, unknown * contrast) * self._spread)

    def draw(self, block: Table, rng: np.random.Generator) -> Array:
        noise = self.law.draw(np.isnan(self._standardise(block.values)), rng) * self._spread
        drawn = np.clip(self.completed(block) + self._in_units(noise), *self._bounds)
        return np.where(np.isnan(block.values), drawn, block.values)

    def _in_units(self, deviations: Array) -> Array:
        """Deviations from the law's mean, in the columns and units of the data."""
        return self.scale * (
            deviations if self._position is None else deviations[:, self._position]
        )

    def _fill_trusting(self, Z: Array) -> None:
        """`law.fill`, if it cannot overflow."""
        if (far := kernel.beyond(Z, self._limits)).any():
            raise ValueError(
                f"X has a value in column {self.index[far.any(axis=0).argmax()]} that is over "
                f"{FARTHEST:.0e} standard deviations from the mean. Use NaN if it marks a gap."
            )
        self.law.fill(Z)

    def _standardise(self, X: np.ndarray) -> Array:
        Z = np.empty((len(X), len(self.index)))
        kernel.standardise(as_block(X), self._selection, self.mean, self._gain, Z)
        return Z


def narrowed(first: Array | None, second: Array) -> Array:
    """The intersection of two sets of bounds."""
    if first is None:
        return second
    return np.array([np.maximum(first[0], second[0]), np.minimum(first[1], second[1])])
