"""Each column's moments over its observed entries, and blocks of a table in standard units."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._kernels.gaussian import columns
from .threads import BLOCK_ENTRIES, checkpoint, parallel_map, row_blocks
from .types import Array

#: Differences of larger values could overflow.
LARGEST_VALUE = 1e306
TINY = np.finfo(np.float64).tiny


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
    count, low, high = column_extremes(X)
    return Moments(count, *mean_and_scale(X, low, high, np.ones(len(X)), count), low, high)


def pooled(a: Moments, b: Moments) -> Moments:
    """The moments of two sets of rows together."""
    count = a.count + b.count
    share, step = b.count / np.maximum(count, 1), b.mean - a.mean
    within = np.hypot(np.sqrt(1 - share) * a.scale, np.sqrt(share) * b.scale)
    scale = np.hypot(within, np.sqrt(share * (1 - share)) * step)
    empty = [a.count == 0, b.count == 0]
    low = np.select(empty, [b.low, a.low], np.minimum(a.low, b.low))
    high = np.select(empty, [b.high, a.high], np.maximum(a.high, b.high))
    return Moments(count, a.mean + share * step, scale, low, high)


def column_extremes(X: np.ndarray) -> tuple[Array, Array, Array]:
    """Each column's count of values, and the least and greatest of them, which are 0 if none."""
    parts = _accumulate(
        X, [0, np.inf, -np.inf], lambda block, _, out: columns.extremes(block, *out)
    )
    count = parts[:, 0].sum(axis=0)
    low = np.where(count > 0, parts[:, 1].min(axis=0), 0.0)
    high = np.where(count > 0, parts[:, 2].max(axis=0), 0.0)
    if (sizes := np.maximum(-low, high)).max() > LARGEST_VALUE:
        raise ValueError(
            f"X has a value of size {sizes.max():.2g} in column {sizes.argmax()}, too near the "
            "limit of double precision. Rescale the column, or use NaN if the value marks a gap."
        )
    return count, low, high


def mean_and_scale(
    X: np.ndarray, low: Array, high: Array, weights: Array, totals: Array
) -> tuple[Array, Array]:
    """Weighted moments of columns of about `low` to `high`, whose weights sum to `totals`.

    In units of half that range no square overflows, and a large mean costs no digits.
    """
    unit = high / 2 - low / 2
    unit[unit < TINY] = 0
    origin, gain = low + unit, reciprocal(unit, 0.0)

    def add(block: Array, rows: slice, out: Array) -> None:
        columns.power_sums(block, weights[rows], origin, gain, *out)

    for _ in range(2):
        first, second = _accumulate(X, [0, 0], add).sum(axis=0) * reciprocal(totals, 0.0)
        origin, variance = origin + unit * first, np.maximum(second - first**2, 0)
        # Where nearly all the weight lies at one end of the range, sum again about the mean.
        if (variance >= 1e-6 * second).all():
            break
    return origin, unit * np.sqrt(variance)


def _accumulate(
    X: np.ndarray, start: list[float], add: Callable[[Array, slice, Array], None]
) -> Array:
    """For each of a few stretches of rows, `start` for each column after `add` of every block."""
    n, p = X.shape

    def run(stretch: slice) -> Array:
        out = np.empty((len(start), p))
        out.T[...] = start
        step = len(X) if _is_block(X) else max(BLOCK_ENTRIES // p, 16)
        for top in range(stretch.start, stretch.stop, step):
            checkpoint()
            rows = slice(top, min(top + step, stretch.stop))
            add(as_block(X[rows]), rows, out)
        return out

    return np.array(parallel_map(run, row_blocks(n, p, max(4 * BLOCK_ENTRIES, 64 * p))))


def reciprocal(scale: Array, otherwise: float) -> Array:
    """1 / scale, and `otherwise` where the scale is zero."""
    return np.where(scale >= TINY, 1 / np.maximum(scale, TINY), otherwise)


def as_block(X: np.ndarray, room: Array | None = None) -> Array:
    """X as the kernels take it, in float64 and C order: itself, or a copy, in `room` if any."""
    if _is_block(X):
        return X
    block = np.empty(X.shape) if room is None else room
    columns.copy_block(X, block)
    return block


def _is_block(X: np.ndarray) -> bool:
    return X.flags.c_contiguous and X.dtype == np.float64


def standardised(
    X: np.ndarray, mean: Array, scale: Array, index: np.ndarray | None = None
) -> Array:
    """(X - mean) / scale for the columns in `index`, in C order. A scale of 0 gives NaN."""
    Z = np.empty((len(X), X.shape[1] if index is None else len(index)))
    columns.standardise(as_block(X), index, mean, reciprocal(scale, np.nan), Z)
    return Z


def subset(index: np.ndarray, size: int) -> np.ndarray | None:
    """`index`, or None if it takes all `size` columns in their order, which is quicker to read."""
    return None if np.array_equal(index, np.arange(size)) else index
