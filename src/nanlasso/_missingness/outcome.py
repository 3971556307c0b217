"""y as numeric columns that can stand beside those of X."""

import numpy as np

from .._solver.families import Family
from .._util.types import Array


def outcome_columns(y: Array, family: Family) -> Array:
    """n x 1, or for survival n x 2. Rows where y is missing stay NaN.

    A count enters by its root. Survival enters as the event and the Nelson-Aalen cumulative hazard
    at the row's time (White and Royston, 2009).
    """
    if family.name != "cox":
        return (np.sqrt(y) if family.name == "poisson" else y).reshape(-1, 1)
    known = ~np.isnan(y).any(axis=1)
    _, position, counts = np.unique(y[known, 0], return_inverse=True, return_counts=True)
    at_risk = np.cumsum(counts[::-1])[::-1]
    hazard = np.cumsum(np.bincount(position, y[known, 1]) / at_risk)
    columns = np.full(y.shape, np.nan)
    columns[known] = np.column_stack([y[known, 1], hazard[position]])
    return columns
