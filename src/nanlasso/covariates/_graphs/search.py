"""Candidate parents when no graph is given, from the correlations and from the last round's fit."""

import threading
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._kernels.gaussian import neighbours
from ..._util.moments import reciprocal
from ..._util.threads import BLOCK_ENTRIES, even_blocks, parallel_map
from .adjacency import graph_of
from .parents import Candidates, earlier, in_band, ranks, short_rows
from .sample import Sample

if TYPE_CHECKING:
    from scipy.sparse import csr_array

NEIGHBOURS = 16
FALSE_DISCOVERY_RATE = 0.1
#: Rows are left out of the search for correlations until it costs no more than this.
SEARCH_FLOPS = 1e11
SEARCH_ROWS = 256
#: Correlations are found in tiles of this size, and in an ordered table within this window.
TILE, WINDOW = 512, 1536
#: Columns this close in the table are candidates, if the table's order means something.
BAND = 16
#: The price of an edge that is at most two steps away in the last round's graph.
NEARBY_PRICE = 5.0


class Proposer:
    """Each call gives a round's candidates. `parents` are those that the last round chose."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        p = len(sample.Z)
        # In a very wide table whose order matters, the search need not look far.
        for reach in [WINDOW, p] if p > 4 * WINDOW else [p]:
            self.information, self.n = _correlated(sample, reach)
            self.price = self._price(min(_discoveries(self.information, self.n), p))
            self.in_order = _follows_column_order(sample, self.information, self.price / self.n)
            if self.in_order:
                break

    def __call__(self, parents: Candidates | None) -> Candidates:
        p = len(self.sample.Z)
        if parents is not None:
            self.price = self._price(parents.indptr[-1])
        rank = np.arange(p) if self.in_order else self._ranks()
        offers = [(self.information, self.price)]
        if self.in_order:
            offers.append((in_band(p, BAND).matrix(), np.log(self.sample.n_rows)))
        if parents is not None:
            # Dependence can hide from correlation, but seldom far from the edges found so far.
            edges = graph_of(parents.matrix())
            few = short_rows(edges)
            offers.append((edges + few.T @ few, NEARBY_PRICE))
        # A pair that is offered twice has the lower price.
        inverses: Any = (earlier(pairs, rank) / price for pairs, price in offers)
        prices = reduce(lambda a, b: a.maximum(b), inverses)
        prices.data = 1 / prices.data
        return Candidates.of(np.argsort(rank), prices)

    def _ranks(self) -> np.ndarray:
        """An order that follows the correlations which are worth an edge, the strongest first."""
        weights = self.information.copy()
        weights.data = np.maximum(weights.data - self.price / self.n, 0) ** 2
        weights.eliminate_zeros()
        return ranks(weights, 1e-9 * (weights.sum(axis=1) + 1e-9 * self.sample.keys))

    def _price(self, n_edges: int) -> float:
        """The gain at which few of so many edges are false, and at least that of BIC."""
        from scipy.special import chdtri

        level = _level(len(self.sample.Z)) * max(n_edges, 1)
        return max(float(chdtri(1, level)), np.log(self.sample.n_rows), 1)


def _follows_column_order(sample: Sample, information: "csr_array", threshold: float) -> bool:
    """Whether the table's order is a good one, as for spectra, time points and genotypes.

    It is if most columns that have a strong partner have one nearly as good within two places,
    and do better there than half the table away.
    """
    Z = sample.Z[:, : sample.n_rows]
    p, length = len(Z), np.sqrt(np.einsum("ij,ij->i", Z, Z), dtype=np.float64)

    def best_at(lags: tuple[int, int]) -> np.ndarray:
        best = np.zeros(p)
        for lag in lags:
            products = np.einsum("ij,ij->i", Z[lag:], Z[:-lag])
            r = np.abs(products) * reciprocal(length[lag:] * length[:-lag], 0.0)
            best[lag:], best[:-lag] = np.maximum(best[lag:], r), np.maximum(best[:-lag], r)
        return best

    strongest = information.max(axis=1).toarray().ravel()
    linked = strongest > threshold
    if linked.sum() < BAND:
        return False
    near, far = np.array(parallel_map(best_at, [(1, 2), (p // 2 - 1, p // 2)]))[:, linked]
    nearly_best = near > 0.75 * np.sqrt(-np.expm1(-strongest[linked]))
    return bool(nearly_best.mean() > 0.5 and (near > far).mean() > 0.7)


def _correlated(sample: Sample, reach: int) -> tuple["csr_array", int]:
    """Each column's strongest correlations within about `reach`, and the number of rows used.

    The result is symmetric, and holds -log(1 - r^2). No p x p array is made.
    """
    from scipy.sparse import csr_array

    flops = float(len(sample.Z)) ** 2 * sample.n_rows
    stride = min(np.ceil(flops / SEARCH_FLOPS), sample.n_rows // SEARCH_ROWS)
    Z = sample.Z[:, : sample.n_rows : max(int(stride), 1)]
    p, n = Z.shape
    unit = np.empty((p, n), np.float32)

    def normalise(part: slice) -> None:
        block = np.subtract(Z[part], Z[part].mean(axis=1, keepdims=True), out=unit[part])
        lengths = np.sqrt(np.einsum("ij,ij->i", block, block))
        block /= np.where(lengths > 0, lengths, 1)[:, None]

    parallel_map(normalise, even_blocks(p, n, 4 * BLOCK_ENTRIES))
    strength = np.zeros((p, NEIGHBOURS), dtype=np.float32)
    neighbour = np.zeros((p, NEIGHBOURS), dtype=np.intp)
    weakest = np.full(p, 0 if p <= 2 * NEIGHBOURS else 1.5 / np.sqrt(n), dtype=np.float32)
    lock = threading.Lock()

    def search(corner: tuple[int, int]) -> None:
        top, left = corner
        tile = unit[top : top + TILE] @ unit[left : left + TILE].T
        with lock:
            neighbours.keep_strongest(tile, top, left, strength, neighbour, weakest)

    parallel_map(search, [(i, i + d) for d in range(0, reach, TILE) for i in range(0, p - d, TILE)])
    found = strength > 0
    information = -np.log1p(-np.minimum(strength[found].astype(np.float64) ** 2, 1 - 1e-6))
    indptr = np.append(0, np.cumsum(found.sum(axis=1)))
    pairs = csr_array((information, neighbour[found], indptr), shape=(p, p)).sorted_indices()
    return pairs.maximum(pairs.T), n


def _discoveries(information: "csr_array", n: int) -> int:
    """The number of correlations that pass Benjamini and Hochberg's test."""
    from scipy.special import chdtrc, chdtri

    gains, level = information.data * max(n - 2, 0), _level(information.shape[0])
    gains = gains[gains >= chdtri(1, level * max(len(gains) / 2, 1))]  # no other can pass
    gains = np.sort(gains)[::-2]  # each pair once, the strongest first
    passed = chdtrc(1, gains) <= level * np.arange(1, len(gains) + 1)
    return int(np.flatnonzero(passed).max(initial=-1)) + 1


def _level(p: int) -> float:
    """The significance level that each discovery among p columns' pairs adds."""
    return FALSE_DISCOVERY_RATE / max(p * (p - 1) / 2, 1)
