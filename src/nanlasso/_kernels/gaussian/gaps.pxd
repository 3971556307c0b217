# Tests for NaN without a branch, which random missing entries would mispredict.

from libc.math cimport isnan
from libc.stdint cimport int64_t

cdef extern from "vector.h":
    ctypedef void vectorised

cdef union Number:
    double value
    int64_t bits


cdef inline double or_else(double x, double otherwise) noexcept nogil:
    """x, unless it is NaN. A compiler may turn a conditional into a branch, but not this."""
    cdef Number first, second
    cdef int64_t known = -<int64_t>(x == x)
    first.value, second.value = x, otherwise
    first.bits = (first.bits & known) | (second.bits & ~known)
    return first.value


cdef inline Py_ssize_t list_missing(
    Py_ssize_t p, const double* z, Py_ssize_t* places,
) noexcept nogil:
    """Write the places of z's NaN to `places`, which has room for p, and return their number."""
    cdef Py_ssize_t j, count = 0
    for j in range(p):
        places[count] = j  # and then kept or not
        count += isnan(z[j]) != 0
    return count
