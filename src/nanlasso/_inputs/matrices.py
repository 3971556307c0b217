"""Any square matrix, dense or sparse, becomes a checked array."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._util.types import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def read_square(matrix: Any, name: str, dense_share: float = 1.0) -> Any:
    """A finite square matrix, dense or sparse, as a new CSR array with no zeros or repeats.

    A dense one with more than `dense_share` of its entries nonzero stays a float64 array.
    """
    from scipy import sparse

    if not sparse.issparse(matrix):
        matrix = np.ma.filled(matrix, 0) if np.ma.isMaskedArray(matrix) else np.asarray(matrix)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.shape[0]:
        raise ValueError(f"{name} must be a square matrix, but its shape is {matrix.shape}.")
    if matrix.dtype.kind not in "biufO":
        raise TypeError(f"{name} must hold real numbers, not {matrix.dtype}.")
    try:
        if sparse.issparse(matrix) or np.count_nonzero(matrix) <= dense_share * matrix.size:
            result: Any = _to_csr(matrix)
        else:
            result = matrix.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} is not a valid matrix: {error}") from error
    if not np.isfinite(result if isinstance(result, np.ndarray) else result.data).all():
        raise ValueError(f"{name} holds NaN or infinity.")
    return result


def _to_csr(matrix: Any) -> "csr_array":
    from scipy.sparse import coo_array

    rows, columns, values = _entries(matrix)
    # This constructor checks every index.
    result = coo_array((values.astype(np.float64), (rows, columns)), shape=matrix.shape).tocsr()
    result.eliminate_zeros()
    return result


def _entries(matrix: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, columns and values. scipy's conversions trust a matrix's parts, so they are checked."""
    if isinstance(matrix, np.ndarray):
        rows, columns = np.nonzero(matrix != 0)
        return rows, columns, matrix[rows, columns]
    if hasattr(matrix, "indptr"):
        matrix = matrix.copy()
        matrix.check_format(full_check=True)
        if (np.diff(matrix.indptr) < 0).any():  # which that misses when the last pointer is 0
            raise ValueError("indptr must not decrease")
    elif matrix.format == "dia":
        matrix = type(matrix)((matrix.data, matrix.offsets), shape=matrix.shape)
    elif matrix.format == "lil":
        lengths = [len(row) for row in matrix.rows]
        if len(lengths) != matrix.shape[0] or lengths != [len(row) for row in matrix.data]:
            raise ValueError("its rows and data differ in length")
    entries = matrix.tocoo()
    return entries.row, entries.col, entries.data


def csr_parts(matrix: "csr_array") -> tuple[np.ndarray, np.ndarray, Array]:
    """Row pointers, column indices and values, in the types that kernels take."""
    return (
        matrix.indptr.astype(np.intp, copy=False),
        matrix.indices.astype(np.intp, copy=False),
        matrix.data.astype(np.float64, copy=False),
    )
