"""Checks on the arrays of a saved model, which may have been damaged."""

from typing import TYPE_CHECKING

import numpy as np

from ..._inputs.matrices import read_square
from ..._util.types import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def saved_array(
    arrays: dict[str, np.ndarray],
    name: str,
    shape: tuple[int | None, ...],
    *,
    finite: bool = True,
    single: bool = False,
) -> Array:
    """A saved array of this shape, where None is any length. ValueError otherwise.

    It must be float64, or with `single`, float32.
    """
    array = arrays.get(name)
    if (
        not isinstance(array, np.ndarray)
        or array.dtype.char not in ("df" if single else "d")
        or array.ndim != len(shape)
        or any(wanted not in (None, got) for wanted, got in zip(shape, array.shape, strict=True))
        or not np.all(np.isfinite(array) if finite else ~np.isnan(array))
    ):
        raise ValueError(f"The covariate model's array {name!r} is absent or damaged.")
    return np.array(array, dtype=array.dtype.char, order="C")


def saved_csr(arrays: dict[str, np.ndarray], size: int) -> "csr_array":
    """The symmetric matrix whose `indptr`, `indices` and `data` a model saved, or ValueError."""
    from scipy.sparse import csr_array

    parts = saved_array(arrays, "data", (None,)), arrays["indices"], arrays["indptr"]
    matrix = read_square(csr_array(parts, shape=(size, size)), "The saved matrix")
    if (matrix - matrix.T).count_nonzero():
        raise ValueError("The saved matrix is not symmetric.")
    return matrix
