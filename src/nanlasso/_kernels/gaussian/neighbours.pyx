"""Each column's most correlated others, kept as tiles of the correlation matrix go by."""

from libc.math cimport fabsf


cdef inline void offer(
    Py_ssize_t k, float* strength, Py_ssize_t* neighbour, float value, Py_ssize_t column,
) noexcept nogil:
    """Insert into a sorted list of k. Ties go to the lower index, so no order of offers matters."""
    cdef Py_ssize_t a = k
    while a and (value > strength[a - 1] or value == strength[a - 1] and column < neighbour[a - 1]):
        a -= 1
        if a + 1 < k:
            strength[a + 1], neighbour[a + 1] = strength[a], neighbour[a]
    if a < k:
        strength[a], neighbour[a] = value, column


def keep_strongest(
    const float[:, ::1] tile, Py_ssize_t top, Py_ssize_t left, float[:, ::1] strength,
    Py_ssize_t[:, ::1] neighbour, float[::1] weakest,
):
    """Offer each entry above the diagonal to both its columns. The tile starts at (top, left).

    `weakest` is the least strength that each column still takes.
    """
    cdef Py_ssize_t k = strength.shape[1], i, j
    cdef float value
    with nogil:
        for i in range(top, top + tile.shape[0]):
            for j in range(max(left, i + 1), left + tile.shape[1]):
                value = fabsf(tile[i - top, j - left])
                if value >= weakest[i]:
                    offer(k, &strength[i, 0], &neighbour[i, 0], value, j)
                    weakest[i] = max(weakest[i], strength[i, k - 1])
                if value >= weakest[j]:
                    offer(k, &strength[j, 0], &neighbour[j, 0], value, i)
                    weakest[j] = max(weakest[j], strength[j, k - 1])
