"""Whether a likelihood rises for ever along some direction (Albert and Anderson, 1984).

The solver's certificate holds only where an optimum exists, or once the separated rows have
lost all weight. Until then each Newton step goes along that direction, which can then be tested.
"""

from typing import Any

import numpy as np

from .._util.types import Array
from .families import Family
from .risk_sets import falling_order

#: Separated rows lose their weight only when the linear predictor spans twice this.
LEAST_RANGE = 15.0
#: The rounding of a direction, as a share of its largest entry.
ROUNDING = 1e-9
#: A linear program on more entries than this could take over a second.
MOST_ENTRIES = 50_000


class SeparationError(ValueError):
    """Columns without a penalty predict some rows perfectly, so no coefficient is best."""

    def __init__(self, message: str = "") -> None:
        super().__init__(
            message
            or "The likelihood has no optimum: columns without a penalty predict y perfectly in "
            "some rows (separation), so their coefficients would grow without bound. Give every "
            "column a penalty (alpha and penalty_factor above 0), or drop those columns."
        )


def recedes(family: Family, y: Array, weights: Array | None, move: Array) -> bool:
    """Whether this change of the linear predictor helps some row and harms none."""
    if family.name == "cox":
        order = falling_order(y, weights)
        time, dead, move = -y[order, 0], y[order, 1] > 0, move[order]
        ends = np.searchsorted(time, time[dead], "right") - 1
        gains = move[dead] - np.minimum.accumulate(move)[ends]
        harms = np.maximum.accumulate(move)[ends] - move[dead]
    else:
        if weights is not None:
            y, move = y[weights > 0], move[weights > 0]
        may_rise = y == 1 if family.name == "binomial" else False
        gains = np.abs(move)
        harms = np.where(np.where(move > 0, may_rise, y == 0), 0, gains)
    return bool(harms.max() < ROUNDING * gains.max())


def best_direction(
    family: Family, X: Any, y: Array, weights: Array | None, fit_intercept: bool
) -> Array:
    """The change of the linear predictor that helps rows most and harms none (Konis, 2007).

    It settles the cases, all but singular, in which Newton's steps lose their way.
    """
    from scipy.optimize import linprog

    n, p = X.shape
    if n * p > MOST_ENTRIES:
        return np.zeros(n)
    rows = np.arange(n) if weights is None else np.flatnonzero(weights)
    U = np.asarray(X if isinstance(X, np.ndarray) else X.toarray(), float)
    U = U - fit_intercept * U[rows[0]]
    sizes = np.abs(U[rows]).max(axis=0)
    U = np.column_stack([U / np.where(sizes > 0, sizes, 1), np.full(n, float(fit_intercept))])
    if family.name == "cox":
        # One death stands for each time. None who was last seen then may be at more risk.
        deaths = rows[y[rows, 1] > 0]
        times, firsts = np.unique(y[deaths, 0], return_index=True)
        leaders, rows = deaths[firsts], rows[y[rows, 0] >= times[0]]
        leader = leaders[np.searchsorted(times, y[:, 0], "right") - 1]
        pairs = [(leader[rows], rows), (deaths, leader[deaths]), (leaders[:-1], leaders[1:])]
        gains = np.vstack([U[higher] - U[lower] for higher, lower in pairs])
    else:
        may_rise = y[rows] == 1 if family.name == "binomial" else np.zeros(len(rows), bool)
        gains = np.vstack([U[rows[y[rows] > 0]], -U[rows[~may_rise]]])
    found = linprog(-gains.sum(axis=0), -gains, np.zeros(len(gains)), bounds=(-1, 1))
    return U @ found.x if found.success and (found.fun or 0) < -(ROUNDING**0.5) else np.zeros(n)
