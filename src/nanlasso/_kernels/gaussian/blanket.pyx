"""The Markov blanket of a missing entry, by breadth-first search over a CSR graph."""


cdef Py_ssize_t search_blanket(
    const Py_ssize_t* indptr, const Py_ssize_t* indices, const unsigned char* observed,
    Py_ssize_t node, Py_ssize_t limit, unsigned char* seen, Py_ssize_t* found,
) noexcept nogil:
    """List the nodes that walks from `node` reach before they pass an observed one.

    `found` receives `node` and then the others, nearest first and at most `limit` in all; their
    number is returned. The observed ones after `node` are its blanket, and the rest are its
    component. `seen` has a zero for each node, before and after, so a search costs what it finds.
    """
    cdef Py_ssize_t head = 0, size = 1, edge, other
    found[0] = node
    seen[node] = True
    while head < size < limit:
        if head == 0 or not observed[found[head]]:
            for edge in range(indptr[found[head]], indptr[found[head] + 1]):
                other = indices[edge]
                if not seen[other]:
                    seen[other] = True
                    found[size] = other
                    size += 1
                    if size == limit:
                        break
        head += 1
    for head in range(size):
        seen[found[head]] = False
    return size


def search(
    const Py_ssize_t[::1] indptr, const Py_ssize_t[::1] indices, const unsigned char[::1] observed,
    Py_ssize_t node, unsigned char[::1] seen, Py_ssize_t[::1] found,
):
    """`search_blanket` with no limit. The graph must have an edge."""
    cdef Py_ssize_t size
    with nogil:
        size = search_blanket(
            &indptr[0], &indices[0], &observed[0], node, found.shape[0], &seen[0], &found[0]
        )
    return size
