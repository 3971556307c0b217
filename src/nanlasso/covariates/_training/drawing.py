"""How many rows a model learns from, and those rows in standard units and a canonical order."""

from dataclasses import fields, replace

import numpy as np

from ..._util.moments import Moments, column_moments, standardised, subset
from ..._util.rows import by_blocks, random_rows
from ..._util.threads import parallel_map, row_blocks
from ..._util.types import Array, Indices

#: A sample is enough once a typical column is observed this often for each coefficient, and the
#: second number of times in all. More rows would lower the error by under half a percent.
ENOUGH_PER_COLUMN, ENOUGH = 120, 20_000
#: It holds at most this many entries, or ten rows for each column up to the larger limit.
SAMPLE_ENTRIES, MOST_ENTRIES = 4_000_000, 20_000_000
FEWEST_ROWS = 500
#: Past this much arithmetic in a cross product, float32 is worth its rounding.
SINGLE_FLOPS = 1e7


def sample_size(X: np.ndarray) -> int:
    """The most rows of X that are worth using."""
    n, p = X.shape
    limit = max(FEWEST_ROWS, min(max(SAMPLE_ENTRIES // p, 10 * p), MOST_ENTRIES // p))
    if min(n, limit) <= ENOUGH:
        return limit
    # Each column counts by its missing entries for every observed one, and an empty one not at all.
    observed = 1 - np.isnan(random_rows(X, ENOUGH // 4)).mean(axis=0)
    odds = (observed > 0) * (1 - observed) / np.maximum(observed, 1e-9) + 1e-9
    typical = max(np.average(observed, weights=odds), 1e-9)
    return min(limit, int(max(ENOUGH_PER_COLUMN * p, ENOUGH) / typical))


def predictive_moments(screened: np.ndarray, X: np.ndarray) -> Moments:
    """The moments of X's screened rows, with the scales that the missing entries would show.

    About the mean of m values, a new one has (m + 1) / (m - 1) times their variance.
    """
    moments = column_moments(screened)
    if len(screened) < len(X) and (flat := moments.scale == 0).any():
        whole = column_moments(X[:, flat])  # which may vary in the other rows
        for field in fields(Moments):
            getattr(moments, field.name)[flat] = getattr(whole, field.name)
    excess = 2 * np.maximum(1 - moments.count / len(screened), 0) / np.maximum(moments.count - 1, 1)
    return replace(moments, scale=moments.scale * np.sqrt(1 + excess))


def sorted_sample(
    X: np.ndarray, moments: Moments, varying: Indices
) -> tuple[np.ndarray, Indices, Indices]:
    """X standardised, without its empty rows, and the row and column of X behind each of its own.

    Both are sorted by keys that come from their values, so that nothing that is learned depends on
    the order in which they came.
    """
    n, p, index = len(X), len(varying), subset(varying, X.shape[1])
    dtype = np.dtype(np.float32 if n * p * min(n, p) > SINGLE_FLOPS else np.float64)

    def read(part: slice) -> tuple[Array, Array]:
        size = standardised(X[part], moments.mean, moments.scale, index)
        np.fmax(np.abs(size, out=size), -1, out=size)
        row_keys = size.sum(axis=1)
        return row_keys, row_keys**2 @ size  # unsquared, two columns would tie

    keys = parallel_map(read, row_blocks(n, p))
    row_keys = np.concatenate([pair[0] for pair in keys])
    column_keys = np.sum([pair[1] for pair in keys], axis=0)
    # Rounding the keys keeps rounding errors from breaking ties.
    rows = np.argsort(row_keys.astype(np.float32), kind="stable")
    rows = rows[row_keys[rows] > -p]
    order = np.argsort(column_keys.astype(np.float32), kind="stable")
    columns = varying[order]
    table = by_blocks(
        (len(rows), p),
        dtype,
        lambda part: standardised(X[rows[part]], moments.mean, moments.scale, columns),
    )
    return table, rows, columns
