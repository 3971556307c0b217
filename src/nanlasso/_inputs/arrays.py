"""Any array-like becomes an ndarray, and a vector is paired with the rows of a table."""

import sys
from collections.abc import Mapping
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from .._util.types import Array
from .cells import to_numbers
from .sparse import is_sparse, read_sparse

if TYPE_CHECKING:
    from .series import Series

DOUBLE, SINGLE = np.dtype(np.float64), np.dtype(np.float32)
#: The most entries that a compact input may be expanded to: 4 GiB of them.
MAX_DENSE_ENTRIES = 1 << 29
TRANSPOSED = " Is X transposed? It needs a row for each observation."


def _typed_columns(data: Any) -> "list[Series]":
    """The columns of a pandas, polars or Arrow object, unless its type is one of numpy's."""
    library = "pandas" if hasattr(type(data), "iloc") else type(data).__module__.partition(".")[0]
    if library not in ("pandas", "polars", "pyarrow"):
        return []
    if not hasattr(data, "__array__") or isinstance(getattr(data, "dtype", None), np.dtype):
        return []
    from .frames import wrap
    from .series import Series

    if not hasattr(type(data), "columns"):
        return [Series(data)]
    frame = wrap(data, "The table")
    return [frame.series(j) for j in range(len(frame.names))]


def is_categorical(vector: Any) -> bool:
    """Whether a vector's type says that its values are labels, even if they are numbers."""
    return [column.kind for column in _typed_columns(vector)] == ["category"]


def declared_levels(vector: Any) -> list[Any]:
    """The levels of a categorical vector, if its type gives them an order."""
    columns = _typed_columns(vector)
    return columns[0].declared_levels() if len(columns) == 1 else []


def as_array(data: Any, name: str, *, times: bool = False) -> np.ndarray:
    """Real numbers, text or objects, and `times` if allowed, with NaN or None under a mask."""
    if hasattr(type(data), "__dask_graph__"):
        # numpy's own conversion would drop the masks of the chunks.
        data = data.compute()
    if is_sparse(data):
        return _dense(data, name)
    if isinstance(data, Mapping):
        raise TypeError(
            f"{name} is a dict. Make a data frame of its columns, or a pandas Series of one row."
        )
    masked = sys.modules.get("numpy.ma")
    if columns := [column.to_numpy() for column in _typed_columns(data)]:
        data = np.column_stack(columns) if hasattr(type(data), "columns") else columns[0]
    listed = isinstance(data, list | tuple)
    if listed and masked and any(isinstance(row, masked.MaskedArray) for row in data):
        data = masked.stack(data)
    try:
        subclass = np.asanyarray(data)
    except ValueError as error:
        raise ValueError(f"{name} must have rows of equal length: {error}") from None
    array = np.asarray(subclass)
    if array.dtype.kind in "US":
        # numpy makes text of every cell of a list that holds any.
        array = np.array(data, dtype=object) if listed else array.astype(str)
    elif times and array.dtype.kind in "mM":
        array = array.astype(object)
    elif array.dtype.kind not in "biufOT":
        found = {"c": "complex numbers", "V": "records"}.get(array.dtype.kind, "dates or times")
        raise TypeError(f"{name} holds {found}. Convert them to columns of real numbers.")
    if masked and masked.is_masked(subclass):
        gap: Any = np.nan if array.dtype.kind in "biuf" else None
        return np.where(masked.getmask(subclass), gap, array)
    return array


def _dense(matrix: Any, name: str) -> np.ndarray:
    """An absent entry is zero, and a stored NaN is missing."""
    if prod(matrix.shape) > MAX_DENSE_ENTRIES:
        raise ValueError(
            f"{name} is a sparse matrix of shape {matrix.shape}. This call needs it dense, which "
            f"would pass the limit of {MAX_DENSE_ENTRIES:,} entries. Pass fewer rows or columns."
        )
    rows = matrix.reshape(1, -1) if matrix.ndim == 1 else matrix
    return read_sparse(rows, name).toarray(order="C").reshape(matrix.shape)


def read_column(vector: Any, name: str, *, times: bool = False) -> np.ndarray:
    """A vector, a Series or a one-column table as a 1-D array of any type."""
    array = as_array(vector, name, times=times)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        found = f"has shape {array.shape}" if array.ndim else f"is {vector!r}"
        raise ValueError(f"{name} must be one column of values, but it {found}.")
    return array


def read_vector(vector: Any, name: str) -> Array:
    array = read_column(vector, name)
    if array.dtype.kind not in "biuf":
        return to_numbers(array.tolist(), name)
    return np.require(array, DOUBLE, ["C", "A"])


def read_per_column(vector: Any, name: str, length: int) -> Array:
    """A finite value for each of `length` columns."""
    values = read_vector(vector, name)
    if len(values) != length:
        raise ValueError(f"{name} has {len(values)} values, but there are {length} columns.")
    if not np.isfinite(values).all():
        raise ValueError(f"{name} holds NaN or infinity at {np.isfinite(values).argmin()}.")
    return values


def check_rows(vector: Any, length: int, X: Any, n_rows: int, name: str) -> None:
    """Refuse a vector that does not pair with the rows of X."""
    if length != n_rows:
        width = len(X[0]) if isinstance(X, list | tuple) and np.ndim(X[0]) else None
        transposed = length in (width, *getattr(X, "shape", ())[1:])
        raise ValueError(
            f"{name} has {length} values, but X has {n_rows} rows." + TRANSPOSED * transposed
        )
    ours, theirs = pandas_index(vector), pandas_index(X)
    if ours is not None and theirs is not None and not ours.equals(theirs):
        raise ValueError(
            f"X and {name} have different pandas indexes. Pair them by label with "
            f"{name}.loc[X.index], or by position with {name}.to_numpy()."
            + TRANSPOSED
            * ours.equals(getattr(X, "columns", None))
        )


def is_ready(array: np.ndarray) -> bool:
    flags = array.flags
    return flags.forc and flags.aligned and array.dtype in (DOUBLE, SINGLE)


def pandas_index(data: Any) -> Any:
    return data.index if hasattr(type(data), "iloc") else None


def has_labels(data: Any) -> bool:
    """Whether this is a pandas Series whose index is more than a count from zero."""
    index = pandas_index(data)
    return index is not None and data.ndim == 1 and index.tolist() != list(range(len(index)))


def first_invalid_size(sizes: Array) -> int | None:
    valid = (sizes >= 0) & (sizes < np.inf)
    return None if valid.all() else int(valid.argmin())
