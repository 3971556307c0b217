"""The E-step: what a law expects the moments of a sample to be, were its missing entries known."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy.linalg import lapack

from ..._util.linalg import cholesky, cross_product, inverse, product
from ..._util.threads import BLOCK_ENTRIES, even_blocks, parallel_map
from ..._util.types import Array, Mask
from .._laws.base import Law
from .._laws.patterns import Patterns

#: An exact E-step may cost this much arithmetic however small the table, which is a millisecond.
CHEAP_FLOPS = 3e7


@dataclass(frozen=True)
class Expected:
    """The moments of the complete sample."""

    mean: Array
    #: The covariance itself, or if `is_root`, rows A whose A'A it is.
    moments: np.ndarray
    is_root: bool = False

    @cached_property
    def covariance(self) -> Array:
        return cross_product(self.moments.astype(np.float64)) if self.is_root else self.moments

    @cached_property
    def root(self) -> Array:
        if self.is_root:
            return self.moments
        return cholesky(self.moments + 1e-8 * np.eye(len(self.mean))).T

    @cached_property
    def variances(self) -> Array:
        A = self.moments
        return np.einsum("ij,ij->j", A, A).astype(np.float64) if self.is_root else A.diagonal()

    def times(self, B: Array) -> Array:
        """B times the covariance, with no p x p array unless there is one already."""
        A = self.moments
        return product(product(B.astype(A.dtype), A.T), A) if self.is_root else B @ A


class EStep(ABC):
    """A sample whose missing entries are filled, and the covariance that filling loses.

    Those two are the state of EM. Any blend of such states gives a sensible covariance, which is
    why they are extrapolated in place of the parameters.
    """

    def __init__(self, Z: np.ndarray, missing: Mask) -> None:
        self.n, self.p = missing.shape
        self.n_missing = np.count_nonzero(missing, axis=0)
        self._Z, self._places = Z, np.flatnonzero(missing)
        #: The column of each of the state's first entries, which are the imputations.
        self.columns = (self._places % self.p).astype(np.min_scalar_type(self.p))

    @property
    @abstractmethod
    def state(self) -> np.ndarray:
        """All that `update` changes, as a new flat array."""

    @abstractmethod
    def restore(self, state: np.ndarray) -> None: ...

    @abstractmethod
    def update(self, mean: Array, law: Law) -> None:
        """Condition each row on its observed entries."""

    @abstractmethod
    def lost_variances(self) -> Array:
        """The sum of each column's conditional variances."""

    @abstractmethod
    def expected(self) -> Expected: ...

    @abstractmethod
    def filled(self) -> np.ndarray:
        """A copy of the sample, with its imputations."""


def exact_cost(missing: Mask) -> float:
    """The factorisations of an exact E-step, in products of the sample with a p x p matrix."""
    n, p = missing.shape
    sizes = Patterns(missing).sizes
    flops = np.sum(np.minimum(sizes, p - sizes) ** 3.0) + 3.0 * p**3
    return float(max(flops - CHEAP_FLOPS, 0) / (2 * n * p * p))


class ExactEStep(EStep):
    """One factorisation for each pattern: of K_MM or of S_OO = (K^-1)_OO, whichever is smaller."""

    def __init__(self, filled: np.ndarray, missing: Mask) -> None:
        """`filled` has first guesses where it is `missing`, and is not changed."""
        n, p = missing.shape
        sizes = np.count_nonzero(missing, axis=1)
        saving = np.maximum(sizes**3.0 - (p - sizes) ** 3.0, 0)
        # S_OO must save more than a second kernel call and the inverse of K cost.
        sparse = (saving > 0) & (saving.sum() > CHEAP_FLOPS / 10 + 10.0 * p**3)
        self._order, self._first_sparse = np.argsort(sparse, kind="stable"), n - sparse.sum()
        self._missing = missing[self._order]
        super().__init__(filled[self._order].astype(np.float64, copy=False), self._missing)
        self._lost = np.diag(self.n_missing.astype(np.float64))
        self._B, self._X = np.zeros((2, n, p))
        self._blocks = [
            (rows, Patterns(self._missing[rows] ^ (start == self._first_sparse)))
            for start, stop in ((0, self._first_sparse), (self._first_sparse, n))
            for part in even_blocks(stop - start, p, max(BLOCK_ENTRIES // 2, 4 * p * p))
            for rows in [slice(start + part.start, start + part.stop)]
        ]

    @property
    def state(self) -> np.ndarray:
        return np.append(self._Z.take(self._places), self._lost / np.sqrt(self.n))

    def restore(self, state: np.ndarray) -> None:
        self._Z.ravel()[self._places] = state[: len(self._places)]
        self._lost = state[len(self._places) :].reshape(self.p, self.p) * np.sqrt(self.n)
        if lapack.dpotrf(self._lost + 1e-9 * self.n * np.eye(self.p))[1]:  # extrapolated too far
            values, vectors = np.linalg.eigh(self._lost)
            self._lost = vectors * np.abs(values) @ vectors.T

    def update(self, mean: Array, law: Law) -> None:
        K = np.ascontiguousarray(law.precision_matrix())
        S = inverse(K) if self._first_sparse < self.n else K

        def condition(block: tuple[slice, Patterns]) -> Array:
            rows, patterns = block
            Z, B, X, weights = self._Z[rows], self._B[rows], self._X[rows], 1.0 * patterns.counts
            if rows.start < self._first_sparse:
                np.matmul(Z, K, out=B)
                B -= mean @ K
                lost = patterns.condition(K, B, weights=weights, out=X)[2]
                Z -= X
                return lost
            # About the mean, E z = S_.O S_OO^-1 z_O and Cov z = S - S_.O S_OO^-1 S_O.
            total = patterns.condition(S, np.subtract(Z, mean, out=B), weights=weights, out=X)[2]
            Z -= (B - X @ S) * self._missing[rows]
            return len(Z) * S - S @ total @ S

        self._lost = reduce(np.add, parallel_map(condition, self._blocks))

    def lost_variances(self) -> Array:
        return self._lost.diagonal()

    def expected(self) -> Expected:
        mean = np.ones(self.n) @ self._Z / self.n
        return Expected(mean, (cross_product(self._Z) + self._lost) / self.n - np.outer(mean, mean))

    def filled(self) -> np.ndarray:
        return self._Z[np.argsort(self._order)]


class SampledEStep(EStep):
    """One draw for each row stands in for its conditional covariance. Nothing is p x p.

    The draws enter as rows of their own, which is antithetic sampling, so their noise reaches
    neither the mean nor a product with an observed entry. They reuse their random numbers, so that
    the step is a smooth function which can be accelerated.
    """

    def __init__(self, filled: np.ndarray, missing: Mask) -> None:
        super().__init__(filled.copy(), missing)
        self._missing, self._root = missing, np.empty((2 * self.n, self.p), filled.dtype)
        #: Only their covariance matters, so random signs serve for normal variables.
        self._signs = 2 * np.random.default_rng(0).integers(2, size=filled.shape, dtype=np.int8) - 1
        #: The draws times `_unit`, as the root has them.
        self._draws, self._unit = self._root[self.n :], filled.dtype.type(self.n**-0.5)
        np.multiply(self._signs * missing, self._unit, out=self._draws)

    @property
    def state(self) -> np.ndarray:
        return np.append(self._Z.take(self._places), self._draws.take(self._places) / self._unit)

    def restore(self, state: np.ndarray) -> None:
        self._Z.ravel()[self._places], draws = np.split(state, 2)
        self._draws.ravel()[self._places] = draws * self._unit

    def update(self, mean: Array, law: Law) -> None:
        def condition(rows: slice) -> None:
            Z, draws, missing = self._Z[rows], self._draws[rows], self._missing[rows]
            Z -= law.solve_roughly(missing, law.precision_times(Z - mean.astype(Z.dtype)))
            residual = law.precision_times(draws)
            residual -= law.root_times(self._signs[rows] * self._unit)
            draws -= law.solve_roughly(missing, residual)

        parallel_map(condition, even_blocks(self.n, self.p, law.block_entries))

    def lost_variances(self) -> Array:
        return self.n * np.einsum("ij,ij->j", self._draws, self._draws).astype(np.float64)

    def expected(self) -> Expected:
        """Its root holds only until the next call of any method that changes the state."""
        mean = self._Z.mean(axis=0, dtype=np.float64)
        np.subtract(self._Z, mean.astype(self._Z.dtype), out=self._root[: self.n])
        self._root[: self.n] *= self._unit
        return Expected(mean, self._root, is_root=True)

    def filled(self) -> np.ndarray:
        return self._Z.copy()
