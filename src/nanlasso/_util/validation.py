"""Checks for the `validate` methods, which run on what a saved fit was rebuilt from."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def require(holds: object, part: str) -> None:
    if not holds:
        raise ValueError(f"bad {part}.")


def require_array(
    array: np.ndarray, shape: tuple[int | None, ...], part: str, *, finite: bool = True
) -> None:
    """A float32 or float64 array with no NaN, of this shape, where None is any length."""
    require(array.dtype.char in "df" and array.ndim == len(shape), part)
    require(
        all(wanted in (None, got) for wanted, got in zip(shape, array.shape, strict=True)), part
    )
    require(np.all(np.isfinite(array) if finite else ~np.isnan(array)), part)


def require_symmetric(matrix: "csr_array", size: int, part: str) -> None:
    """A finite symmetric matrix, with no repeated entries."""
    require(matrix.shape == (size, size) and matrix.sorted_indices().has_canonical_format, part)
    require(np.isfinite(matrix.data).all() and not (matrix - matrix.T).count_nonzero(), part)
