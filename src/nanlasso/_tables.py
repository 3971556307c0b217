"""Tables whose columns have names or differ in type become one matrix, and back."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _cells
from ._schema import Column, Schema

if TYPE_CHECKING:
    from ._frames import Frame

#: The most entries that a table's indicators may have: 4 GiB of them.
MAX_INDICATOR_ENTRIES = 1 << 29


def as_frame(X: Any, name: str) -> "Frame | None":
    if not hasattr(type(X), "columns"):
        return None
    from ._frames import Frame

    return Frame(X, name)


def quote(names: Sequence[Any], most: int = 5) -> str:
    """The first few names, for a message."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + rest


def check_width(width: int, schema: Schema, name: str) -> None:
    expected = len(schema.columns) if schema.columns else schema.n_features
    if width != expected:
        raise ValueError(f"{name} has {width} columns, but the model was fitted on {expected}.")


def match_columns(names: list[str], schema: Schema, name: str) -> list[int]:
    """Where each of the schema's columns is among `names`."""
    if schema.columns is None or names == schema.column_names:
        check_width(len(names), schema, name)
        return list(range(len(names)))
    position = {column: j for j, column in enumerate(names)}
    absent = [column for column in schema.column_names if column not in position]
    if absent:
        raise ValueError(
            f"{name} lacks columns that the model was fitted on: {quote(absent)}. "
            "Add them, as NaN if their values are unknown."
        )
    return [position[column] for column in schema.column_names]


def infer_schema(frame: "Frame", kinds: list[str], name: str) -> Schema:
    """Decide what each column is. One error names all the columns that cannot be read."""
    columns, faults = [], []
    for position, (column, kind) in enumerate(zip(frame.names, kinds, strict=True)):
        try:
            levels = None if kind == "number" else _levels(frame, position, kind, name)
            columns.append(Column(column, levels))
        except (TypeError, ValueError) as fault:
            faults.append((column, fault))
    if faults:
        lines = [str(fault) for _, fault in faults[:3]]
        if len(faults) > 3:
            lines.append(f"Other unreadable columns: {quote([name for name, _ in faults[3:]])}.")
        lines.append("To use a column's values as levels instead, give it a categorical type.")
        only_types = all(isinstance(fault, TypeError) for _, fault in faults)
        raise (TypeError if only_types else ValueError)("\n".join(lines))
    return Schema.of(columns)


def _levels(frame: "Frame", position: int, kind: str, name: str) -> Any:
    where = f"Column {frame.names[position]!r} of {name}"
    if kind == "time":
        raise TypeError(
            f"{where} holds dates or times. Make numbers of it, such as days since a start, "
            "or drop it."
        )
    cells = frame.cells(position)
    if kind == "category":
        return _cells.observed_levels(cells, where, frame.level_order(position))
    if kind == "text" and all(map(_cells.is_missing, cells)):
        return ()
    return _cells.infer_levels(cells, where)


def read_frame(frame: "Frame", schema: Schema | None, name: str) -> tuple[np.ndarray, Schema]:
    kinds = frame.kinds()
    schema = schema or infer_schema(frame, kinds, name)
    positions = match_columns(frame.names, schema, name)
    if not schema.has_levels and {kinds[position] for position in positions} == {"number"}:
        return frame.numbers(positions), schema

    out = _allocate(frame.n_rows, schema, name)
    plain = {}
    for (column, span), position in zip(schema.spans(), positions, strict=True):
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
    for (column, span), cells in zip(schema.spans(), table.T, strict=True):
        _encode(cells.tolist(), column, out[:, span], name)
    return out


def _allocate(n_rows: int, schema: Schema, name: str) -> NDArray[np.float64]:
    if (
        schema.columns
        and n_rows * (schema.n_features - len(schema.columns)) > MAX_INDICATOR_ENTRIES
    ):
        widest = max(schema.columns, key=lambda column: len(column.codes))
        raise ValueError(
            f"The indicators of {name} would pass the limit of {MAX_INDICATOR_ENTRIES:,} entries: "
            f"column {widest.name!r} has {len(widest.codes):,} levels in {n_rows:,} rows. "
            "Drop it, or merge its rare levels."
        )
    return np.empty((n_rows, schema.n_features), order="F")


def _encode(cells: list[Any], column: Column, out: NDArray[np.float64], name: str) -> None:
    where = f"Column {column.name!r} of {name}"
    if column.levels is None:
        out[:, 0] = _cells.to_numbers(cells, where)
    else:
        _cells.write_indicators(_cells.to_codes(cells, column, where), column, out)


def write_frame(values: NDArray[np.float64], schema: Schema, frame: "Frame") -> Any:
    """The frame with its gaps filled from `values`. A column without gaps keeps its type."""
    positions = match_columns(frame.names, schema, "X")
    kinds = frame.kinds()
    in_order = positions == list(range(len(frame.names)))
    if in_order and not schema.has_levels and frame.all_doubles():
        return frame.like(values, frame.names)

    numeric = [position for position in positions if kinds[position] == "number"]
    gaps = np.isnan(frame.numbers(numeric)).any(axis=0) if numeric else []
    complete = {position for position, gap in zip(numeric, gaps, strict=True) if not gap}
    filled: dict[int, Any] = {}
    for (column, span), position in zip(schema.spans(), positions, strict=True):
        if position in complete:
            continue
        if column.levels is None:
            filled[position] = values[:, span.start].copy()
        elif column.levels:
            filled[position] = _cells.fill_levels(frame.cells(position), column, values[:, span])
    return frame.replace(filled)


def write_objects(values: NDArray[np.float64], schema: Schema, table: np.ndarray) -> np.ndarray:
    """The inverse of `read_objects`: an array of objects, with levels in place of indicators."""
    out = table.astype(object)
    for j, (column, span) in enumerate(schema.spans()):
        if column.levels is None:
            out[:, j] = values[:, span.start]
        else:
            out[:, j] = _cells.fill_levels(table[:, j].tolist(), column, values[:, span])
    return out
