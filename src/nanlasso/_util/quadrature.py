"""Gauss-Hermite quadrature."""

from functools import cache

import numpy as np

from .types import Array


@cache
def normal_nodes(count: int) -> tuple[Array, Array]:
    """Points and masses that stand for a standard normal variable. They must not be changed."""
    points, weights = np.polynomial.hermite_e.hermegauss(count)
    return points, weights / weights.sum()
