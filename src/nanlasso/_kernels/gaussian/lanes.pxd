# Several rows side by side, each in its own lane of a vector: 8 in float64, or 16 in float32.
#
# Every lane takes the same steps over all the columns, and a mask of its NaN does the rest. That
# is more arithmetic than a search for each row's components, but no branch depends on the data.
# One column's lanes fill a cache line, and `h` runs over the processor's vectors in that line.

from libc.string cimport memset

from ..common.blas cimport real
from .gaps cimport or_else, vectorised

cdef extern from "vector.h":
    ctypedef float float_pack
    ctypedef double double_pack
    enum:
        FLOAT_PACKS "PACKS(float_pack)"
        DOUBLE_PACKS "PACKS(double_pack)"


cdef inline void* aligned(void* room) noexcept nogil:
    """The start of the next cache line."""
    return <char*>room + 64 - <size_t>room % 64


cdef inline void clear(void* lines, Py_ssize_t count) noexcept nogil:
    """Zero a few cache lines. One at a time, they can stay in registers."""
    cdef Py_ssize_t k
    for k in range(2 * count):
        memset(<char*>lines + 32 * k, 0, 32)


cdef inline vectorised read_lanes(
    const double* Z, Py_ssize_t n, Py_ssize_t p, real* z, real* lost,
) noexcept nogil:
    """Put the first of n rows side by side, with 0 for NaN and 1 in `lost` there.

    The last row stands in for any that are short.
    """
    cdef Py_ssize_t j, lane, lanes = 64 // sizeof(real)
    cdef const double* rows[16]
    cdef real value
    for lane in range(lanes):
        rows[lane] = Z + min(lane, n - 1) * p
    for j in range(p):
        for lane in range(lanes):
            z[j * lanes + lane] = rows[lane][j]
    for j in range(p * lanes):
        value = z[j]
        lost[j] = 0 if value == value else 1
        z[j] = value if value == value else 0


cdef inline vectorised write_lanes(
    const real* x, Py_ssize_t n, Py_ssize_t p, double* Z,
) noexcept nogil:
    """Fill the missing entries of the first of n rows, from a tile of x that stays in cache."""
    cdef Py_ssize_t left, j, lane, lanes = 64 // sizeof(real)
    for left in range(0, p, 128):
        for lane in range(min(lanes, n)):
            for j in range(left, min(left + 128, p)):
                Z[lane * p + j] = or_else(Z[lane * p + j], x[j * lanes + lane])
