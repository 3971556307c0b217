"""Tables, responses and weights become validated buffers, and completed tables go back."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._util.threads import parallel_map, row_blocks
from .._util.types import Array
from . import encoding
from .arrays import (
    DOUBLE,
    SINGLE,
    as_array,
    check_rows,
    first_invalid_size,
    has_labels,
    is_categorical,
    is_ready,
    pandas_index,
    read_column,
    read_vector,
)
from .cells import observed_levels
from .magnitudes import check_magnitude
from .schema import Schema, quote

#: BLAS counts rows and columns in 32 bits.
MAX_DIMENSION = 2**31 - 1


def refuse_infinity(values: np.ndarray, schema: Schema) -> None:
    stored = values if values.flags.c_contiguous else values.T
    if any(parallel_map(lambda rows: np.isinf(stored[rows]).any(), row_blocks(*stored.shape))):
        row, column = _first(np.isinf(values))
        raise ValueError(
            f"X holds infinity in row {row}, {schema.place_of(column)}. "
            "Replace it with a number, or with NaN if the value is unknown."
        )


def write_table(values: Array, schema: Schema, like: Any) -> Any:
    """The completed `values`, in the kind and shape of the table `like` that they came from.

    A gap in a categorical column gets its likeliest level. For values that are not the table's own,
    such as standard deviations, use `write_features`.
    """
    if (frame := encoding.as_frame(like, "X")) is not None:
        return encoding.write_frame(values, schema, frame)
    if _row_labels(like, schema) is None and not schema.categories:
        out = values.reshape(np.shape(like))
    else:
        given = as_array(like, "X")
        table = as_rows(out := given.astype(object), schema)
        positions = _row_positions(like, table.shape, schema)
        table[:, positions] = encoding.write_objects(values, schema, table[:, positions])
        if not schema.categories and (out.size == values.size or given.dtype.kind in "biuf"):
            out = out.astype(np.float64)
    index = pandas_index(like)
    return out if index is None else type(like)(out, index=index, name=like.name)


def write_features(values: Array, schema: Schema, like: Any) -> Any:
    """One number for each row and feature, in the kind of table that `like` is."""
    names = list(schema.feature_names)
    if (frame := encoding.as_frame(like, "X")) is not None:
        return frame.like(values, names if schema.names else frame.names)
    if pandas_index(like) is not None and len(values) == 1:
        return type(like)(values[0], index=names if schema.names else like.index, name=like.name)
    return values.ravel() if np.ndim(like) == 1 else values


def read_complete(X: Any, name: str = "X") -> NDArray[np.floating]:
    """X for the solvers: aligned, native float32 or float64, 2-D, C or Fortran, and not empty.

    Nothing is copied that need not be, and no value is read: the solver's first pass finds any
    NaN or infinity, and `refuse_nonfinite` then names it.
    """
    return X if is_matrix(X) else read_matrix(X, None, name)[0]


def is_matrix(X: object) -> bool:
    """Whether X is a plain array that the kernels can read as it is."""
    return type(X) is np.ndarray and X.ndim == 2 and 0 < X.size <= MAX_DIMENSION and is_ready(X)


def refuse_nonfinite(X: Any, name: str = "X") -> None:
    """Raise the ValueError that names the first NaN or infinity in a solver's X or y, if any."""
    values: np.ndarray
    if name == "y":
        values, schema = read_vector(X, name)[:, None], None
    else:
        values, schema = read_matrix(X, None, name)
    for rows in row_blocks(*values.shape):
        if not (finite := np.isfinite(values[rows])).all():
            row, column = _first(~finite)
            row += rows.start
            place = f"row {row}" + (f", {schema.place_of(column)}" if schema else "")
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
    plain = type(y) is np.ndarray and y.dtype is DOUBLE and y.shape == (n_rows,)
    if not (plain and is_ready(y)):
        if is_categorical(y):
            _refuse_labels(read_column(y, "y").tolist())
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


def _refuse_labels(cells: list[Any]) -> None:
    levels = observed_levels(cells, "y")
    if not set(levels) <= {0, 1}:
        raise ValueError(
            f"y is categorical, with the {len(levels)} labels {quote(levels)}. If they are "
            'amounts, give it a numeric type. Two classes take family="binomial".'
        )


def read_weights(sample_weight: Any, X: Any, n_rows: int) -> Array | None:
    """Finite, non-negative row weights that are not all zero, or None."""
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = read_vector(sample_weight, "sample_weight")
    check_rows(sample_weight, len(weights), X, n_rows, "sample_weight")
    if (row := first_invalid_size(weights)) is not None:
        raise ValueError(
            f"sample_weight is {weights[row]} in row {row}. Weights must be finite and not "
            "negative; 0 leaves a row out."
        )
    if not weights.any():
        raise ValueError(
            "sample_weight is zero in every row. At least one weight must be positive."
        )
    return weights


def read_matrix(
    X: Any, schema: Schema | None, name: str, remarks: encoding.Remarks | None = None
) -> tuple[NDArray[np.floating], Schema]:
    """X as a 2-D float32 or float64 array, which may be the caller's own memory, and its schema."""
    remarks = remarks or encoding.Remarks()
    if (frame := encoding.as_frame(X, name)) is not None:
        check_shape((frame.n_rows, len(frame.names)), name)
        values, schema = encoding.read_frame(frame, schema, name, remarks)
    else:
        values = as_rows(as_array(X, name), schema)
        check_shape(values.shape, name)
        schema = schema or Schema(values.shape[1])
        values = values[:, _row_positions(X, values.shape, schema)]
        if schema.categories or values.dtype.kind not in "biuf":
            values = encoding.read_objects(values, schema, name, remarks)
    if not is_ready(values):
        single = values.dtype.kind == "f" and values.itemsize == 4
        values = np.array(values, SINGLE if single else DOUBLE, order="K")
    return values, schema


def as_rows(array: Any, schema: Schema | None) -> Any:
    """To a fitted model, a vector is one row, unless the model has only one column."""
    if array.ndim != 1 or schema is None:
        return array
    return array.reshape((-1, 1) if schema.n_columns == 1 else (1, -1))


def _row_positions(X: Any, shape: tuple[int, ...], schema: Schema) -> slice | list[int]:
    """Where the schema's columns are in an array."""
    if (labels := _row_labels(X, schema)) is not None:
        return encoding.match_columns(labels, shape[0], schema, "X")
    encoding.check_width(shape, schema, "X")
    return slice(None)


def _row_labels(X: Any, schema: Schema) -> list[str] | None:
    """The names on a row's values, if they are to be matched: a Series's, or a named tuple's."""
    if not schema.names or schema.n_columns == 1:
        return None
    index, row = pandas_index(X), X[0] if isinstance(X, list) else X
    labels = list(map(str, getattr(row, "_fields", ()) if index is None else index.tolist()))
    return labels if has_labels(X) or set(labels) >= set(schema.names) else None


def check_shape(shape: tuple[int, ...], name: str) -> None:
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


def _first(flags: NDArray[np.bool_]) -> tuple[int, int]:
    return divmod(int(flags.argmax()), flags.shape[1])
