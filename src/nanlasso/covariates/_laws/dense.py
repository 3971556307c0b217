"""A Gaussian law with a dense precision matrix."""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..._kernels.gaussian import batched
from ..._util.linalg import cholesky, inverse
from ..._util.types import Array, Mask
from ..._util.validation import require_array
from .base import Law, without_gaps
from .patterns import Patterns, require_definite, row_counts

#: A pattern up to this size is factorised sooner than it is matched with others.
SHORT_PATTERN = 48


class Expectation(NamedTuple):
    """What a law expects of a block of rows: the E-step of Dempster, Laird and Rubin (1977)."""

    #: The rows, with their conditional means.
    filled: Array
    #: The weighted sum of the rows' conditional covariances, p x p. Empty without weights.
    covariance: Array
    #: Each row's log density at its observed entries.
    log_likelihood: Array


class DenseLaw(Law):
    """Exact solves with K_MM. Rows of a block that share a pattern share its factorisation."""

    def __init__(self, precision: np.ndarray) -> None:
        """`precision` must be symmetric and positive definite.

        The long patterns of a float32 one are solved in float32, which is twice as fast and good
        to about 1e-5.
        """
        self.precision = np.ascontiguousarray(precision)
        self.n_features = len(precision)

    @classmethod
    def from_covariance(cls, covariance: np.ndarray) -> Self:
        """ValueError unless the symmetric `covariance` is positive definite."""
        return cls(inverse(covariance))

    @cached_property
    def _double(self) -> Array:
        return self.precision.astype(np.float64, copy=False)

    @cached_property
    def _root(self) -> Array:
        return cholesky(self._double)

    def fill(self, Z: Array) -> None:
        missing = np.isnan(Z)
        sizes = row_counts(missing)
        order = np.argsort(sizes, kind="stable")
        _, short, long = np.split(order, sizes[order].searchsorted([0, SHORT_PATTERN], "right"))
        if len(short):
            require_definite(batched.fill(self._double, Z, short, sizes[short[-1]]))
        if len(long):
            block = without_gaps(Z[long])
            Z[long] = block - self.solve(missing[long], block @ self._double)

    def expect(self, Z: Array, patterns: Patterns, weights: Array | None = None) -> Expectation:
        """The E-step on Z, which has 0 where `patterns` marks it, with a weight for each row."""
        if weights is not None:
            weights = np.add.reduceat(weights[patterns.rows], patterns.starts[:-1])
        B = Z @ self._double
        log_dets, X, covariance = patterns.condition(self._double, B, weights=weights)
        filled = Z - X
        # The observed entries' precision is the Schur complement of K_MM in K.
        log_det = 2 * np.log(self._root.diagonal()).sum() - self.n_features * np.log(2 * np.pi)
        log_det -= patterns.by_row(log_dets - patterns.sizes * np.log(2 * np.pi))
        return Expectation(filled, covariance, (log_det - np.einsum("ij,ij->i", filled, B)) / 2)

    def variances(self, missing: Mask) -> Array:
        patterns = Patterns(missing)
        diagonals = np.zeros(patterns.masks.shape)
        self._condition(patterns, None, diagonals)
        return patterns.by_row(diagonals)

    def solve(self, missing: Mask, B: Array) -> Array:
        B = np.ascontiguousarray(B)
        patterns = Patterns(missing & ((B != 0) & missing).any(axis=1, keepdims=True))
        return self._condition(patterns, B, None)

    def _condition(self, patterns: Patterns, B: Array | None, diagonals: Array | None) -> Array:
        try:
            return patterns.condition(self.precision, B, diagonals=diagonals)[1]
        except np.linalg.LinAlgError:  # which float32 alone may have caused
            return patterns.condition(self._double, B, diagonals=diagonals)[1]

    def root_times(self, Z: Array) -> Array:
        return Z @ self._root.T

    def precision_times(self, Z: np.ndarray) -> np.ndarray:
        return Z @ (self._double if Z.dtype == np.float64 else self.precision)

    def scores(self, Z: Array, rows: np.ndarray, columns: np.ndarray) -> Array:
        if len(rows) > 4 * len(Z):
            return super().scores(Z, rows, columns)
        return np.einsum("ij,ij->i", Z[rows], self._double[columns])

    def precision_matrix(self) -> Array:
        return self._double

    def precision_diagonal(self) -> Array:
        return self.precision.diagonal().astype(np.float64)

    def validate(self) -> None:
        require_array(self.precision, (self.n_features,) * 2, "precision")
        cholesky(self._double)
