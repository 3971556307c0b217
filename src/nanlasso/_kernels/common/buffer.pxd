# Heap arrays that grow without the GIL. Their owner frees them.

from libc.stdlib cimport realloc
from libc.string cimport memmove


cdef inline void* resized(void* block, Py_ssize_t size) except NULL nogil:
    """realloc, which leaves the block as it was on failure."""
    cdef void* moved = realloc(block, max(size, 1))
    if moved == NULL:
        with gil:
            raise MemoryError
    return moved


cdef inline double* doubles(double* block, Py_ssize_t count) except NULL nogil:
    return <double*>resized(block, count * sizeof(double))


cdef inline Py_ssize_t* indices(Py_ssize_t* block, Py_ssize_t count) except NULL nogil:
    return <Py_ssize_t*>resized(block, count * sizeof(Py_ssize_t))


cdef inline void copy(Py_ssize_t count, const double* source, double* target) noexcept nogil:
    memmove(target, source, count * sizeof(double))


cdef inline void fill(Py_ssize_t count, double value, double* target) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        target[i] = value


cdef struct Scratch:
    double* values
    Py_ssize_t capacity


cdef inline double* reserve(Scratch* scratch, Py_ssize_t count) except NULL nogil:
    """At least `count` values. Those already there are kept."""
    if count > scratch.capacity or scratch.values == NULL:
        scratch.values = doubles(scratch.values, count)
        scratch.capacity = count
    return scratch.values


cdef struct Square:
    double* values  # column-major
    Py_ssize_t stride  # also the largest size that fits


cdef inline int grow(
    Square* matrix, Py_ssize_t used, Py_ssize_t size, Py_ssize_t limit,
) except -1 nogil:
    """Make room for size x size, and some to spare up to `limit`, keeping used x used."""
    cdef Py_ssize_t column, stride
    if size <= matrix.stride:
        return 0
    # An odd multiple of a cache line keeps the columns out of each other's cache sets.
    stride = (max(size, min(size + size // 2, limit)) + 7) // 16 * 16 + 8
    matrix.values = doubles(matrix.values, stride * stride)
    for column in range(used - 1, 0, -1):
        copy(used, matrix.values + column * matrix.stride, matrix.values + column * stride)
    matrix.stride = stride
    return 0
