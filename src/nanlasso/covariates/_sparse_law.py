"""A Gaussian law with a sparse precision matrix."""

from typing import TYPE_CHECKING, Self

import numpy as np

from .._inputs import Array
from .._kernels.impute import band
from .._kernels.impute import precision as kernel
from .._threads import checkpoint
from ._adjacency import csr_parts, saved_csr
from ._law import Law, Mask

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: A block has no more rows than this many entries of K can be read for.
BLOCK_WORK = 1 << 21


class SparseLaw(Law):
    """Each connected component of a row's gaps is solved on its own."""

    kind = "sparse"

    def __init__(self, precision: "csr_array") -> None:
        """`precision` must be symmetric and positive definite, with no repeated entries."""
        self._parts = csr_parts(precision)
        self._diagonal = precision.diagonal()
        self._band = _band_of(*self._parts)

    @classmethod
    def checked(cls, precision: "csr_array") -> Self:
        """The law of a symmetric matrix, or ValueError if that is not positive definite."""
        law = cls(precision)
        if not (law._diagonal > 0).all():
            _check(kernel.Status.NOT_POSITIVE_DEFINITE)
        # A factorisation meets a bad pivot. Iteration from a random start meets a direction of
        # negative curvature before it can converge.
        probe = np.random.default_rng(0).standard_normal(len(law._diagonal))
        law.contrast_variances(np.ones((1, len(probe)), dtype=bool), probe)
        return law

    @property
    def block_entries(self) -> int:
        return min(super().block_entries, BLOCK_WORK * len(self._diagonal) // len(self._parts[1]))

    def fill(self, Z: Array) -> None:
        if self._band is not None:
            band.fill(self._band, Z)
        elif len(Z):
            _check(kernel.fill(*self._parts, Z))

    def variances(self, missing: Mask) -> Array:
        out = np.zeros(missing.shape)
        for gaps, row in zip(missing, out, strict=True):
            checkpoint()
            _check(kernel.variances(*self._parts, gaps, row))
        return out

    def contrast_variances(self, missing: Mask, contrast: Array) -> Array:
        out = np.zeros(len(missing))
        _check(kernel.contrast_variances(*self._parts, missing, contrast, out))
        return out

    def precision_times(self, Z: Array) -> Array:
        out = np.empty(Z.shape)
        kernel.multiply_rows(*self._parts, Z, out)
        return out

    def precision_diagonal(self) -> Array:
        return self._diagonal

    def arrays(self) -> dict[str, np.ndarray]:
        return dict(zip(("indptr", "indices", "data"), self._parts, strict=True))

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], n_features: int) -> Self:
        return cls.checked(saved_csr(arrays, n_features))


def _band_of(indptr: np.ndarray, indices: np.ndarray, values: Array) -> Array | None:
    """The matrix in the form that `band.fill` takes, if it is a narrow band."""
    rows = np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))
    reach = np.abs(indices - rows).max(initial=0)
    if reach > max(band.WIDTHS):
        return None
    width = min(width for width in band.WIDTHS if width >= reach)
    diagonals = np.zeros((len(indptr) - 1, 2 * width + 2))
    diagonals[rows, indices - rows + width + 1] = values
    return diagonals


def _check(status: int) -> None:
    if status == kernel.Status.OUT_OF_MEMORY:
        raise MemoryError("There is not enough memory to solve for a row's gaps.")
    if status == kernel.Status.NOT_POSITIVE_DEFINITE:
        raise ValueError("The precision is not positive definite, or is too nearly singular.")
