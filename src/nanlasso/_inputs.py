"""Arrays and frames become validated buffers, in one place."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _tables
from ._cells import to_numbers
from ._schema import Schema
from ._threads import row_blocks

Array = NDArray[np.float64]

#: BLAS counts rows and columns in 32 bits.
MAX_DIMENSION = 2**31 - 1
MAX_MAGNITUDE = 1e140

_DOUBLE, _SINGLE = np.dtype(np.float64), np.dtype(np.float32)


def read_table(X: Any, schema: Schema | None = None) -> tuple[NDArray[np.floating], Schema]:
    """X as a 2-D float32 or float64 array with NaN for gaps and no infinity.

    The result may be the caller's own memory, in C or Fortran order: never write to it.
    With the schema of an earlier table, X is matched to that table, and may be a single row.
    """
    values, schema = _read_matrix(X, schema, "X")
    stored = values if values.flags.c_contiguous else values.T
    if any(np.isinf(stored[rows]).any() for rows in row_blocks(*stored.shape)):
        row, column = _first(np.isinf(values))
        raise ValueError(
            f"X holds infinity in row {row}, {_column_label(schema, column)}. "
            "Replace it with a number, or with NaN if the value is unknown."
        )
    return values, schema


def write_table(values: Array, schema: Schema, like: Any) -> Any:
    """The completed `values`, in the kind and shape of the table `like` that they came from.

    A gap in a categorical column gets its likeliest level. For values that are not the table's own,
    such as standard deviations, use `write_features`.
    """
    if (frame := _tables.as_frame(like, "X")) is not None:
        return _tables.write_frame(values, schema, frame)
    index = _pandas_index(like)
    if index is None and not schema.categories:
        return values.reshape(np.shape(like))
    out = as_array(like, "X").astype(object if schema.categories else np.float64)
    table = _as_rows(out, schema)
    positions = _row_positions(like, table.shape[1], schema)
    table[:, positions] = _tables.write_objects(values, schema, table[:, positions])
    return out if index is None else type(like)(out, index=index, name=like.name)


def write_features(values: Array, schema: Schema, like: Any) -> Any:
    """One number for each row and feature, in the kind of table that `like` is."""
    names = list(schema.feature_names)
    if (frame := _tables.as_frame(like, "X")) is not None:
        return frame.like(values, names if schema.names else frame.names)
    if _pandas_index(like) is not None and len(values) == 1:
        return type(like)(values[0], index=names if schema.names else like.index, name=like.name)
    return values.ravel() if np.ndim(like) == 1 else values


def read_complete(X: Any, name: str = "X") -> NDArray[np.floating]:
    """X for the solvers: aligned, native float32 or float64, 2-D, C or Fortran, and not empty.

    Nothing is copied that need not be, and no value is read: the solver's first pass finds any
    NaN or infinity, and `refuse_nonfinite` then names it.
    """
    if type(X) is np.ndarray and X.ndim == 2 and 0 < X.size <= MAX_DIMENSION and _is_ready(X):
        return X
    return _read_matrix(X, None, name)[0]


def refuse_nonfinite(X: Any, name: str = "X") -> None:
    """Raise the ValueError that names the first NaN or infinity in a solver's X or y, if any."""
    values: np.ndarray
    if name == "y":
        values, schema = read_vector(X, name)[:, None], None
    else:
        values, schema = _read_matrix(X, None, name)
    for rows in row_blocks(*values.shape):
        if not (finite := np.isfinite(values[rows])).all():
            row, column = _first(~finite)
            row += rows.start
            place = f"row {row}" + (f", {_column_label(schema, column)}" if schema else "")
            if np.isinf(values[row, column]):
                raise ValueError(f"{name} holds infinity in {place}. Replace it with a number.")
            raise ValueError(
                f"{name} holds NaN or a missing value in {place}. The solvers take complete data: "
                "use nanlasso.fit for data with gaps."
            )


def read_response(y: Any, X: Any, n_rows: int, *, allow_missing: bool = False) -> Array:
    """y as a contiguous float64 vector with one value for each row of the caller's X.

    With `allow_missing`, it has no infinity and at least one value. Without, no value is read.
    """
    plain = type(y) is np.ndarray and y.dtype is _DOUBLE and y.shape == (n_rows,)
    if not (plain and _is_ready(y)):
        values = read_vector(y, "y")
        check_rows(y, len(values), X, n_rows, "y")
        y = values
    if allow_missing:
        if np.isinf(y).any():
            raise ValueError(
                f"y holds infinity in row {np.isinf(y).argmax()}. "
                "Replace it with a number, or with NaN if the value is unknown."
            )
        if np.isnan(y).all():
            raise ValueError(f"y is missing in all {n_rows} rows, so there is nothing to fit.")
        check_magnitude(np.nanmax(np.abs(y)), "y")
    return y


def check_magnitude(size: float, name: str) -> None:
    if size and not 1 / MAX_MAGNITUDE < size < MAX_MAGNITUDE:
        raise ValueError(
            f"{name} has values of size {size:.1g}, whose squares leave double precision. "
            "Rescale it."
        )


def read_weights(sample_weight: Any, X: Any, n_rows: int) -> Array | None:
    """Finite, non-negative row weights that are not all zero, or None."""
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = read_vector(sample_weight, "sample_weight")
    check_rows(sample_weight, len(weights), X, n_rows, "sample_weight")
    if (row := _first_invalid_size(weights)) is not None:
        raise ValueError(
            f"sample_weight is {weights[row]} in row {row}. Weights must be finite and not "
            "negative; 0 leaves a row out."
        )
    if not weights.any():
        raise ValueError(
            "sample_weight is zero in every row. At least one weight must be positive."
        )
    return weights


def read_penalty_factor(penalty_factor: Any, X: Any, n_features: int) -> Array | None:
    """One finite, non-negative factor for each feature, or None.

    Factors come by position or by name, for a column of X or for one of its indicators. Those not
    named are 1. X is the caller's table, or its schema.
    """
    if penalty_factor is None:
        return None
    named_table = X.names is not None if isinstance(X, Schema) else _tables.is_frame(X)
    by_name = isinstance(penalty_factor, Mapping) or (named_table and _has_labels(penalty_factor))
    factors = read_vector(
        [factor for _, factor in penalty_factor.items()] if by_name else penalty_factor,
        "penalty_factor",
    )
    if (entry := _first_invalid_size(factors)) is not None:
        place = repr(list(penalty_factor.keys())[entry]) if by_name else f"column {entry}"
        raise ValueError(
            f"penalty_factor is {factors[entry]} for {place}. Factors must be finite and not "
            "negative; to leave a column out, drop it."
        )
    if not by_name and len(factors) == n_features:
        return factors
    schema = Schema(n_features)
    if named_table:
        schema = X if isinstance(X, Schema) else _read_matrix(X, None, "X")[1]
    if by_name:
        return _factors_by_name(dict(zip(penalty_factor.keys(), factors, strict=True)), schema)
    widths = [span.stop - span.start for _, span in schema.spans]
    if len(factors) != len(widths):
        raise ValueError(
            f"penalty_factor has {len(factors)} values, but X has {len(widths)} columns."
        )
    return np.repeat(factors, widths)


def _factors_by_name(given: dict[Any, float], schema: Schema) -> Array:
    places = {name: slice(j, j + 1) for j, name in enumerate(schema.feature_names)}
    if schema.names is None:
        places |= {str(j): slice(j, j + 1) for j in range(schema.n_features)}
    places |= {column.name: span for column, span in schema.spans}
    if unknown := [name for name in given if str(name) not in places]:
        raise ValueError(f"penalty_factor names columns that X lacks: {_tables.quote(unknown)}.")
    factors = np.ones(schema.n_features)
    # Whole columns first, so that a factor for one indicator overrides its column's.
    for name in sorted(given, key=lambda name: places[str(name)].start - places[str(name)].stop):
        factors[places[str(name)]] = given[name]
    return factors


def check_rows(vector: Any, length: int, X: Any, n_rows: int, name: str) -> None:
    """Refuse a vector that does not pair with the rows of X."""
    if length != n_rows:
        raise ValueError(f"{name} has {length} values, but X has {n_rows} rows.")
    ours, theirs = _pandas_index(vector), _pandas_index(X)
    if ours is not None and theirs is not None and not ours.equals(theirs):
        raise ValueError(
            f"X and {name} have different pandas indexes. Pair them by label with "
            f"{name}.loc[X.index], or by position with {name}.to_numpy()."
        )


def read_column(vector: Any, name: str) -> np.ndarray:
    """A vector, a Series or a one-column table as a 1-D array of any type."""
    array = as_array(vector, name)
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
    return np.require(array, _DOUBLE, ["C", "A"])


def _read_matrix(X: Any, schema: Schema | None, name: str) -> tuple[NDArray[np.floating], Schema]:
    if (frame := _tables.as_frame(X, name)) is not None:
        _check_shape((frame.n_rows, len(frame.names)), name)
        values, schema = _tables.read_frame(frame, schema, name)
    else:
        values = _as_rows(as_array(X, name), schema)
        _check_shape(values.shape, name)
        schema = schema or Schema(values.shape[1])
        values = values[:, _row_positions(X, values.shape[1], schema)]
        if schema.categories or values.dtype.kind not in "biuf":
            values = _tables.read_objects(values, schema, name)
    if not _is_ready(values):
        single = values.dtype.kind == "f" and values.itemsize == 4
        values = np.array(values, _SINGLE if single else _DOUBLE, order="K")
    return values, schema


def _is_ready(array: np.ndarray) -> bool:
    flags = array.flags
    return flags.forc and flags.aligned and array.dtype in (_DOUBLE, _SINGLE)


def as_array(data: Any, name: str) -> np.ndarray:
    """Any array-like as an ndarray of real numbers, text or objects, with NaN under a mask."""
    sparse, masked = sys.modules.get("scipy.sparse"), sys.modules.get("numpy.ma")
    if sparse and sparse.issparse(data):
        raise TypeError(
            f"{name} is a sparse matrix, where an absent entry could mean zero or missing. "
            f"Pass {name}.toarray(), with NaN for the gaps."
        )
    listed = isinstance(data, list | tuple)
    if listed and masked and any(isinstance(row, masked.MaskedArray) for row in data):
        data = masked.stack(data)
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{name} must have rows of equal length: {error}") from None
    if array.dtype.kind in "US":
        # numpy makes text of every cell of a list that holds any.
        array = np.array(data, dtype=object) if listed else array.astype(str)
    elif array.dtype.kind not in "biufOT":
        found = {"c": "complex numbers", "V": "records"}.get(array.dtype.kind, "dates or times")
        raise TypeError(f"{name} holds {found}. Convert them to columns of real numbers.")
    if masked and isinstance(data, masked.MaskedArray) and masked.is_masked(data):
        return np.where(data.mask, np.nan if array.dtype.kind in "biuf" else None, array)  # type: ignore[arg-type]
    return array


def _as_rows(array: np.ndarray, schema: Schema | None) -> np.ndarray:
    """To a fitted model, a vector is one row, unless the model has only one column."""
    if array.ndim != 1 or schema is None:
        return array
    return array[:, None] if schema.n_columns == 1 else array[None]


def _row_positions(X: Any, width: int, schema: Schema) -> slice | list[int]:
    """Where the schema's columns are in an array. A pandas Series that is a row has names."""
    if schema.names and schema.n_columns > 1 and (index := _pandas_index(X)) is not None:
        names = list(map(str, index.tolist()))
        if _has_labels(X) or set(names) >= set(schema.names):
            return _tables.match_columns(names, schema, "X")
    _tables.check_width(width, schema, "X")
    return slice(None)


def _check_shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2:
        advice = f" For a single column, pass {name}.reshape(-1, 1) or a frame." * (len(shape) == 1)
        raise ValueError(f"{name} must be a 2-D table, but it has shape {shape}.{advice}")
    if 0 in shape:
        raise ValueError(
            f"{name} has {shape[0]} rows and {shape[1]} columns; it needs one of each."
        )
    if max(shape) > MAX_DIMENSION:
        raise ValueError(
            f"{name} has shape {shape}, past the BLAS limit of {MAX_DIMENSION:,} rows or columns."
        )


def _pandas_index(data: Any) -> Any:
    return data.index if hasattr(type(data), "iloc") else None


def _has_labels(data: Any) -> bool:
    """Whether this is a pandas Series whose index is more than a count from zero."""
    index = _pandas_index(data)
    return index is not None and data.ndim == 1 and index.tolist() != list(range(len(index)))


def _first(flags: NDArray[np.bool_]) -> tuple[int, int]:
    return divmod(int(flags.argmax()), flags.shape[1])


def _first_invalid_size(sizes: Array) -> int | None:
    valid = (sizes >= 0) & (sizes < np.inf)
    return None if valid.all() else int(valid.argmin())


def _column_label(schema: Schema, feature: int) -> str:
    return f"column {schema.feature_names[feature]!r}" if schema.names else f"column {feature}"
