"""A Gaussian law with a sparse precision matrix."""

from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from ..._inputs.matrices import csr_parts
from ..._kernels.gaussian import precision as kernel
from ..._kernels.gaussian.variance import variances
from ..._util.threads import BLOCK_ENTRIES, checkpoint, row_blocks, stop_byte
from ..._util.types import Array, Mask
from ..._util.validation import require, require_symmetric
from .base import Law
from .lanes import LANES, Fill, by_envelope, by_relaxation, inverse_diagonal

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: One call of the search reads about this many entries of K at most, as Ctrl-C must wait for it.
CALL_WORK = 1 << 21


class SparseLaw(Law):
    """Rows are solved side by side if K allows, and else one connected component at a time."""

    def __init__(self, precision: "csr_array", tolerance: float = 0.0) -> None:
        """`precision` must be symmetric and positive definite, with no repeated entries.

        `fill` may leave a relative residual of `tolerance`, which an estimated law can afford.
        """
        self.precision = precision if precision.has_sorted_indices else precision.sorted_indices()
        self.tolerance, self.n_features = tolerance, precision.shape[0]
        self._parts = csr_parts(self.precision)
        self._diagonal = precision.diagonal()

    @classmethod
    def checked(cls, precision: "csr_array", tolerance: float = 0.0) -> Self:
        """The law of a symmetric matrix, or ValueError if that is not positive definite."""
        law = cls(precision, tolerance)
        law._check_definite()
        return law

    def _check_definite(self) -> None:
        if not (self._diagonal > 0).all():
            raise ValueError("The precision is not positive definite.")
        # A factorisation meets a bad pivot. Iteration from a random start meets a direction of
        # negative curvature before it can converge.
        probe = np.random.default_rng(0).standard_normal(self.n_features)
        self.contrast_variances(np.ones((1, len(probe)), dtype=bool), probe)

    @cached_property
    def _exact_lanes(self) -> Fill | None:
        return by_envelope(self.precision)

    @cached_property
    def _rough_lanes(self) -> Fill | None:
        return by_relaxation(self.precision, self.tolerance) if self.tolerance else None

    @property
    def block_entries(self) -> int:
        p = len(self._diagonal)
        if self._exact_lanes or self._rough_lanes:
            return LANES * p * max(1, min(BLOCK_ENTRIES // p, self._call_rows) // LANES)
        return min(BLOCK_ENTRIES, self._call_rows * p)

    @property
    def _call_rows(self) -> int:
        return max(1, CALL_WORK // self.precision.nnz)

    def fill(self, Z: Array) -> None:
        if self._exact_lanes:
            self._exact_lanes(Z)
            return
        if self._rough_lanes:
            self._rough_lanes(Z)
            if not np.isnan(Z).any():
                return
        for rows in row_blocks(len(Z), 1, self._call_rows):
            checkpoint()
            kernel.fill(*self._parts, Z[rows])

    def variances(self, missing: Mask) -> Array:
        out = variances(*self._parts, missing, True, stop_byte())
        for i in np.flatnonzero(np.isnan(out).any(axis=1)):
            wide = np.isnan(out[i])
            found = inverse_diagonal(self.precision[wide][:, wide].sorted_indices())
            if found is None:
                found = variances(*self._parts, wide[None], False, stop_byte())[0, wide]
            out[i, wide] = found
        return out

    def solve(self, missing: Mask, B: Array) -> Array:
        missing, B, out = np.ascontiguousarray(missing), np.ascontiguousarray(B), np.zeros(B.shape)
        for rows in row_blocks(len(missing), 1, self._call_rows):
            checkpoint()
            kernel.solve_rows(*self._parts, missing[rows], B[rows], out[rows])
        return out

    def solve_roughly(self, missing: Mask, B: np.ndarray) -> np.ndarray:
        return self.solve(missing, B.astype(np.float64, copy=False))

    def root_times(self, Z: Array) -> Array:
        return (self._root @ Z.T).T

    @cached_property
    def _root(self) -> "csr_array":
        """R', for R'R = K. Without pivoting, SuperLU's factors of a symmetric matrix are L D L'."""
        from scipy.sparse import csr_array
        from scipy.sparse.linalg import splu

        indptr, indices, values = self._parts
        narrow = csr_array((values, indices.astype(np.intc), indptr.astype(np.intc)))
        factors = splu(narrow.T, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        return csr_array(csr_array(factors.L) * np.sqrt(factors.U.diagonal()))[factors.perm_c]

    def precision_times(self, Z: Array) -> Array:
        return (self.precision @ Z.T).T

    def scores(self, Z: Array, rows: np.ndarray, columns: np.ndarray) -> Array:
        out = np.empty(len(rows))
        kernel.multiply_entries(*self._parts, Z, rows, columns, out)
        return out

    def precision_diagonal(self) -> Array:
        return self._diagonal

    def validate(self) -> None:
        require_symmetric(self.precision, self.n_features, "precision")
        require(0 <= self.tolerance < 1, "tolerance")
        self._check_definite()

    def arrays(self) -> dict[str, np.ndarray]:
        return dict(zip(("indptr", "indices", "data"), self._parts, strict=True))
