"""Each column's median and tails, by selection, which takes linear time where a sort does not."""

import numpy as np

from libc.math cimport INFINITY, nextafter


cdef inline Py_ssize_t partition(double* x, Py_ssize_t n, double pivot) noexcept nogil:
    """Move the values below the pivot to the front, without a branch, and return their number."""
    cdef Py_ssize_t i, below = 0
    cdef double value
    for i in range(n):
        value = x[i]
        x[i] = x[below]
        x[below] = value
        below += value < pivot
    return below


cdef double select(double* x, Py_ssize_t n, Py_ssize_t k) noexcept nogil:
    """Put the value of rank k at x[k], with none larger before it or smaller after it."""
    cdef Py_ssize_t below
    cdef double a, b, pivot
    while n > 1:
        a, b = x[n // 7], x[n - 1 - n // 5]
        pivot = max(min(a, b), min(max(a, b), x[n // 2]))
        below = partition(x, n, pivot)
        if below == 0:  # the pivot is the least, and is set aside with its equals
            below = partition(x, n, nextafter(pivot, INFINITY))
            if k < below:
                break
        if k < below:
            n = below
        else:
            x, n, k = x + below, n - below, k - below
    return x[k]


cdef void summarise(double* x, Py_ssize_t n, double* out) noexcept nogil:
    cdef Py_ssize_t i, half = n // 2, n_below = 0, n_above = 0
    cdef double upper = select(x, n, half), lower = upper if n % 2 else x[0], median
    for i in range(half):
        lower = max(lower, x[i])
    median = lower / 2 + upper / 2
    for i in range(n):
        n_below += x[i] < median
        n_above += x[i] > median
    out[0], out[1] = n, median
    out[2] = select(x, max(half, 1), (n_below + 5) // 10)
    out[3] = select(x + half, n - half, n - 1 - half - (n_above + 5) // 10)


def median_and_tails(const double[:, ::1] columns):
    """For each row of `columns`: its count of values, their median, and the values that lie nine
    tenths of the way through those below and those above it. All are 0 if there is no value.
    """
    cdef double[:, ::1] out = np.zeros((columns.shape[0], 4))
    cdef double[::1] values = np.empty(columns.shape[1] + 1)
    cdef Py_ssize_t i, j, n
    with nogil:
        for j in range(columns.shape[0]):
            n = 0
            for i in range(columns.shape[1]):
                values[n] = columns[j, i]
                n += columns[j, i] == columns[j, i]
            if n:
                summarise(&values[0], n, &out[j, 0])
    return np.asarray(out).T
