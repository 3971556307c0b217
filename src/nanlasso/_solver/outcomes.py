"""Reads y as two classes, as counts, or as times and events."""

from typing import Any

import numpy as np

from .._inputs.arrays import (
    as_array,
    check_rows,
    declared_levels,
    is_categorical,
    read_column,
    read_vector,
)
from .._inputs.cells import is_missing, observed_levels, to_numbers
from .._inputs.schema import Level, label
from .._inputs.tables import read_response, refuse_nonfinite
from .._util.types import Array


def is_binary(y: Any) -> bool:
    """Whether y is boolean, has both 0 and 1 and nothing else, or is labels and not numbers."""
    cells = as_array(y, "y")
    if cells.shape[1:] == (2,):
        raise ValueError(
            f"y must be one column of values, but it has shape {cells.shape}. If those are times "
            'and events, pass family="cox".'
        )
    cells = read_column(y if is_categorical(y) or not cells.ndim else cells, "y")
    if cells.dtype.kind == "b":
        return True
    if is_categorical(y) and len(observed_levels(cells.tolist(), "y")) == 2:
        return True
    try:
        numbers = read_vector(cells, "y")
    except ValueError:
        levels = observed_levels(cells.tolist(), "y")
        if len(levels) > 2 and any(map(_is_number, levels)):
            raise
        return True
    zeros, ones = np.count_nonzero(numbers == 0), np.count_nonzero(numbers == 1)
    return bool(zeros and ones and zeros + ones + np.isnan(numbers).sum() == len(numbers))


def _is_number(cell: Level) -> bool:
    try:
        to_numbers([cell], "y")
    except ValueError:
        return False
    return True


def read_classes(y: Any, X: Any, n_rows: int) -> tuple[Array, tuple[Level, ...]]:
    """1 for the later of two classes, 0 for the earlier and NaN where missing; and the classes."""
    cells = read_column(y, "y")
    check_rows(y, len(cells), X, n_rows, "y")
    if cells.dtype.kind in "biuf":
        if np.isinf(cells).any():
            refuse_nonfinite(np.where(np.isnan(cells), 0, cells), "y")
        distinct, codes = np.unique(cells, return_inverse=True)
        seen = distinct.tolist()
    else:
        places: dict[Any, int] = {}
        codes = np.array([places.setdefault(cell, len(places)) for cell in cells.tolist()])
        seen = list(places)
    classes = observed_levels(seen, "y", declared_levels(y))
    if len(classes) > 2:
        shown = ", ".join(map(repr, classes[:3])) + ", ..." * (len(classes) > 3)
        raise ValueError(
            f"y has {len(classes)} different values ({shown}), but logistic regression takes two "
            "classes. Merge them into two, or fit each class against the rest."
        )
    if len(classes) == 1:
        raise ValueError(
            f"y has one class: {classes[0]!r}, in all {n_rows} rows that have one. "
            "Logistic regression needs two."
        )
    values = [
        np.nan if is_missing(cell) else label(observed_levels([cell], "y")[0]) == label(classes[1])
        for cell in seen
    ]
    return np.array(values, dtype=np.float64)[codes], classes


def read_counts(y: Any, X: Any, n_rows: int) -> Array:
    counts = read_response(y, X, n_rows, allow_missing=True)
    _refuse(counts < 0, counts, "count", "Poisson regression takes counts, or rates, of 0 or more.")
    return counts


def read_survival(y: Any, X: Any, n_rows: int) -> Array:
    """A row of time and event for each row of X. If one of them is missing, both are NaN."""
    if (fields := getattr(getattr(y, "dtype", None), "names", None)) and len(fields) == 2:
        # scikit-survival's records have the event first, as a boolean.
        columns = sorted((y[field] for field in fields), key=lambda each: each.dtype.kind == "b")
    else:
        table = as_array(y, "y")
        if table.ndim != 2 or table.shape[1] != 2:
            raise ValueError(
                f'For family="cox", y has two columns, the time and the event, but its shape is '
                f"{table.shape}. Pass np.column_stack([time, event]), or a frame of the two."
            )
        columns = list(table.T)
    time, event = read_vector(columns[0], "y's time"), read_vector(columns[1], "y's event")
    check_rows(y, len(time), X, n_rows, "y")
    _refuse((time < 0) | np.isinf(time), time, "time", "Times are finite and not negative.")
    _refuse(
        (event != 0) & (event != 1) & ~np.isnan(event),
        event,
        "event",
        "The first column is the time, and the second is 1 for an event and 0 if censored. "
        "If 2 marks the event, pass status == 2.",
    )
    values = np.column_stack([time, event])
    values[np.isnan(time + event)] = np.nan
    return values


def _refuse(wrong: np.ndarray, values: Array, what: str, advice: str) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        raise ValueError(f"y has the {what} {values[row]:g} in row {row}. {advice}")


def read_offset(offset: Any, X: Any, n_rows: int) -> Array | None:
    """A finite term of each row's linear predictor, or None."""
    if offset is None:
        return None
    values = read_vector(np.full(n_rows, offset) if np.isscalar(offset) else offset, "offset")
    check_rows(offset, len(values), X, n_rows, "offset")
    if not (finite := np.isfinite(values)).all():
        row = int(finite.argmin())
        raise ValueError(
            f"offset is {values[row]} in row {row}, and must be finite. If it is the log of an "
            "exposure of 0, leave that row out."
        )
    return values
