"""Quick looks at the correlations, which tell `Auto` whether a sparse model is worth fitting."""

import numpy as np

from ..._kernels.gaussian.chain import neighbour_sums
from ..._util.threads import parallel_map
from ..._util.types import Array
from .._ar1 import LARGEST_PHI
from .._laws.base import without_gaps

PILOT_ROWS = 512
PILOT_COLUMNS = 48
CHAIN_ENTRIES = 200_000
PARTNERS = 4


def neighbour_correlation(Z: np.ndarray, columns: np.ndarray) -> float:
    """Of columns that are next to each other. `columns` gives their places in X."""
    Z = Z[:: -(-Z.size // CHAIN_ENTRIES)].take(np.argsort(columns), axis=1)
    products, squares = neighbour_sums(Z.astype(np.float64, copy=False))
    return float(np.clip(2 * products / (squares or 1), -LARGEST_PHI, LARGEST_PHI))


def chain_error(phi: float) -> float:
    """The error of `AR1` between two observed neighbours, which is the least that it can have."""
    return float(np.sqrt((1 - phi**2) / (1 + phi**2)))


def partner_error(Z: np.ndarray, rate: Array) -> float:
    """The error of imputing from one column, the best that a row has, relative to mean fill's.

    A learned graph does as well, or up to a quarter better. Partners are chosen on half the rows
    and judged on the rest. Columns are sampled in proportion to their `rate` of missing entries.
    """
    step = 2 * -(-len(Z) // max(PILOT_ROWS, 200_000 // Z.shape[1]))
    weights = np.cumsum(rate + 1 / len(Z))
    picks = weights.searchsorted((np.arange(PILOT_COLUMNS) + 0.5) / PILOT_COLUMNS * weights[-1])
    targets, repeats = np.unique(picks, return_counts=True)
    (first, _), (second, available) = parallel_map(
        lambda k: correlations(Z[k::step], targets), (0, step // 2)
    )
    first[np.arange(len(targets)), targets] = 0
    strength = np.abs(first) * (available > 0.05)
    count = min(PARTNERS, Z.shape[1] - 1)
    best = np.empty((len(targets), count), dtype=np.intp)
    for partner in best.T:
        partner[...] = strength.argmax(axis=1)
        strength[np.arange(len(targets)), partner] = -1
    second, available = (np.take_along_axis(each, best, axis=1) for each in (second, available))
    # A partner is used when it is observed and the better ones are not.
    unserved = np.cumprod(np.hstack([np.ones((len(best), 1)), 1 - available[:, :-1]]), axis=1)
    explained = repeats @ np.sum(unserved * available * second**2, axis=1) / PILOT_COLUMNS
    return float(np.sqrt(max(1 - explained, 0)))


def correlations(Z: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each target's correlation with each column, and the share of its rows that have both."""
    values, seen = without_gaps(Z, 4), (~np.isnan(Z)).astype(Z.dtype)
    own, own_seen = values[:, targets].T, seen[:, targets].T
    # The constant, worth a row or so, discounts a correlation that rests on very few.
    squares = (own**2 @ seen + 1) * (own_seen @ values**2 + 1)
    available = own_seen @ seen / np.maximum(own_seen.sum(axis=1, keepdims=True), 1)
    return own @ values / np.sqrt(squares), available
