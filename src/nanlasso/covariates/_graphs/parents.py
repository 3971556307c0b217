"""The earlier columns on which each column may be regressed, for a band or a given graph."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from ..._inputs.matrices import csr_parts
from ..._kernels.gaussian import ordering
from ..._util.types import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: The price of an edge that was given: it is always taken, the most useful first.
GIVEN = -1e9
FILL_PRICE = 4.0
FILL_LEVELS = 2
SHORT_ROW = 10
MOST_BAND_EDGES = 50_000_000


@dataclass(frozen=True)
class Candidates:
    """Column j may take each of `columns[indptr[j]:indptr[j + 1]]` as a parent, at its price.

    Parents precede their children in `order`. `columns` and `price` end in one unused entry, so
    that a kernel can point at an empty list.
    """

    order: np.ndarray
    indptr: np.ndarray
    columns: np.ndarray
    price: Array

    @classmethod
    def of(cls, order: np.ndarray, prices: "csr_array") -> Self:
        indptr, columns, price = csr_parts(prices)
        return cls(order, indptr, np.append(columns, 0), np.append(price, 0))

    def matrix(self) -> "csr_array":
        """The inverse of `of`."""
        from scipy.sparse import csr_array

        shape = len(self.order), len(self.order)
        return csr_array((self.price[:-1], self.columns[:-1], self.indptr), shape=shape)

    def keep(self, chosen: np.ndarray) -> Self:
        """The chosen candidates, as given parents."""
        indptr = np.append(0, np.cumsum(chosen, dtype=np.intp))[self.indptr]
        columns = np.append(self.columns[chosen], 0)
        return type(self)(self.order, indptr, columns, np.full(len(columns), GIVEN))


def in_band(p: int, bandwidth: int) -> Candidates:
    """The `bandwidth` columns before each."""
    order = np.arange(p)
    counts = np.minimum(order, int(min(bandwidth, p)))
    indptr = np.append(0, np.cumsum(counts))
    if indptr[-1] > MOST_BAND_EDGES:
        raise ValueError(
            f"A bandwidth of {bandwidth} on {p} columns makes {indptr[-1]} edges, and the limit is "
            f"{MOST_BAND_EDGES}. Use a narrower band."
        )
    columns = np.arange(indptr[-1]) + np.repeat(order - indptr[1:], counts)
    return Candidates(order, indptr, np.append(columns, 0), np.full(len(columns) + 1, GIVEN))


def in_graph(graph: "csr_array", columns: np.ndarray, keys: np.ndarray) -> Candidates:
    """Each column's earlier neighbours, and at a price the nearest fill-in of a Cholesky factor.

    A chordal graph has no fill-in. Nodes outside `columns` go last, and so link their neighbours.
    """
    p = graph.shape[0]
    all_keys, absent = np.zeros(p), np.ones(p, dtype=bool)
    all_keys[columns], absent[columns] = keys + 1, False
    rank = ranks(graph, all_keys / (p + 1)) + p * absent
    given = parents = earlier(graph, rank)
    for _ in range(FILL_LEVELS):
        few = short_rows(parents)
        parents = parents + earlier(few.T @ few, rank)
    prices = FILL_PRICE * parents + GIVEN * given
    return Candidates.of(np.argsort(rank[columns]), prices[columns][:, columns])


def short_rows(matrix: "csr_array") -> "csr_array":
    """The rows with so few entries that all pairs of them can be linked."""
    return matrix[np.diff(matrix.indptr) <= SHORT_ROW]


def ranks(weights: "csr_array", head_start: Array) -> np.ndarray:
    """An order in which each node has the most weight to those before it."""
    return ordering.maximum_weight_ranks(*csr_parts(weights), head_start)


def earlier(matrix: "csr_array", rank: np.ndarray) -> "csr_array":
    """True at the stored entries whose column ranks before their row."""
    from scipy.sparse import csr_array

    rows = matrix.tocsr()
    kept = np.flatnonzero(rank[rows.indices] < np.repeat(rank, np.diff(rows.indptr)))
    parts = np.ones(len(kept), dtype=bool), rows.indices[kept], np.searchsorted(kept, rows.indptr)
    result = csr_array(parts, shape=rows.shape)
    result.sort_indices()
    return result
