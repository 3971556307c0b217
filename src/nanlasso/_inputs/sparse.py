"""A scipy sparse matrix of any format becomes compressed columns. An absent entry is zero."""

import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from .._util.types import Array

if TYPE_CHECKING:
    from scipy.sparse import csc_array

#: The kernels count rows in 32 bits.
MAX_DIMENSION = 2**31 - 1


def is_sparse(X: object) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(X))


def read_sparse(X: Any, name: str = "X") -> "csc_array":
    """X with float64 values, and in each column rows that rise and do not repeat.

    The result may share the caller's memory: never write to it. No value is checked.
    """
    from scipy.sparse import csc_array

    if X.ndim != 2 or 0 in X.shape or max(X.shape) > MAX_DIMENSION:
        raise ValueError(
            f"{name} must be a 2-D table with from 1 to {MAX_DIMENSION:,} rows and columns, but "
            f"it has shape {X.shape}."
        )
    if X.dtype.kind not in "biuf":
        raise TypeError(f"{name} holds {X.dtype}. Convert it to real numbers.")
    if X.format in ("csc", "csr"):
        # scipy trusts indices that were changed in place, and its check rewrites its own object.
        X = type(X)((X.data, X.indices, X.indptr), shape=X.shape)
        try:
            X.check_format(full_check=True)
        except ValueError as error:
            raise ValueError(f"{name} is a damaged sparse matrix: {error}.") from None
    columns = csc_array(X)
    if not columns.has_canonical_format:
        columns = columns.copy()
        columns.sum_duplicates()
    columns.data = np.require(columns.data, np.float64, ["C", "A"])
    return columns


def refuse_nonfinite_entries(X: "csc_array", name: str = "X", *, allow_nan: bool = False) -> None:
    """Raise the ValueError that names the first stored infinity or NaN, if any."""
    wrong = np.isinf(X.data) if allow_nan else ~np.isfinite(X.data)
    if not wrong.any():
        return
    entry = wrong.argmax()
    place = f"row {X.indices[entry]}, column {np.searchsorted(X.indptr, entry, 'right') - 1}"
    if np.isinf(X.data[entry]):
        raise ValueError(f"{name} holds infinity in {place}. Replace it with a number.")
    raise ValueError(
        f"{name} holds NaN in {place}. The solvers take complete data: "
        "use nanlasso.fit for data with gaps."
    )


def stored_spreads(X: "csc_array", weights: Array | None, centre: bool) -> Array:
    """How far each column moves in the rows with weight, found without squares."""
    X = X if weights is None else X[np.flatnonzero(weights)]
    high, low = (np.ravel(end.toarray()) for end in (X.max(axis=0), X.min(axis=0)))
    return np.asarray(high - low if centre else np.maximum(high, -low))
