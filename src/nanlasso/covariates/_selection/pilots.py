"""Quick looks at the correlations, which tell `Auto` whether a sparse model is worth fitting."""

import numpy as np

from ..._util.threads import parallel_map
from ..._util.types import Array
from .._laws.base import without_gaps

PILOT_ROWS = 512
PILOT_COLUMNS = 48
ORDER_COLUMNS = 2000
PARTNERS = 4


def order_matters(Z: np.ndarray, order: np.ndarray) -> bool:
    """Whether columns that are adjacent in `order` predict each other better than distant ones."""
    Z = Z[:: -(-2 * len(Z) // PILOT_ROWS)].take(order[:ORDER_COLUMNS], axis=1)
    values, seen = without_gaps(Z), ~np.isnan(Z)

    def information(lag: int) -> Array:
        other, together = np.roll(values, lag, axis=1), seen & np.roll(seen, lag, axis=1)
        squares = np.einsum("ij,ij->j", values**2 + other**2, together.astype(values.dtype))
        correlation = 2 * np.einsum("ij,ij->j", values, other) / (squares + 0.1)
        return -np.log1p(-np.minimum(correlation**2, 0.9999))[1:]

    p = Z.shape[1]
    if p < 6:
        return True
    gains = np.subtract(*parallel_map(information, (1, p // 2)))
    return bool(gains.mean() > 2.5 * gains.std() / np.sqrt(p))


def partner_error(Z: np.ndarray) -> float:
    """The error of imputing from one column, the best that a row has, relative to mean fill's.

    A learned graph does as well, or up to a quarter better. Partners are chosen on half the rows
    and judged on the rest.
    """
    step = 2 * -(-len(Z) // max(PILOT_ROWS, 200_000 // Z.shape[1]))
    targets = np.arange(0, Z.shape[1], -(-Z.shape[1] // PILOT_COLUMNS))
    (first, _), (second, available) = parallel_map(
        lambda k: _correlations(Z[k::step], targets), (0, step // 2)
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
    return float(np.sqrt(max(1 - np.mean(np.sum(unserved * available * second**2, axis=1)), 0)))


def _correlations(Z: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each target's correlation with each column, and the share of its rows that have both."""
    values, seen = np.clip(without_gaps(Z), -4, 4), (~np.isnan(Z)).astype(Z.dtype)
    own, own_seen = values[:, targets].T, seen[:, targets].T
    # The constant, worth a row or so, discounts a correlation that rests on very few.
    squares = (own**2 @ seen + 1) * (own_seen @ values**2 + 1)
    available = own_seen @ seen / np.maximum(own_seen.sum(axis=1, keepdims=True), 1)
    return own @ values / np.sqrt(squares), available
