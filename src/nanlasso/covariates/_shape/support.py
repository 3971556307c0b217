"""The bounds that a column's values show: its sign, and 1 for a proportion."""

import numpy as np

from ..._inputs.parsed import Table
from ..._util.moments import column_moments
from ..._util.rows import random_rows
from ..._util.types import Array
from .._fitted.base import Distribution

#: Values within 0 and 1 are proportions if they come within this many standard deviations of 1.
#: Those of a spectrum seldom do, and can be extrapolated.
NEAR_ONE = 2.0
#: In a table of centred columns, one keeps to one sign by chance unless it has this many values.
FEWEST_VALUES = 12
#: There it is also an accident of which rows were measured, if the model puts this share of the
#: missing entries beyond the bound by two standard deviations.
CONTRADICTED = 0.1
FIRST_ROWS, TESTED_ROWS = 64, 256


def support(table: Table, model: Distribution | None = None) -> Array | None:
    """The lower and upper bounds, 2 x p, or None if no column has any."""
    first = table.values[:FIRST_ROWS]
    signed = (np.fmin.reduce(first) < 0) & (np.fmax.reduce(first) > 0)
    if signed.all():
        return None
    columns = np.flatnonzero(~signed)
    seen = column_moments(
        table.values[:, columns] if 8 * len(columns) < len(signed) else table.values
    )
    if len(seen.count) > len(columns):
        columns = np.arange(len(signed))
    proportion = (seen.low >= 0) & (seen.high <= 1) & (seen.high + NEAR_ONE * seen.scale > 1)
    bounds = np.repeat([[-np.inf], [np.inf]], len(signed), axis=1)
    bounds[0, columns] = np.where((seen.low >= 0) & (seen.scale > 0), 0, -np.inf)
    bounds[1, columns] = np.select(
        [proportion, (seen.high <= 0) & (seen.scale > 0)], [1, 0], np.inf
    )
    bounded = np.isfinite(bounds).any(axis=0)
    if 2 * bounded.sum() <= len(signed):
        touched = (seen.low == 0) | (seen.high == 0)
        bounded[columns] &= touched | (seen.count >= FEWEST_VALUES)
        doubted = np.zeros_like(bounded)
        doubted[columns] = bounded[columns] & ~touched & (seen.count < len(table))
        if model and doubted.any():
            bounded &= ~(doubted & _contradicted(table, model, bounds))
    return np.where(bounded, bounds, [[-np.inf], [np.inf]]) if bounded.any() else None


def _contradicted(table: Table, model: Distribution, bounds: Array) -> np.ndarray:
    values = random_rows(table.values, TESTED_ROWS)
    rows = Table(values, table.schema)
    means, margins = model.completed(rows), 2 * model.std(rows)
    beyond = (means + margins < bounds[0]) | (means - margins > bounds[1])
    return beyond.sum(axis=0) > CONTRADICTED * np.isnan(values).sum(axis=0)
