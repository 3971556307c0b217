"""A fitted model's parameters, and their use on a block of rows in the data's own units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._inputs import Array
from .._kernels.impute import columns as kernel
from ._guard import fill_guarded
from ._law import Law
from ._moments import reciprocal


@dataclass(frozen=True, eq=False)
class Estimate:
    """x = mean + scale * z, with z drawn from `law`.

    A column whose scale is 0 is imputed by its mean, and the law sees it as always missing.
    """

    mean: Array
    scale: Array
    law: Law
    #: The columns that the law covers, in its order; at least one. The rest have a scale of 0.
    #: None is all of them.
    columns: np.ndarray | None = None
    #: 2 x p. An entry outside its column's fences is trusted only if its row bears it out.
    fences: Array | None = None
    #: 2 x p. Imputations are clipped to these.
    bounds: Array | None = None

    @cached_property
    def _index(self) -> np.ndarray:
        return np.arange(len(self.mean)) if self.columns is None else self.columns

    @cached_property
    def _position(self) -> np.ndarray:
        """Each column's place in the law. For one of scale 0, any place will do."""
        position = np.zeros(len(self.mean), dtype=np.intp)
        position[self._index] = np.arange(len(self._index))
        return position

    @cached_property
    def _gain(self) -> Array:
        return reciprocal(self.scale, np.nan)

    @cached_property
    def _standard_fences(self) -> Array | None:
        return None if self.fences is None else self._standardise(self.fences)

    @cached_property
    def _standard_bounds(self) -> Array | None:
        return None if self.bounds is None else self._standardise(self.bounds)

    def impute(self, X: np.ndarray, out: Array) -> None:
        """Write X to `out`, with each gap filled."""
        Z = self._standardise(X)
        if self._standard_fences is None:
            self.law.fill(Z)
        else:
            fill_guarded(self.law, Z, self._standard_fences)
        if self._standard_bounds is not None:
            np.fmax(Z, self._standard_bounds[0], out=Z)
            np.fmin(Z, self._standard_bounds[1], out=Z)
        kernel.complete(X, self._position, self.mean, self.scale, Z, out)

    def conditional_std(self, X: np.ndarray) -> Array:
        """Each gap's standard deviation given the trusted entries of its row, and 0 elsewhere."""
        Z = self._standardise(X)
        unknown = np.isnan(Z)
        if self._standard_fences is not None:
            unknown |= fill_guarded(self.law, Z, self._standard_fences)
        return np.sqrt(self.law.variances(unknown))[:, self._position] * self.scale * np.isnan(X)

    def contrast_variances(self, X: np.ndarray, coef: Array) -> Array:
        """Var(x'coef | the observed entries), for each row."""
        contrast = (coef * self.scale)[self._index]
        return self.law.contrast_variances(np.isnan(self._standardise(X)), contrast)

    def _standardise(self, X: np.ndarray) -> Array:
        Z = np.empty((len(X), len(self._index)))
        kernel.standardise(X, self._index, self.mean, self._gain, Z)
        return Z
