"""Passes over the caller's table, of any strides: column moments, and the change of units."""

from libc.math cimport INFINITY

from ..common.blas cimport real


cdef inline Py_ssize_t strip_width(const real[:, :] X) noexcept nogil:
    """Rows are read whole, or a few columns at a time where it is columns that are contiguous."""
    return 8 if 0 < X.strides[0] < X.strides[1] else max(X.shape[1], 1)


def extremes(
    const real[:, :] X, double[::1] count, double[::1] low, double[::1] high,
):
    """Each column's number of observed entries, and the least and greatest of them."""
    cdef Py_ssize_t i, j, left = 0, width = strip_width(X)
    cdef double x
    with nogil:
        count[:] = 0
        low[:] = INFINITY
        high[:] = -INFINITY
        while left < X.shape[1]:
            for i in range(X.shape[0]):
                for j in range(left, min(left + width, X.shape[1])):
                    x = X[i, j]
                    count[j] += x == x
                    low[j] = x if x < low[j] else low[j]
                    high[j] = x if x > high[j] else high[j]
            left += width


def power_sums(
    const real[:, :] X, const double[::1] origin, const double[::1] gain,
    double[::1] first, double[::1] second,
):
    """Each column's sum of u and of u^2 over its observed entries, for u = gain (x - origin)."""
    cdef Py_ssize_t i, j, left = 0, width = strip_width(X)
    cdef double u
    cdef double[2] choice = [0, 0]  # an index, unlike a branch, costs nothing to mispredict
    with nogil:
        first[:] = 0
        second[:] = 0
        while left < X.shape[1]:
            for i in range(X.shape[0]):
                for j in range(left, min(left + width, X.shape[1])):
                    choice[1] = u = gain[j] * (X[i, j] - origin[j])
                    u = choice[u == u]
                    first[j] += u
                    second[j] += u * u
            left += width


def standardise(
    const real[:, :] X, const Py_ssize_t[::1] columns, const double[::1] mean,
    const double[::1] gain, double[:, ::1] Z,
):
    """Z[:, k] = gain[j] (X[:, j] - mean[j]), for j = columns[k]"""
    cdef Py_ssize_t i, j, k
    with nogil:
        for i in range(Z.shape[0]):
            for k in range(Z.shape[1]):
                j = columns[k]
                Z[i, k] = gain[j] * (X[i, j] - mean[j])


def complete(
    const real[:, :] X, const Py_ssize_t[::1] position, const double[::1] mean,
    const double[::1] scale, const double[:, ::1] Z, double[:, ::1] out,
):
    """out[:, j] = X[:, j] where observed, else mean[j] + scale[j] Z[:, position[j]]"""
    cdef Py_ssize_t i, j
    cdef double x
    cdef double[2] choice
    with nogil:
        for i in range(X.shape[0]):
            for j in range(X.shape[1]):
                choice[0] = mean[j] + scale[j] * Z[i, position[j]]
                choice[1] = x = X[i, j]
                out[i, j] = choice[x == x]
