"""A Gaussian law with a dense precision matrix."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from scipy.linalg import lapack

from .._inputs import Array
from .._kernels.impute import dense
from .._threads import checkpoint
from ._law import Law, Mask, saved_array

#: The arithmetic in one kernel call, which Ctrl-C must wait for.
CALL_FLOPS = 2e9


class DenseLaw(Law):
    """Exact solves with K_MM. Rows of a block that share a pattern share its factorisation."""

    kind = "dense"

    def __init__(self, precision: Array) -> None:
        """`precision` must be symmetric and positive definite."""
        self.precision = np.ascontiguousarray(precision, dtype=np.float64)

    @classmethod
    def from_covariance(cls, covariance: Array) -> Self:
        """ValueError unless the symmetric `covariance` is positive definite."""
        return cls(inverse(covariance))

    def fill(self, Z: Array) -> None:
        missing = np.isnan(Z)
        for rows in _batches(missing):
            gaps = missing[rows]
            block = np.where(gaps, 0.0, Z[rows])
            dense.solve(self.precision, gaps, -block @ self.precision, block)
            Z[rows] = block

    def variances(self, missing: Mask) -> Array:
        out = np.zeros(missing.shape)
        for rows in _batches(missing):
            block = out[rows]
            dense.variances(self.precision, missing[rows], block)
            out[rows] = block
        return out

    def contrast_variances(self, missing: Mask, contrast: Array) -> Array:
        out = np.zeros(len(missing))
        contrast = np.ascontiguousarray(contrast)
        for rows in _batches(missing & np.any(missing[:, contrast != 0], axis=1, keepdims=True)):
            block = out[rows]
            dense.contrast_variances(self.precision, missing[rows], contrast, block)
            out[rows] = block
        return out

    def precision_times(self, Z: Array) -> Array:
        return Z @ self.precision

    def precision_diagonal(self) -> Array:
        return self.precision.diagonal()

    def arrays(self) -> dict[str, np.ndarray]:
        return {"precision": self.precision}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], n_features: int) -> Self:
        precision = saved_array(arrays, "precision", (n_features, n_features))
        _cholesky(precision)
        return cls(precision)


def inverse(matrix: np.ndarray) -> np.ndarray:
    """The inverse of a symmetric positive-definite matrix, in its own precision and C order."""
    (potri,) = lapack.get_lapack_funcs(["potri"], [matrix])
    lower, _ = potri(_cholesky(matrix), lower=True, overwrite_c=True)
    both = np.add(lower, lower.T, order="C")
    np.fill_diagonal(both, lower.diagonal())
    return both


def _cholesky(matrix: np.ndarray) -> np.ndarray:
    (potrf,) = lapack.get_lapack_funcs(["potrf"], [matrix])
    lower, failed = potrf(matrix.T, lower=True)
    if failed:
        raise np.linalg.LinAlgError("The covariate model's matrix is not positive definite.")
    return lower


def _batches(missing: Mask) -> Iterator[np.ndarray]:
    """The rows that have gaps, with equal patterns together, in batches of bounded work."""
    counts = missing.sum(axis=1)
    rows = np.flatnonzero(counts)
    patterns = np.packbits(missing[rows], axis=1)
    rows = rows[np.argsort(patterns.view(f"S{patterns.shape[1]}")[:, 0], kind="stable")]
    batch = np.cumsum(counts[rows] ** 3.0 / 3) // CALL_FLOPS
    for part in np.split(rows, np.flatnonzero(np.diff(batch)) + 1):
        checkpoint()
        yield part
