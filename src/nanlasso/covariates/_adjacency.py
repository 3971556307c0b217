"""Any graph or sparse matrix becomes a checked CSR array, and the Markov blanket of a node."""

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from .._inputs import Array
from .._kernels.impute import blanket
from ._law import saved_array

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


def read_adjacency(adjacency: Any) -> "csr_array":
    """The undirected graph of a matrix's nonzero entries: symmetric, boolean, with no loops."""
    return graph_of(read_square(adjacency, "adjacency"))


def graph_of(matrix: "csr_array", nodes: np.ndarray | None = None, size: int = 0) -> "csr_array":
    """The graph of the stored entries. With `nodes`, it is placed on those of `size` nodes."""
    from scipy.sparse import csr_array

    entries = matrix.tocoo()
    ends = np.array([entries.row, entries.col])[:, entries.row != entries.col]
    ends = np.hstack([ends, ends[::-1]])
    rows, columns = ends if nodes is None else nodes[ends]
    shape = matrix.shape if nodes is None else (size, size)
    return csr_array((np.ones(len(rows), dtype=bool), (rows, columns)), shape=shape)


def csr_parts(matrix: "csr_array") -> tuple[np.ndarray, np.ndarray, Array]:
    """Row pointers, column indices and values, in the types that kernels take."""
    return (
        matrix.indptr.astype(np.intp, copy=False),
        matrix.indices.astype(np.intp, copy=False),
        matrix.data.astype(np.float64, copy=False),
    )


def saved_csr(arrays: dict[str, np.ndarray], size: int) -> "csr_array":
    """The symmetric matrix whose `indptr`, `indices` and `data` a model saved, or ValueError."""
    from scipy.sparse import csr_array

    parts = saved_array(arrays, "data", (None,)), arrays["indices"], arrays["indptr"]
    matrix = read_square(csr_array(parts, shape=(size, size)), "The saved matrix")
    if (matrix - matrix.T).count_nonzero():
        raise ValueError("The saved matrix is not symmetric.")
    return matrix


def markov_blanket(adjacency: Any, observed: Any, node: int) -> np.ndarray:
    """The observed nodes that determine a missing node's conditional mean, as sorted indices.

    They are the first observed nodes on the walks that start at `node`. `observed` is a boolean
    mask over the nodes. `node` itself is taken as missing, whatever the mask says.
    """
    indptr, indices, _ = csr_parts(read_adjacency(adjacency))
    p = len(indptr) - 1
    mask = np.asarray(observed)
    if mask.shape != (p,) or not np.isin(mask, (0, 1)).all():
        raise ValueError(f"observed must be a boolean mask with one entry for each of {p} nodes.")
    if not isinstance(node, Integral) or not 0 <= node < p:
        raise ValueError(f"node must be an integer from 0 to {p - 1}, not {node!r}.")
    if not len(indices):
        return indices
    mask = mask.astype(bool)
    found = np.empty(p, dtype=np.intp)
    found = found[1 : blanket.search(indptr, indices, mask, node, np.zeros(p, dtype=bool), found)]
    return np.sort(found[mask[found]])
