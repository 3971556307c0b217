cdef inline double kth_largest(
    const double* values, Py_ssize_t count, Py_ssize_t k, double* heap,
) noexcept nogil:
    """The k-th largest of `count` non-negative values, through a heap of the k largest so far."""
    cdef Py_ssize_t i, parent, child
    for i in range(k):
        heap[i] = 0
    for i in range(count):
        if values[i] <= heap[0]:
            continue
        parent, child = 0, 1
        while child < k:
            child += child + 1 < k and heap[child + 1] < heap[child]
            if heap[child] >= values[i]:
                break
            heap[parent] = heap[child]
            parent, child = child, 2 * child + 1
        heap[parent] = values[i]
    return heap[0]


cdef inline Py_ssize_t keep_best(
    Py_ssize_t* items, double* scores, Py_ssize_t count, Py_ssize_t limit, double* heap,
) noexcept nogil:
    """Cut both lists down to the `limit` best scores, in their order. Returns the new length."""
    cdef Py_ssize_t i, ties = limit, kept = 0
    cdef double cutoff
    if count <= limit:
        return count
    cutoff = kth_largest(scores, count, limit, heap)
    for i in range(limit):
        ties -= heap[i] > cutoff
    for i in range(count):
        if scores[i] > cutoff or (scores[i] == cutoff and ties > 0):
            ties -= scores[i] == cutoff
            items[kept], scores[kept] = items[i], scores[i]
            kept += 1
    return kept
