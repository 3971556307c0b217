"""A Gaussian law whose covariance is diagonal plus low rank."""

from typing import Self

import numpy as np

from ..._kernels.gaussian import direct, triangular
from ..._util.linalg import cholesky, cross_product
from ..._util.threads import BLOCK_ENTRIES, even_blocks, parallel_map
from ..._util.types import Array, Mask
from ..._util.validation import require, require_array
from .base import Law, without_gaps
from .batches import batches
from .conjugate import solve_gaps

#: Up to this rank a factorisation for each row is quicker than conjugate gradients.
DIRECT_RANK = 100


class LowRankLaw(Law):
    """The covariance D + W'W, for W of r x p, kept as its precision K = D^-1 - V'V.

    Nothing is p x p. A very large V may be float32.
    """

    def __init__(self, inverse_noise: np.ndarray, V: np.ndarray) -> None:
        self.inverse_noise, self.n_features = inverse_noise, len(inverse_noise)
        self._noise = 1 / inverse_noise.astype(np.float64)
        self.V = V
        # The floor is what rounding can resolve.
        explained = np.einsum("kj,kj->j", V, V)
        floor = np.finfo(V.dtype).eps * inverse_noise
        self._diagonal = np.maximum(inverse_noise - explained, floor).astype(np.float64)

    @classmethod
    def from_covariance(cls, noise: Array, W: np.ndarray) -> Self:
        """By Woodbury's identity, V = L^-1 W D^-1 for L L' = I + W D^-1 W'. W is overwritten."""
        root = (noise**-0.5).astype(W.dtype)
        W = np.ascontiguousarray(W)
        W *= root
        L = cholesky(np.eye(len(W), dtype=W.dtype) + cross_product(W.T))

        def whiten(part: slice) -> None:
            triangular.solve(L, W[:, part], right=False, transposed=False)
            W[:, part] *= root[part]

        parallel_map(whiten, even_blocks(W.shape[1], len(W), 4 * BLOCK_ENTRIES))
        return cls(root**2, W)

    @property
    def block_entries(self) -> int:
        """Enough rows that a product with a large V is not limited by reading it."""
        return max(BLOCK_ENTRIES, min(self.V.size // 4, 10 * BLOCK_ENTRIES))

    def fill(self, Z: Array) -> None:
        missing = np.isnan(Z)
        rows = np.flatnonzero(missing.any(axis=1))
        block, missing = without_gaps(Z[rows]), missing[rows]
        if len(self.V) > DIRECT_RANK:
            block -= self._iterate(missing, self.precision_times(block))
        else:
            # z_M = D_M V_M' (I - V_M D_M V_M')^-1 V z, with z_M = 0 on the right.
            block += self._solve_core(missing, block.dot(self.V.T)) @ self.V * self._noise * missing
        Z[rows] = block

    def variances(self, missing: Mask) -> Array:
        out = np.zeros(missing.shape)
        for rows in batches(missing, len(self.V)):
            block = out[rows]
            direct.low_rank_variances(self.V, np.sqrt(self._noise), missing[rows], block)
            out[rows] = block
        return out

    def contrast_variances(self, missing: Mask, contrast: Array) -> Array:
        if len(self.V) > DIRECT_RANK:
            return self._iterate(missing, missing * contrast) @ contrast
        # b_M' D_M b_M + t'(I - V_M D_M V_M')^-1 t, for t = V_M D_M b_M
        weighted = missing * (contrast * self._noise)
        T = weighted.dot(self.V.T)
        return weighted @ contrast + np.sum(T * self._solve_core(missing, T.copy()), axis=1)

    def precision_times(self, Z: np.ndarray) -> np.ndarray:
        Z = Z.astype(self.V.dtype, copy=False)
        product = Z * self.inverse_noise
        product -= Z.dot(self.V.T) @ self.V  # `@` holds the GIL if its result is small
        return product

    def precision_diagonal(self) -> Array:
        return self._diagonal

    def validate(self) -> None:
        V, inverse_noise = self.V, self.inverse_noise
        require_array(inverse_noise, (self.n_features,), "noise")
        require_array(V, (None, self.n_features), "factors")
        require((inverse_noise > 0).all() and V.dtype == inverse_noise.dtype, "noise")
        require(0 < len(V) <= self.n_features, "factors")
        # I - V D V' is positive definite, up to rounding.
        slack = 1 + 100 * np.finfo(V.dtype).eps
        cholesky(slack * np.eye(len(V)) - (V / inverse_noise) @ V.T)

    def _solve_core(self, missing: Mask, T: Array) -> Array:
        for rows in batches(missing, len(self.V)):
            block = T[rows]
            direct.solve_core(self.V, np.sqrt(self._noise), missing[rows], block)
            T[rows] = block
        return T

    def _iterate(self, missing: Mask, B: np.ndarray) -> np.ndarray:
        """K_MM^-1 b_M, to far below any statistical error."""
        B = B.astype(self.V.dtype, copy=False)
        return solve_gaps(self, missing, B, 1e-4, max_steps=4 * len(self.V))
