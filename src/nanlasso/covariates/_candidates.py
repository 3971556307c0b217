"""The earlier columns on which each column may be regressed: for a band, a graph, or no graph."""

import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from .._inputs import Array
from .._kernels.impute import neighbours, ordering
from .._threads import parallel_map
from ._adjacency import csr_parts
from ._sample import Sample

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: The price of an edge that was given: it is always taken, the most useful first.
GIVEN = -1e9
FILL_PRICE = 4.0
FILL_LEVELS = 2
#: A node with more parents than this does not link them to each other.
FILL_PARENTS = 10
NEIGHBOURS = 24
FALSE_DISCOVERY_RATE = 0.1
#: Rows are left out of the search for correlations until it costs no more than this.
SEARCH_FLOPS = 1e11
SEARCH_ROWS = 256
TILE = 512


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
    counts = np.minimum(order, min(bandwidth, p))
    indptr = np.append(0, np.cumsum(counts))
    columns = np.arange(indptr[-1]) + np.repeat(order - indptr[1:], counts)
    return Candidates(order, indptr, np.append(columns, 0), np.full(len(columns) + 1, GIVEN))


def in_graph(graph: "csr_array", columns: np.ndarray, keys: np.ndarray) -> Candidates:
    """Each column's earlier neighbours, and at a price the nearest fill-in of a Cholesky factor.

    A chordal graph has no fill-in. Nodes outside `columns` go last, and so link their neighbours.
    """
    p = graph.shape[0]
    all_keys, absent = np.zeros(p), np.ones(p, dtype=bool)
    all_keys[columns], absent[columns] = keys + 1, False
    rank = _ranks(graph, all_keys / (p + 1)) + p * absent
    given = parents = _earlier(graph, rank)
    for _ in range(FILL_LEVELS):
        few = parents[np.diff(parents.indptr) <= FILL_PARENTS]
        parents = parents + _earlier(few.T @ few, rank)
    prices = FILL_PRICE * parents + GIVEN * given
    return Candidates.of(np.argsort(rank[columns]), prices[columns][:, columns])


def search_flops(sample: Sample) -> float:
    """The cost of `correlated` on all the rows."""
    return float(len(sample.Z)) ** 2 * sample.n_rows


def correlated(sample: Sample) -> tuple["csr_array", int]:
    """Each column's strongest correlations, and the number of rows behind them.

    The result is symmetric, and holds -log(1 - r^2). No p x p array is made.
    """
    from scipy.sparse import csr_array

    stride = min(np.ceil(search_flops(sample) / SEARCH_FLOPS), sample.n_rows // SEARCH_ROWS)
    unit = sample.Z[:, : sample.n_rows : max(int(stride), 1)]
    unit = unit - unit.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.einsum("ij,ij->i", unit, unit))
    unit /= np.where(lengths > 0, lengths, 1)[:, None]

    p, n = unit.shape
    strength = np.zeros((p, NEIGHBOURS), dtype=np.float32)
    neighbour = np.zeros((p, NEIGHBOURS), dtype=np.intp)
    weakest = np.full(p, 0 if p <= 2 * NEIGHBOURS else 1.5 / np.sqrt(n), dtype=np.float32)
    lock = threading.Lock()

    def search(corner: tuple[int, int]) -> None:
        top, left = corner
        tile = unit[top : top + TILE] @ unit[left : left + TILE].T
        with lock:
            neighbours.keep_strongest(tile, top, left, strength, neighbour, weakest)

    parallel_map(search, [(i, i + d) for d in range(0, p, TILE) for i in range(0, p - d, TILE)])
    found = strength > 0
    information = -np.log1p(-np.minimum(strength[found].astype(np.float64) ** 2, 1 - 1e-6))
    pairs = csr_array((information, (np.nonzero(found)[0], neighbour[found])), shape=(p, p))
    return pairs.maximum(pairs.T), n


def edge_price(information: "csr_array", n: int) -> float:
    """The gain that a learned edge must bring: Benjamini and Hochberg's cut, and at least BIC's."""
    from scipy.special import chdtrc, chdtri

    p = information.shape[0]
    gains = np.sort(information.data)[::-2] * max(n - 2, 0)  # each pair once, the strongest first
    level = FALSE_DISCOVERY_RATE / max(p * (p - 1) / 2, 1)
    found = np.flatnonzero(chdtrc(1, gains) <= level * np.arange(1, len(gains) + 1))
    return max(float(chdtri(1, level * (found.max(initial=0) + 1))), np.log(n))


def among(information: "csr_array", n: int, price: float, keys: np.ndarray) -> Candidates:
    """The earlier columns among each one's correlated, in an order that follows the strongest."""
    weights = information.copy()
    weights.data = np.maximum(weights.data - price / n, 0) ** 2
    weights.eliminate_zeros()
    rank = _ranks(weights, 1e-9 * (weights.sum(axis=1) + 1e-9 * keys))
    return Candidates.of(np.argsort(rank), price * _earlier(information, rank))


def _ranks(weights: "csr_array", head_start: Array) -> np.ndarray:
    return ordering.maximum_weight_ranks(*csr_parts(weights), head_start)


def _earlier(matrix: "csr_array", rank: np.ndarray) -> "csr_array":
    """True at the stored entries whose column ranks before their row."""
    from scipy.sparse import csr_array

    entries = matrix.tocoo()
    keep = rank[entries.col] < rank[entries.row]
    return csr_array((keep[keep], (entries.row[keep], entries.col[keep])), shape=matrix.shape)
