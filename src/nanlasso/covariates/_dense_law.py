"""A Gaussian law with a dense precision matrix."""

from functools import cached_property
from typing import Self

import numpy as np

from .._inputs import Array
from .._kernels.impute import direct
from ._algebra import cholesky, inverse_from
from ._batches import batches
from ._law import Law, Mask, saved_array, without_gaps


class DenseLaw(Law):
    """Exact solves with K_MM. Rows of a block that share a pattern share its factorisation."""

    kind = "dense"

    def __init__(self, precision: np.ndarray) -> None:
        """`precision` must be symmetric and positive definite.

        A float32 one is factorised in float32, which is twice as fast and good to about 1e-5.
        """
        self.precision = np.ascontiguousarray(precision)

    @classmethod
    def from_covariance(cls, covariance: np.ndarray) -> Self:
        """ValueError unless the symmetric `covariance` is positive definite."""
        return cls(inverse_from(cholesky(covariance)))

    @cached_property
    def _double(self) -> Array:
        return self.precision.astype(np.float64, copy=False)

    def fill(self, Z: Array) -> None:
        missing = np.isnan(Z)
        for rows in batches(missing):
            block = without_gaps(Z[rows])
            direct.solve(self.precision, missing[rows], -block @ self._double, block)
            Z[rows] = block

    def variances(self, missing: Mask) -> Array:
        out = np.zeros(missing.shape)
        for rows in batches(missing):
            block = out[rows]
            direct.variances(self._double, missing[rows], block)
            out[rows] = block
        return out

    def contrast_variances(self, missing: Mask, contrast: Array) -> Array:
        out = np.zeros(len(missing))
        for rows in batches(missing & missing[:, contrast != 0].any(axis=1, keepdims=True)):
            block = missing[rows] * contrast
            direct.solve(self.precision, missing[rows], block, block)
            out[rows] = block @ contrast
        return out

    def precision_times(self, Z: np.ndarray) -> np.ndarray:
        return Z @ (self._double if Z.dtype == np.float64 else self.precision)

    def precision_diagonal(self) -> Array:
        return self.precision.diagonal().astype(np.float64)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"precision": self.precision}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], n_features: int) -> Self:
        law = cls(saved_array(arrays, "precision", (n_features, n_features), single=True))
        cholesky(law._double)
        return law
