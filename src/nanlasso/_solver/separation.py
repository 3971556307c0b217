"""Whether a likelihood rises for ever along some direction (Albert and Anderson, 1984).

The solver's certificate holds only where an optimum exists, or once the separated rows have
lost all weight. Until then each Newton step goes along that direction, which can then be tested.
"""

import numpy as np

from .._util.types import Array
from .families import Family
from .risk_sets import falling_order

#: Separated rows lose their weight only when the linear predictor spans twice this.
LEAST_RANGE = 15.0
#: The rounding of a direction, as a share of its largest entry.
ROUNDING = 1e-9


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
