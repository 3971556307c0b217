"""Refusals of values whose squares overflow or underflow."""

import numpy as np

from .._util.types import Array
from .schema import Schema

LARGEST, SMALLEST = 1e140, 1e-140


def check_magnitude(size: float, name: str) -> None:
    if size and not SMALLEST < size < LARGEST:
        raise ValueError(
            f"{name} has values of size {size:.1g}, whose squares leave double precision. "
            "Rescale it."
        )


def least_sizes(alpha: float | None, factor: Array | None, y_size: float) -> Array | float:
    """The size of column up to which the penalty keeps it out: |x'r| <= |x| |y| <= alpha factor.

    A default `alpha`, None, follows the largest columns, and so keeps out any tiny one it acts on.
    """
    size = np.inf if alpha is None or y_size == 0 else float(alpha) / float(y_size)
    return size if factor is None else np.where(factor > 0, min(size, 1.0) * factor, 0)


def refuse_lost_columns(sizes: Array, least: Array | float, schema: Schema) -> None:
    """The solver takes a column whose square underflows for zero, which must then be right."""
    for j in np.flatnonzero((least < sizes) & (sizes < SMALLEST))[:1]:
        check_magnitude(sizes[j], f"In X, {schema.place_of(j)}")
