"""An order of a graph's nodes in which each has its closest neighbours just before it."""

import numpy as np


cdef inline Py_ssize_t winner(
    const double[::1] score, Py_ssize_t a, Py_ssize_t b,
) noexcept nogil:
    return b if score[b] > score[a] else a


cdef inline void replay(
    Py_ssize_t[::1] tree, const double[::1] score, Py_ssize_t node,
) noexcept nogil:
    """Bring the tournament up to date after a change to one node's score."""
    cdef Py_ssize_t slot = (score.shape[0] + node) // 2
    while slot:
        tree[slot] = winner(score, tree[2 * slot], tree[2 * slot + 1])
        slot //= 2


def maximum_weight_ranks(
    const Py_ssize_t[::1] indptr, const Py_ssize_t[::1] indices, const double[::1] weight,
    double[::1] score,
):
    """Each node's rank, when the next is always that with the most weight to those before it.

    `score` holds a small head start for each node, which settles ties, and is used up.
    With equal weights this is Tarjan and Yannakakis's maximum cardinality search: on a chordal
    graph, each node's earlier neighbours then form a clique.
    """
    cdef Py_ssize_t p = score.shape[0], slot, step, node, edge
    ranks = np.full(p, -1, np.intp)
    cdef Py_ssize_t[::1] rank = ranks, tree = np.tile(np.arange(p, dtype=np.intp), 2)
    with nogil:
        for slot in reversed(range(1, p)):
            tree[slot] = winner(score, tree[2 * slot], tree[2 * slot + 1])
        for step in range(p):
            node = tree[1]
            rank[node], score[node] = step, -1
            replay(tree, score, node)
            for edge in range(indptr[node], indptr[node + 1]):
                if rank[indices[edge]] < 0:
                    score[indices[edge]] += weight[edge]
                    replay(tree, score, indices[edge])
    return ranks
