"""Each column's moments over its observed entries."""

from dataclasses import dataclass

import numpy as np

from .._inputs import Array
from .._kernels.impute import columns
from .._threads import parallel_map, row_blocks


@dataclass(frozen=True)
class Moments:
    """An empty column has mean 0. It, and any column with one value, has a scale of exactly 0."""

    count: Array
    mean: Array
    #: The root mean square about the mean.
    scale: Array
    low: Array
    high: Array


def column_moments(X: np.ndarray) -> Moments:
    """The moments of a float32 or float64 array with gaps, of any strides, without a copy."""
    n, p = X.shape
    blocks = row_blocks(n, p, max(1 << 22, 256 * p))

    def extremes(rows: slice) -> Array:
        found = np.empty((3, p))
        columns.extremes(X[rows], *found)
        return found

    parts = np.array(parallel_map(extremes, blocks))
    count = parts[:, 0].sum(axis=0)
    low = np.where(count > 0, parts[:, 1].min(axis=0), 0.0)
    high = np.where(count > 0, parts[:, 2].max(axis=0), 0.0)
    # In units of half the range no square overflows, and a large mean costs no digits.
    unit = high / 2 - low / 2
    unit[unit < np.finfo(np.float64).tiny] = 0
    origin, gain = low + unit, reciprocal(unit, 0.0)

    def power_sums(rows: slice) -> Array:
        found = np.empty((2, p))
        columns.power_sums(X[rows], origin, gain, *found)
        return found

    first, second = np.sum(parallel_map(power_sums, blocks), axis=0) / np.maximum(count, 1)
    return Moments(count, origin + unit * first, unit * np.sqrt(second - first**2), low, high)


def reciprocal(scale: Array, otherwise: float) -> Array:
    """1 / scale, and `otherwise` where the scale is zero."""
    usable = scale >= np.finfo(np.float64).tiny
    return np.divide(1.0, scale, out=np.full(scale.shape, otherwise), where=usable)


def standardised(
    X: np.ndarray, mean: Array, scale: Array, index: np.ndarray | None = None
) -> Array:
    """(X - mean) / scale for the columns in `index`, in C order. A scale of 0 gives NaN."""
    index = np.arange(X.shape[1]) if index is None else index
    Z = np.empty((len(X), len(index)))
    columns.standardise(X, index, mean, reciprocal(scale, np.nan), Z)
    return Z
