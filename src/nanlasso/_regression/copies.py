"""Rows that are exact copies of one another, which cross-validation must keep together."""

import numpy as np

from .._inputs.sparse import is_sparse
from .._util.threads import parallel_map, row_blocks
from .._util.types import Array, Indices

#: Equal rows are taken for copies if chance would make under this share of their pairs.
CHANCE = 0.01
#: Rows that differ mostly do so in this many columns, spread over the table.
PROBE_COLUMNS = 16
#: Chance is judged from this many distinct rows, and this many columns.
SAMPLE_SIZE = 1000


def find_copies(X: np.ndarray, y: Array) -> Indices | None:
    """A code for each row that its copies share, or None if there are none.

    In a table of a few discrete columns, equal rows are different subjects, and not copies.
    """
    y = y.reshape(len(y), -1)
    if is_sparse(X):  # a random projection tells its rows apart
        X = X @ np.random.default_rng(0).random((X.shape[1], 1))
    keys, rows = _hashes(y), np.arange(len(y))
    for step in (-(-X.shape[1] // PROBE_COLUMNS), 1):
        if not len(rows := rows[_repeated(keys[rows])]):
            return None
        keys[rows] = np.concatenate(
            parallel_map(
                lambda block, rows=rows, step=step: _hashes(  # type: ignore[misc]
                    np.hstack([y[rows[block]], X[rows[block], ::step]])
                ),
                row_blocks(len(rows), X.shape[1] // step),
            )
        )
    _, first, codes, sizes = np.unique(keys, True, True, True)
    sample = np.sort(first)[:: -(-len(first) // SAMPLE_SIZE)]
    columns = np.hstack([y[sample], X[sample, :: -(-X.shape[1] // SAMPLE_SIZE)]]).T
    by_chance = len(y) * (len(y) - 1) * np.prod([_chance_of_a_tie(each) for each in columns])
    return codes if by_chance < CHANCE * (sizes @ (sizes - 1)) else None


def _hashes(values: Array) -> np.ndarray:
    """Equal for rows of equal numbers and equal missing entries."""
    bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
    factors = np.random.default_rng(0).integers(2**63, size=values.shape[1], dtype=np.uint64)
    # A small integer fills only a double's high bits, which a product would push out.
    return (bits ^ bits >> np.uint64(32)) @ (factors | np.uint64(1))


def _repeated(keys: np.ndarray) -> np.ndarray:
    ordered = np.sort(keys)
    return np.isin(keys, ordered[1:][ordered[1:] == ordered[:-1]])


def _chance_of_a_tie(values: Array) -> float:
    counts = np.unique(values, return_counts=True)[1]
    return float(counts @ counts / len(values) ** 2)
