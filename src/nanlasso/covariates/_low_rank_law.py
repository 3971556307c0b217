"""A Gaussian law whose covariance is diagonal plus low rank."""

from typing import Self

import numpy as np
from scipy.linalg import blas

from .._inputs import Array
from .._threads import BLOCK_ENTRIES, checkpoint, parallel_map, row_blocks
from ._conjugate import solve_gaps
from ._dense_law import cholesky
from ._law import Law, Mask, saved_array, without_gaps


class LowRankLaw(Law):
    """The covariance D + W'W, for W of r x p, kept as its precision K = D^-1 - V'V.

    Nothing is p x p. Conditional means come from conjugate gradients.
    """

    kind = "low_rank"

    def __init__(self, inverse_noise: np.ndarray, V: np.ndarray) -> None:
        self.inverse_noise = inverse_noise
        self.V = V
        # The floor is what rounding can resolve.
        explained = np.einsum("kj,kj->j", V, V)
        floor = np.finfo(V.dtype).eps * inverse_noise
        self._diagonal = np.maximum(inverse_noise - explained, floor).astype(np.float64)

    @classmethod
    def from_covariance(cls, noise: Array, W: np.ndarray) -> Self:
        """By Woodbury's identity, V = L^-1 W D^-1 for L L' = I + W D^-1 W'. W is overwritten."""
        root = (noise**-0.5).astype(W.dtype)
        W *= root
        L = cholesky(np.eye(len(W), dtype=W.dtype) + cross_product(W.T))
        trsm = blas.get_blas_funcs("trsm", [W])

        def whiten(part: slice) -> None:
            W[:, part] = trsm(1.0, L, W[:, part].T, side=1, lower=1, trans_a=1).T * root[part]

        parallel_map(whiten, row_blocks(W.shape[1], len(W), 4 * BLOCK_ENTRIES))
        return cls(root**2, W)

    @property
    def block_entries(self) -> int:
        """Enough rows that a product with a large V is not limited by reading it."""
        return max(BLOCK_ENTRIES, min(self.V.size // 4, 8 * BLOCK_ENTRIES))

    def fill(self, Z: Array) -> None:
        missing = np.isnan(Z)
        rows = np.flatnonzero(missing.any(axis=1))
        block = without_gaps(Z[rows])
        Z[rows] = block - self._solve(missing[rows], self.precision_times(block))

    def variances(self, missing: Mask) -> Array:
        # With U = V_M D_M^1/2, K_MM^-1 = D_M^1/2 (I + U'(I - U U')^-1 U) D_M^1/2.
        out = missing / self.inverse_noise
        for i in np.flatnonzero(missing.any(axis=1)):
            checkpoint()
            M = np.flatnonzero(missing[i])
            U = self.V[:, M] / np.sqrt(self.inverse_noise[M])
            if len(M) < len(U):
                out[i, M] *= np.linalg.inv(np.eye(len(M)) - U.T @ U).diagonal()
            else:
                out[i, M] *= 1 + np.sum(U * (np.linalg.inv(np.eye(len(U)) - U @ U.T) @ U), axis=0)
        return np.abs(out)

    def contrast_variances(self, missing: Mask, contrast: Array) -> Array:
        return self._solve(missing, missing * contrast) @ contrast

    def precision_times(self, Z: np.ndarray) -> np.ndarray:
        product = Z * self.inverse_noise
        product -= (Z @ self.V.T) @ self.V
        return product

    def precision_diagonal(self) -> Array:
        return self._diagonal

    def arrays(self) -> dict[str, np.ndarray]:
        return {"inverse_noise": self.inverse_noise, "V": self.V}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], n_features: int) -> Self:
        inverse_noise = saved_array(arrays, "inverse_noise", (n_features,))
        V = saved_array(arrays, "V", (None, n_features))
        if not (inverse_noise > 0).all() or not 0 < len(V) <= n_features:
            raise ValueError("The covariate model's low-rank law is damaged.")
        cholesky(np.eye(len(V)) - (V / inverse_noise) @ V.T)
        return cls(inverse_noise, V)

    def _solve(self, missing: Mask, B: Array) -> Array:
        """To rounding where steps are cheap, and else to far below any statistical error."""
        tolerance = 1e-11 if self.V.size < 50_000 else 1e-5
        return solve_gaps(self, missing, B, tolerance, max_steps=100 + 4 * len(self.V))


def cross_product(A: np.ndarray) -> np.ndarray:
    """A'A, summed over a few blocks of rows so that threads can share the work."""
    n, p = A.shape
    size = max(-(-n // 8), int(2e9 // p**2), 1)
    blocks = [slice(start, start + size) for start in range(0, n, size)]
    total = np.zeros((p, p), A.dtype)
    for first in range(0, len(blocks), 2):
        for part in parallel_map(lambda rows: A[rows].T @ A[rows], blocks[first : first + 2]):
            total += part
    return total
