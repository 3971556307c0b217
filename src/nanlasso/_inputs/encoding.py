"""Tables whose columns have names or differ in type become one matrix, and back."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .cells import (
    fill_levels,
    infer_levels,
    is_missing,
    observed_levels,
    to_codes,
    to_numbers,
    write_indicators,
)
from .schema import Column, Schema

if TYPE_CHECKING:
    from .frames import Frame

#: The most entries that a table's indicators may have: 4 GiB of them.
MAX_INDICATOR_ENTRIES = 1 << 29


def is_frame(X: Any) -> bool:
    return hasattr(type(X), "columns")


def as_frame(X: Any, name: str) -> "Frame | None":
    if not is_frame(X):
        return None
    from .frames import Frame

    return Frame(X, name)


def quote(names: Sequence[Any], most: int = 5) -> str:
    """The first few names, for a message."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + rest


def check_width(width: int, schema: Schema, name: str) -> None:
    if width != schema.n_columns:
        raise ValueError(
            f"{name} has {width} columns, but the model was fitted on {schema.n_columns}."
        )


def match_columns(names: list[str], schema: Schema, name: str) -> list[int]:
    """Where each of the schema's columns is among `names`."""
    if schema.names is None or tuple(names) == schema.names:
        check_width(len(names), schema, name)
        return list(range(len(names)))
    position = {column: j for j, column in enumerate(names)}
    absent = [column for column in schema.names if column not in position]
    if absent:
        raise ValueError(
            f"{name} lacks columns that the model was fitted on: {quote(absent)}. "
            "Add them, as NaN if their values are unknown."
        )
    return [position[column] for column in schema.names]


def infer_schema(frame: "Frame", kinds: list[str], name: str) -> Schema:
    """Decide what each column is. One error names all the columns that cannot be read."""
    categories, faults = [], []
    for position, (column, kind) in enumerate(zip(frame.names, kinds, strict=True)):
        try:
            if kind != "number" and (levels := _levels(frame, position, kind, name)) is not None:
                categories.append(Column(column, levels, frame.is_ordered(position)))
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


def _levels(frame: "Frame", position: int, kind: str, name: str) -> Any:
    where = f"Column {frame.names[position]!r} of {name}"
    if kind == "time":
        raise TypeError(
            f"{where} holds dates or times. Make numbers of it, such as days since a start, "
            "or drop it."
        )
    cells = frame.cells(position)
    if kind == "category":
        return observed_levels(cells, where, frame.level_order(position))
    if kind == "text" and all(map(is_missing, cells)):
        return ()
    return infer_levels(cells, where)


def read_frame(frame: "Frame", schema: Schema | None, name: str) -> tuple[np.ndarray, Schema]:
    kinds = frame.kinds()
    schema = schema or infer_schema(frame, kinds, name)
    positions = match_columns(frame.names, schema, name)
    if not schema.categories and set(map(kinds.__getitem__, positions)) == {"number"}:
        return frame.numbers(positions), schema

    out = _allocate(frame.n_rows, schema, name)
    plain = {}
    for (column, span), position in zip(schema.spans, positions, strict=True):
        if column.levels is None and kinds[position] == "number":
            plain[position] = span.start
        else:
            _encode(frame.cells(position), column, out[:, span], name)
    if plain:
        out[:, list(plain.values())] = frame.numbers(list(plain))
    return out, schema


def read_objects(table: np.ndarray, schema: Schema, name: str) -> NDArray[np.float64]:
    """A 2-D array of any cells, whose columns are the schema's in order."""
    out = _allocate(len(table), schema, name)
    for (column, span), cells in zip(schema.spans, table.T, strict=True):
        _encode(cells.tolist(), column, out[:, span], name)
    return out


def _allocate(n_rows: int, schema: Schema, name: str) -> NDArray[np.float64]:
    if n_rows * (schema.n_features - schema.n_columns) > MAX_INDICATOR_ENTRIES:
        widest = max(schema.categories, key=lambda column: len(column.codes))
        raise ValueError(
            f"The indicators of {name} would pass the limit of {MAX_INDICATOR_ENTRIES:,} entries: "
            f"column {widest.name!r} has {len(widest.codes):,} levels in {n_rows:,} rows. "
            "Drop it, or merge its rare levels."
        )
    return np.empty((n_rows, schema.n_features), order="F")


def _encode(cells: list[Any], column: Column, out: NDArray[np.float64], name: str) -> None:
    where = f"Column {column.name!r} of {name}"
    if column.levels is None:
        out[:, 0] = to_numbers(cells, where)
    else:
        write_indicators(to_codes(cells, column, where), column, out)


def find_gaps(frame: "Frame") -> NDArray[np.bool_]:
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


def as_probabilities(completed: NDArray[np.float64], values: np.ndarray, schema: Schema) -> None:
    """Make each category's imputed indicators sum to 1, as its observed ones do.

    If they only nearly did, a regression could fit the remainder with huge coefficients.
    """
    for column, span in schema.spans:
        if column.levels and len(rows := np.flatnonzero(np.isnan(values[:, span.start]))):
            chances = np.clip(completed[rows, span], np.finfo(np.float64).tiny, 1)
            total = chances.sum(axis=1, keepdims=True) if len(column.levels) > 2 else 1
            completed[rows, span] = chances / total


def write_frame(values: NDArray[np.float64], schema: Schema, frame: "Frame") -> Any:
    """The frame with its gaps filled from `values`. A column without gaps keeps its type."""
    positions = match_columns(frame.names, schema, "X")
    kinds = frame.kinds()
    in_order = positions == list(range(len(frame.names)))
    if in_order and not schema.categories and frame.dtype_names <= {"float64", "double"}:
        return frame.like(values, frame.names)

    before, _ = read_frame(frame, schema, "X")
    unchanged = (before == values).all(axis=0)
    filled: dict[int, Any] = {}
    for (column, span), position in zip(schema.spans, positions, strict=True):
        if column.levels is None and not (kinds[position] == "number" and unchanged[span.start]):
            filled[position] = values[:, span.start].copy()
        elif column.levels and not unchanged[span.start]:
            gaps = np.isnan(before[:, span.start])
            cells, declared = frame.cells(position), frame.level_order(position)
            filled[position] = fill_levels(cells, gaps, column, values[:, span], declared)
    return frame.replace(filled)


def write_objects(values: NDArray[np.float64], schema: Schema, table: np.ndarray) -> np.ndarray:
    """The inverse of `read_objects`: an array of objects, with levels in place of indicators."""
    out = table.astype(object)
    gaps = np.isnan(read_objects(table, schema, "X"))
    for j, (column, span) in enumerate(schema.spans):
        if column.levels is None:
            out[:, j] = values[:, span.start]
        else:
            out[:, j] = fill_levels(
                table[:, j].tolist(), gaps[:, span.start], column, values[:, span]
            )
    return out
