"""Finds a row that holds the totals of the others, as spreadsheets often end with."""

import numpy as np

from .._util.threads import parallel_map

#: A row of totals shows in any column, so only this many are read.
PROBES = 6
#: Printed totals and their terms are rounded, so they may disagree by this share.
ROUNDING = 2e-3
#: A sum of fewer nonzero terms often equals another entry by chance.
FEWEST_TERMS = 5


def find_total(columns: list[np.ndarray]) -> int | None:
    """The row that equals the sum of the others in at least two columns, and in half of its own."""
    found = parallel_map(_rows_like_total, columns)
    rows, votes = np.unique(np.concatenate([np.empty(0, np.intp), *found]), return_counts=True)
    for row, count in zip(rows[votes > 1].tolist(), votes[votes > 1].tolist(), strict=True):
        if 2 * count >= sum(not np.isnan(column[row]) for column in columns):
            return row
    return None


@np.errstate(over="ignore", invalid="ignore")
def _rows_like_total(column: np.ndarray) -> np.ndarray:
    values = column.astype(np.float64)
    missing = np.flatnonzero(np.isnan(values))
    values[missing], n_missing = 0, len(missing)
    if np.count_nonzero(values) <= FEWEST_TERMS:
        return np.empty(0, np.intp)
    total, sizes = values.sum(), np.abs(values)
    like = sizes > abs(total) / 3
    like[like] = np.abs(total - 2 * values[like]) < ROUNDING * sizes[like]
    # The total may include entries that have since gone missing.
    top, n = int(sizes.argmax()), len(column) - n_missing - 1
    if n_missing and n >= 4 * FEWEST_TERMS:
        expected = (total - values[top]) * (n + n_missing) / n
        like[top] |= abs(expected - values[top]) < 0.2 * sizes[top] * n_missing / (n + n_missing)
    return np.flatnonzero(like)
