# The product of a large matrix with up to four vectors, in about the time of reading it once.

from .blas cimport gemm
from .buffer cimport copy, fill

cdef extern from "vector.h" nogil:
    void eight_dots(Py_ssize_t, const double**, const double*, double*)
    void add_eight_dots(Py_ssize_t, const double**, const double*, Py_ssize_t, double*, Py_ssize_t)
    void add_eight_multiples(Py_ssize_t, const double**, const double*, double*, Py_ssize_t)

cdef enum:
    WIDTH = 4


cdef inline void add_narrow_product(
    bint trans, Py_ssize_t m, Py_ssize_t width, Py_ssize_t k, const double* A, Py_ssize_t lda,
    const double* V, double* C, Py_ssize_t ldc,
) noexcept nogil:
    """C += op(A) V, with C of m x width. `width` is 1 or WIDTH, and V is in row-major order."""
    if width == 1:
        gemm(trans, m, 1, k, A, lda, V, k, 1, C, ldc)
    elif trans:
        _add_dots(m, k, A, lda, V, C, ldc)
    else:
        _add_multiples(m, k, A, lda, V, C, ldc)


cdef inline void add_dots_backwards(
    Py_ssize_t m, Py_ssize_t k, const double* A, Py_ssize_t lda, const double* v, double* out,
) noexcept nogil:
    """out += A'v, from the last column: a product A x leaves those in the cache, and then finds
    the first ones there.
    """
    cdef const double* columns[8]
    cdef double sums[8]
    cdef Py_ssize_t j, end
    for end in range(m, 0, -8):
        for j in range(8):
            columns[j] = A + max(end - 1 - j, 0) * lda
        eight_dots(k, columns, v, sums)
        for j in range(min(end, 8)):
            out[end - 1 - j] += sums[j]


cdef inline void _add_dots(
    Py_ssize_t m, Py_ssize_t k, const double* A, Py_ssize_t lda, const double* V,
    double* C, Py_ssize_t ldc,
) noexcept nogil:
    cdef const double* columns[8]
    cdef Py_ssize_t i, j
    for i in range(0, m, 8):
        for j in range(8):
            columns[j] = A + min(i + j, m - 1) * lda
        add_eight_dots(k, columns, V, min(m - i, 8), C + i, ldc)


cdef inline void _add_multiples(
    Py_ssize_t m, Py_ssize_t k, const double* A, Py_ssize_t lda, const double* V,
    double* C, Py_ssize_t ldc,
) noexcept nogil:
    """The columns of A whose row of V is zero are not read."""
    cdef const double* columns[8]
    cdef double weights[8 * WIDTH]
    cdef Py_ssize_t j, held = 0
    for j in range(k):
        if not _is_zero(V + j * WIDTH):
            columns[held] = A + j * lda
            copy(WIDTH, V + j * WIDTH, weights + held * WIDTH)
            held += 1
        if held == 8 or (held > 0 and j == k - 1):
            while held < 8:
                columns[held] = columns[0]
                fill(WIDTH, 0, weights + held * WIDTH)
                held += 1
            add_eight_multiples(m, columns, weights, C, ldc)
            held = 0


cdef inline bint _is_zero(const double* row) noexcept nogil:
    return row[0] == 0 and row[1] == 0 and row[2] == 0 and row[3] == 0
