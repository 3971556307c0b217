"""Columns that say nothing about each other."""

import numpy as np

from .._util.moments import column_moments
from .._util.types import Array, Mask
from .._util.validation import require
from ._base import CovariateModel
from ._fitted.gaussian import FittedGaussian
from ._laws.base import Law, without_gaps


class IndependentLaw(Law):
    """K = I"""

    def __init__(self, n_features: int) -> None:
        self.n_features = n_features

    def fill(self, Z: Array) -> None:
        Z[...] = without_gaps(Z)

    def variances(self, missing: Mask) -> Array:
        return missing.astype(np.float64)

    def solve(self, missing: Mask, B: Array) -> Array:
        return missing * B

    def root_times(self, Z: Array) -> Array:
        return Z

    def precision_times(self, Z: Array) -> Array:
        return Z.copy()

    def precision_diagonal(self) -> Array:
        return np.ones(self.n_features)

    def validate(self) -> None:
        require(self.n_features > 0, "number of columns")


class Independent(CovariateModel):
    """Independent columns: each missing entry gets its column's mean."""

    @property
    def _guarded(self) -> bool:
        return False

    def describe(self) -> str:
        return "Independent (column means)"

    def _estimate(self, X: np.ndarray) -> FittedGaussian:
        moments = column_moments(X)
        return FittedGaussian(moments.mean, moments.scale, IndependentLaw(X.shape[1]))
