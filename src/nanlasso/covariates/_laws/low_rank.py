"""A Gaussian law whose covariance is diagonal plus low rank."""

from functools import cached_property
from typing import Self

import numpy as np

from ..._kernels.gaussian import triangular
from ..._util.linalg import cholesky, cross_product, principal_rows
from ..._util.threads import BLOCK_ENTRIES, checkpoint, even_blocks, parallel_map
from ..._util.types import Array, Indices, Mask
from ..._util.validation import require, require_array
from .base import Law, without_gaps
from .patterns import Patterns

#: Up to this rank a factorisation for each row is quicker than conjugate gradients.
DIRECT_RANK = 100
#: Their relative residual, and that for the largest laws, both far below any statistical error.
TOLERANCE, LOOSE_TOLERANCE = 1e-4, 2e-3
#: A row's variances are exact while the rank times its share of missing entries is below this.
#: Past it they would cost over four times its means, and are approximated.
EXACT_RANK = 60
WEIGHT_STEPS = 12
#: BLAS multiplies a block of fewer rows at half the speed.
FEWEST_ROWS = 24


class LowRankLaw(Law):
    """The covariance D + W'W, for W of r x p, kept as its precision K = D^-1 - V'V.

    Nothing is p x p. A very large V may be float32.
    """

    def __init__(self, inverse_noise: np.ndarray, V: np.ndarray, orthogonal: bool = False) -> None:
        """`orthogonal` promises that the rows of V D^1/2 are."""
        self.orthogonal = orthogonal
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

    @classmethod
    def from_rows(cls, noise: Array, W: np.ndarray) -> Self:
        """The same law in its eigenvectors, which keep no trace of W's rows. W is overwritten."""
        root = (noise**-0.5).astype(W.dtype)
        W *= root
        values, V = principal_rows(W)
        V *= root
        V /= np.sqrt(1 + values).astype(V.dtype)[:, None]
        return cls(root**2, V, orthogonal=True)

    @property
    def block_entries(self) -> int:
        """Enough rows that a product with a large V is not limited by reading it."""
        rows = max(len(self.V) // 4, FEWEST_ROWS)
        return int(np.clip(rows * self.n_features, BLOCK_ENTRIES, 16 * BLOCK_ENTRIES))

    @cached_property
    def _loadings(self) -> Array:
        """U = D^1/2 V', so that K = D^-1/2 (I - U U') D^-1/2."""
        return np.ascontiguousarray((self.V * np.sqrt(self._noise)).T)

    @cached_property
    def _root_core(self) -> Array:
        """The F for which (I - U F U')^2 = I - U U'."""
        values, vectors = np.linalg.eigh(cross_product(self._loadings))
        return vectors / (1 + np.sqrt(np.maximum(1 - values, 0))) @ vectors.T

    def fill(self, Z: Array) -> None:
        missing = np.isnan(Z)
        rows = np.flatnonzero(missing.any(axis=1))
        block, missing = without_gaps(Z[rows]), missing[rows]
        # z_M = D_M V_M' (I - V_M D_M V_M')^-1 V z, with z_M = 0 on the right.
        block += self._through_core(missing, block)
        Z[rows] = block

    def variances(self, missing: Mask) -> Array:
        costly = len(self.V) * np.count_nonzero(missing, axis=1) > EXACT_RANK * self.n_features
        costly &= self.orthogonal
        patterns = Patterns(missing & ~costly[:, None])
        diagonals = np.zeros(patterns.masks.shape)
        if len(diagonals):
            patterns.condition_low_rank(self._loadings, diagonals=diagonals)
        out = patterns.by_row(diagonals)
        if costly.any():
            out[costly] = self._typical_inflations(missing[costly])
        return out * self._noise

    def _typical_inflations(self, missing: Mask) -> Array:
        """diag(K_MM^-1) / diag(D_M) = 1 + diag(U_M A^-1 U_M'), for A = I - U_M'U_M of high rank.

        A is close to diagonal here. Random-matrix theory replaces the rest by a weight w on the
        observed columns, in place of their share f: with d the mean of u'A^-1 u over all columns,
        f - w = d w (1 - w). This is a deterministic equivalent (Hachem, Loubaton and Najim 2007).
        """
        squares, values = self._squared_loadings, self._values
        seen = ~missing
        mass = seen.astype(squares.dtype) @ squares.T
        unexplained = np.maximum(1 - values, np.finfo(squares.dtype).eps)
        f = w = seen.mean(axis=1, keepdims=True) + 1e-12
        for _ in range(WEIGHT_STEPS):
            inverse = 1 / (unexplained + w / f * mass)
            d = inverse @ values[:, None] / self.n_features
            w = 2 * f / (1 + d + np.sqrt(np.maximum((1 + d) ** 2 - 4 * d * f, 0)))
        own = inverse.astype(squares.dtype) @ squares
        return missing * (1 + own / np.maximum(1 - w * own, 1 - w))

    @cached_property
    def _values(self) -> Array:
        """diag(U'U), which holds its eigenvalues if the law is `orthogonal`."""
        return np.einsum("kj,kj,j->k", self.V, self.V, self._noise)

    @cached_property
    def _squared_loadings(self) -> np.ndarray:
        return np.square(self.V) / self.inverse_noise

    def solve(self, missing: Mask, B: Array) -> Array:
        """By Woodbury's identity, K_MM^-1 = D_M + D_M V_M' (I - V_M D_M V_M')^-1 V_M D_M."""
        weighted = missing * (B * self._noise)
        return weighted + self._through_core(missing, weighted)

    def solve_roughly(self, missing: Mask, B: np.ndarray) -> np.ndarray:
        # A few strong factors are what iteration is slowest to find, and cheapest to factorise.
        solve = self.solve if len(self.V) <= DIRECT_RANK // 3 else super().solve_roughly
        return solve(missing, B)

    def root_times(self, Z: Array) -> Array:
        U = self._loadings
        return (Z - Z @ U @ self._root_core @ U.T) / np.sqrt(self._noise)

    def precision_times(self, Z: np.ndarray) -> np.ndarray:
        Z = Z.astype(self.V.dtype, copy=False)
        product = Z * self.inverse_noise
        product -= Z.dot(self.V.T) @ self.V
        return product

    def scores(self, Z: Array, rows: np.ndarray, columns: np.ndarray) -> Array:
        if len(rows) * len(self.V) > Z.size:
            return super().scores(Z, rows, columns)
        T = Z.astype(self.V.dtype, copy=False).dot(self.V.T)
        explained = np.einsum("ik,ki->i", T[rows], self.V.take(columns, axis=1))
        return Z[rows, columns] * self.inverse_noise[columns] - explained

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

    def _through_core(self, missing: Mask, Z: Array) -> np.ndarray:
        """D_M V_M' A^-1 V z for each row, with the core A = I - V_M D_M V_M'."""
        V, weights = self.V, missing * self._noise.astype(self.V.dtype)
        T = Z.astype(V.dtype, copy=False).dot(V.T)  # `@` holds the GIL if its result is small
        left = self._iterate(missing, weights, T) if len(V) > DIRECT_RANK else slice(None)
        if len(exact := T[left].astype(np.float64, copy=False)):
            Patterns(missing[left]).condition_low_rank(self._loadings, exact)
            T[left] = exact
        weights *= T @ V
        return weights

    def _iterate(self, missing: Mask, weights: np.ndarray, T: np.ndarray) -> Indices:
        """t = A^-1 t by conjugate gradients, for each row by itself.

        The preconditioner is the diagonal that A would have if M were drawn at random.
        Returns the rows that did not settle, which are left as they were.
        """
        V, tiny = self.V, np.finfo(T.dtype).eps
        diagonal = np.maximum(1 - np.outer(missing.mean(axis=1), self._values), tiny).astype(
            T.dtype
        )
        rows, x, residual, direction = np.arange(len(T)), 0 * T, T.copy(), T / diagonal
        size = np.einsum("ik,ik->i", residual, direction)
        large = self.orthogonal and T.dtype == np.float32
        goal = (LOOSE_TOLERANCE if large else TOLERANCE) ** 2 * size
        for _ in range(len(V) // 2):
            if not (going := ~(size <= goal)).all():
                T[rows[~going]] = x[~going]
                rows, x, residual, direction, size, goal, diagonal, weights = (
                    each[going]
                    for each in (rows, x, residual, direction, size, goal, diagonal, weights)
                )
            if not len(rows):
                break
            checkpoint()
            spread = direction @ V
            spread *= weights
            image = direction - spread.dot(V.T)
            step = (size / np.maximum(np.einsum("ik,ik->i", direction, image), tiny * size))[
                :, None
            ]
            x += step * direction
            residual -= step * image
            before, size = size, np.einsum("ik,ik->i", residual, residual / diagonal)
            direction = residual / diagonal + (size / before)[:, None] * direction
        return rows
