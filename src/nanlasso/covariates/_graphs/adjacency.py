"""Graphs, as boolean CSR arrays, and the Markov blanket of a node."""

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._inputs.matrices import csr_parts, read_square
from ..._kernels.gaussian import blanket

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def read_adjacency(adjacency: Any) -> "csr_array":
    """The undirected graph of a matrix's nonzero entries: symmetric, boolean, with no loops."""
    return graph_of(read_square(adjacency, "adjacency"))


def graph_of(matrix: "csr_array", nodes: np.ndarray | None = None, size: int = 0) -> "csr_array":
    """The graph of the stored entries. It may be placed on the sorted `nodes` of `size`."""
    from scipy.sparse import csr_array

    stored = matrix.tocsr()
    rows = np.repeat(np.arange(stored.shape[0]), np.diff(stored.indptr))
    indptr, columns, shape = stored.indptr, stored.indices, stored.shape
    if nodes is not None:
        indptr = indptr[np.searchsorted(nodes, np.arange(size + 1))]
        rows, columns, shape = nodes[rows], nodes[columns], (size, size)
    links = csr_array((rows != columns, columns, indptr), shape=shape)
    return (links + links.T).sorted_indices()


def markov_blanket(adjacency: Any, observed: Any, node: int) -> np.ndarray:
    """The observed nodes that determine a missing node's conditional mean, as sorted indices.

    They are the first observed nodes on the walks that start at `node`. `observed` is a boolean
    mask over the nodes. `node` itself is taken as missing, whatever the mask says.
    """
    indptr, indices, _ = csr_parts(read_adjacency(adjacency))
    p = len(indptr) - 1
    mask = np.asarray(observed)
    if mask.shape != (p,) or not np.isin(mask, (0, 1)).all():
        raise ValueError(f"observed must be a boolean mask with one entry for each of {p} nodes.")
    if not isinstance(node, Integral) or not 0 <= node < p:
        raise ValueError(f"node must be an integer from 0 to {p - 1}, not {node!r}.")
    if not len(indices):
        return indices
    mask = mask.astype(bool)
    found = np.empty(p, dtype=np.intp)
    found = found[1 : blanket.search(indptr, indices, mask, node, np.zeros(p, dtype=bool), found)]
    return np.sort(found[mask[found]])
