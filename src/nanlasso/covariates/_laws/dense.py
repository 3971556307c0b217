"""A Gaussian law with a dense precision matrix."""

from collections.abc import Iterator
from functools import cached_property
from typing import Self

import numpy as np

from ..._kernels.gaussian import direct, triangular
from ..._util.linalg import cholesky, inverse_from
from ..._util.types import Array, Mask
from ..._util.validation import require_array
from .base import Law, without_gaps
from .batches import batches

#: With more gaps than this, one call of LAPACK would keep Ctrl-C waiting, so a row goes by panels.
MOST_GAPS = 2000


class DenseLaw(Law):
    """Exact solves with K_MM. Rows of a block that share a pattern share its factorisation."""

    def __init__(self, precision: np.ndarray) -> None:
        """`precision` must be symmetric and positive definite.

        A float32 one is factorised in float32, which is twice as fast and good to about 1e-5.
        """
        self.precision = np.ascontiguousarray(precision)
        self.n_features = len(precision)

    @classmethod
    def from_covariance(cls, covariance: np.ndarray) -> Self:
        """ValueError unless the symmetric `covariance` is positive definite."""
        return cls(inverse_from(cholesky(covariance)))

    @cached_property
    def _double(self) -> Array:
        return self.precision.astype(np.float64, copy=False)

    def fill(self, Z: Array) -> None:
        missing = np.isnan(Z)
        rows = np.flatnonzero(missing.any(axis=1))
        block = without_gaps(Z[rows])
        Z[rows] = block - self._solve(missing[rows], block @ self._double)

    def variances(self, missing: Mask) -> Array:
        out = np.zeros(missing.shape)
        for rows in batches(_short(missing)):
            block = out[rows]
            direct.variances(self._double, missing[rows], block)
            out[rows] = block
        for places, factor in self._long(missing):
            out[places] = inverse_from(factor).diagonal()
        return out

    def contrast_variances(self, missing: Mask, contrast: Array) -> Array:
        missing = missing & missing[:, contrast != 0].any(axis=1, keepdims=True)
        return self._solve(missing, missing * contrast) @ contrast

    def _solve(self, missing: Mask, B: Array) -> Array:
        """K_MM^-1 b_M for each row, and 0 where observed."""
        out = np.zeros(B.shape)
        for rows in batches(_short(missing)):
            block = out[rows]
            direct.solve(self.precision, missing[rows], B[rows], block)
            out[rows] = block
        for places, factor in self._long(missing):
            block = B[places]
            triangular.solve(factor, block, right=True, transposed=True)
            triangular.solve(factor, block, right=True, transposed=False)
            out[places] = block
        return out

    def _long(self, missing: Mask) -> Iterator[tuple[tuple[np.ndarray, ...], Array]]:
        """For each pattern of over `MOST_GAPS` gaps, their places and the factor of K_MM."""
        if missing.shape[1] <= MOST_GAPS:
            return
        rows = np.flatnonzero(missing.sum(axis=1) > MOST_GAPS)
        while len(rows):
            gaps = missing[rows[0]]
            same = (missing[rows] == gaps).all(axis=1)
            yield np.ix_(rows[same], gaps), cholesky(self._double[np.ix_(gaps, gaps)])
            rows = rows[~same]

    def precision_times(self, Z: np.ndarray) -> np.ndarray:
        return Z @ (self._double if Z.dtype == np.float64 else self.precision)

    def precision_diagonal(self) -> Array:
        return self.precision.diagonal().astype(np.float64)

    def validate(self) -> None:
        require_array(self.precision, (self.n_features,) * 2, "precision")
        cholesky(self._double)


def _short(missing: Mask) -> Mask:
    """The gaps of the rows that have at most `MOST_GAPS`."""
    if missing.shape[1] <= MOST_GAPS:
        return missing
    return missing & (missing.sum(axis=1, keepdims=True) <= MOST_GAPS)
