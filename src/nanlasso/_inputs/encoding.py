"""Tables whose columns have names or differ in type become one matrix, and back."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from .._util.types import Array, Mask
from .arrays import MAX_DENSE_ENTRIES, TRANSPOSED
from .cells import (
    fill_levels,
    infer_levels,
    is_missing,
    observed_levels,
    to_codes,
    to_measurements,
    write_indicators,
)
from .schema import Column, Schema, quote

if TYPE_CHECKING:
    from .frames import Frame


def is_frame(X: Any) -> bool:
    return hasattr(type(X), "columns")


def as_frame(X: Any, name: str) -> "Frame | None":
    if not is_frame(X):
        return None
    from .frames import wrap

    return wrap(X, name)


@dataclass
class Remarks:
    """What reading finds that a matrix of numbers cannot hold."""

    #: By feature, two rows of the bounds that cells such as "<0.5" state.
    bounds: dict[int, Array] = field(default_factory=dict)
    #: By column, how often each level occurs that the schema lacks.
    unseen: dict[str, Counter[str]] = field(default_factory=dict)


def check_width(shape: tuple[int, ...], schema: Schema, name: str) -> None:
    if shape[1] != schema.n_columns:
        raise ValueError(
            f"{name} has {shape[1]} columns, but the model was fitted on {schema.n_columns}."
            + TRANSPOSED * (shape[0] == schema.n_columns)
        )


def match_columns(names: list[str], n_rows: int, schema: Schema, name: str) -> list[int]:
    """Where each of the schema's columns is among the `names` of a table's."""
    if schema.names is None or tuple(names) == schema.names:
        check_width((n_rows, len(names)), schema, name)
        return list(range(len(names)))
    position = {column: j for j, column in enumerate(names)}
    absent = [column for column in schema.names if column not in position]
    if absent:
        raise ValueError(
            f"{name} lacks columns that the model was fitted on: {quote(absent)}. "
            "Add them, as NaN if their values are unknown."
            + TRANSPOSED
            * (n_rows == len(absent) == schema.n_columns)
        )
    return [position[column] for column in schema.names]


def infer_schema(frame: "Frame", kinds: Sequence[str], name: str) -> Schema:
    """Decide what each column is. One error names all the columns that cannot be read."""
    categories, faults = [], []
    for position, (column, kind) in enumerate(zip(frame.names, kinds, strict=True)):
        try:
            if kind != "number" and (category := _category(frame, position, kind, name)):
                categories.append(category)
        except (TypeError, ValueError) as fault:
            faults.append((column, fault))
    if faults:
        lines = [str(fault) for _, fault in faults[:3]]
        if len(faults) > 3:
            lines.append(f"Other unreadable columns: {quote([name for name, _ in faults[3:]])}.")
        lines[-1] += " To use a column's values as levels instead, give it a categorical type."
        only_types = all(isinstance(fault, TypeError) for _, fault in faults)
        raise (TypeError if only_types else ValueError)("\n".join(lines))
    return Schema.of(frame.names, categories)


def _category(frame: "Frame", position: int, kind: str, name: str) -> Column | None:
    """The column with its levels, or None if it holds numbers after all."""
    column = frame.names[position]
    where = f"Column {column!r} of {name}"
    if kind == "time":
        raise TypeError(
            f"{where} holds dates or times. Make numbers of it, such as days since a start, "
            "or drop it."
        )
    cells = frame.cells(position)
    if kind == "category":
        series = frame.series(position)
        levels = observed_levels(cells, where, series.declared_levels())
        return Column(column, levels, series.ordered)
    if kind == "text" and all(map(is_missing, cells)):
        return Column(column, ())
    words = infer_levels(cells, where)
    return None if words is None else Column(column, words)


def read_frame(
    frame: "Frame", schema: Schema | None, name: str, remarks: Remarks
) -> tuple[np.ndarray, Schema]:
    kinds = frame.kinds()
    schema = schema or infer_schema(frame, kinds, name)
    positions = match_columns(frame.names, frame.n_rows, schema, name)
    if not schema.categories and set(map(kinds.__getitem__, positions)) == {"number"}:
        return frame.numbers(positions), schema

    out = _allocate(frame.n_rows, schema, name)
    plain = {}
    for (column, span), position in zip(schema.spans, positions, strict=True):
        if column.levels is None and kinds[position] == "number":
            plain[position] = span.start
        else:
            _encode(frame.cells(position), column, span, out, name, remarks)
    if plain:
        out[:, list(plain.values())] = frame.numbers(list(plain))
    return out, schema


def read_objects(table: np.ndarray, schema: Schema, name: str, remarks: Remarks) -> Array:
    """A 2-D array of any cells, whose columns are the schema's in order."""
    out = _allocate(len(table), schema, name)
    for (column, span), cells in zip(schema.spans, table.T, strict=True):
        _encode(cells.tolist(), column, span, out, name, remarks)
    return out


def _allocate(n_rows: int, schema: Schema, name: str) -> Array:
    if n_rows * (schema.n_features - schema.n_columns) > MAX_DENSE_ENTRIES:
        widest = max(schema.categories, key=lambda column: len(column.codes))
        raise ValueError(
            f"The indicators of {name} would pass the limit of {MAX_DENSE_ENTRIES:,} entries: "
            f"column {widest.name!r} has {len(widest.codes):,} levels in {n_rows:,} rows. "
            "Drop it, or merge its rare levels."
        )
    return np.empty((n_rows, schema.n_features), order="F")


def _encode(
    cells: list[Any], column: Column, span: slice, out: Array, name: str, remarks: Remarks
) -> None:
    where = f"Column {column.name!r} of {name}"
    if column.levels is None:
        out[:, span.start], bounds = to_measurements(cells, where)
        if bounds is not None:
            remarks.bounds[span.start] = bounds
    else:
        codes, unseen = to_codes(cells, column, where)
        write_indicators(codes, column, out[:, span])
        if unseen:
            remarks.unseen[column.name] = unseen


def find_gaps(frame: "Frame") -> Mask:
    """Which cells are missing, whether or not a model could read their columns."""
    gaps = np.empty((frame.n_rows, len(frame.names)), np.bool_)
    numeric = []
    for position, kind in enumerate(frame.kinds()):
        if kind == "number":
            numeric.append(position)
        else:
            gaps[:, position] = list(map(is_missing, frame.cells(position)))
    if numeric:
        gaps[:, numeric] = np.isnan(frame.numbers(numeric))
    return gaps


def as_probabilities(completed: Array, values: np.ndarray, schema: Schema) -> None:
    """Make each category's imputed indicators sum to 1, as its observed ones do.

    If they only nearly did, a regression could fit the remainder with huge coefficients.
    """
    for column, span in schema.spans:
        if column.levels and len(rows := np.flatnonzero(np.isnan(values[:, span.start]))):
            chances = np.clip(completed[rows, span], np.finfo(np.float64).tiny, 1)
            total = chances.sum(axis=1, keepdims=True) if len(column.levels) > 2 else 1
            completed[rows, span] = chances / total


def write_frame(values: Array, schema: Schema, frame: "Frame") -> Any:
    """The frame with its gaps filled from `values`. A column without gaps keeps its type."""
    positions = match_columns(frame.names, frame.n_rows, schema, "X")
    kinds = frame.kinds()
    in_order = positions == list(range(len(frame.names)))
    if in_order and not schema.categories and frame.is_matrix and not np.isnan(values.min()):
        return frame.like(values, frame.names)

    before, _ = read_frame(frame, schema, "X", Remarks())
    missing: Any = np.isnan(values)
    unchanged, empty = ((before == values) | missing).all(axis=0), missing.all(axis=0)
    filled: dict[int, Any] = {}
    for (column, span), position in zip(schema.spans, positions, strict=True):
        j = span.start
        if column.levels is None and not (
            empty[j] or (unchanged[j] and kinds[position] == "number")
        ):
            filled[position] = values[:, j].copy()
        elif column.levels and not unchanged[j]:
            cells, declared = frame.cells(position), frame.series(position).declared_levels()
            gaps = np.isnan(before[:, j])
            filled[position] = fill_levels(cells, gaps, column, values[:, span], declared)
    return frame.replace(filled)


def write_objects(values: Array, schema: Schema, table: np.ndarray) -> np.ndarray:
    """The inverse of `read_objects`: an array of objects, with levels in place of indicators."""
    out = table.astype(object)
    gaps = np.isnan(read_objects(table, schema, "X", Remarks()))
    for j, (column, span) in enumerate(schema.spans):
        if column.levels is None:
            out[:, j] = values[:, span.start]
        else:
            out[:, j] = fill_levels(
                table[:, j].tolist(), gaps[:, span.start], column, values[:, span]
            )
    return out
