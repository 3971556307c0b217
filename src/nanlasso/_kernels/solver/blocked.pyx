"""Dense linear algebra in blocks that threads may share."""

from ..common.blas cimport axpy, lower_solve, scaled_gemm
from ..common.buffer cimport copy
from ..common.watch cimport VECTOR_COST, boundary, parts_for, share, spend

cdef extern from "vector.h" nogil:
    void subtract_four(Py_ssize_t n, const double* a, const double** x, double* y)

cdef enum:
    LEAF = 128  # a triangle of this side is left to BLAS, or of half that for many columns


cdef struct Product:
    bint trans
    Py_ssize_t m, n, k, parts
    const double* A
    const double* B
    double* C
    Py_ssize_t lda, ldb, ldc


cdef int subtract_gemm(
    bint trans, Py_ssize_t m, Py_ssize_t n, Py_ssize_t k, const double* A, Py_ssize_t lda,
    const double* B, Py_ssize_t ldb, double* C, Py_ssize_t ldc, Watch* watch,
) except -1 nogil:
    """C -= op(A) B, with C of m x n. Each part repacks B, so it must have many rows."""
    cdef double work = 2.0 * m * k * max(n, <Py_ssize_t>VECTOR_COST)
    cdef Py_ssize_t parts = parts_for(work, max(m // 256, min(m // 32, 2)))
    cdef Product job = Product(trans, m, n, k, parts, A, B, C, lda, ldb, ldc)
    return share(watch, _subtract_rows, &job, parts, work)


cdef int _subtract_rows(void* given, Py_ssize_t part, void* watch) except -1 nogil:
    cdef Product* j = <Product*>given
    cdef Py_ssize_t row = boundary(j.m, part, j.parts), end = boundary(j.m, part + 1, j.parts)
    scaled_gemm(j.trans, end - row, j.n, j.k, -1, j.A + row * (j.lda if j.trans else 1), j.lda,
                j.B, j.ldb, 1, j.C + row, j.ldc)
    return 0


cdef int subtract_columns(
    Py_ssize_t n_rows, Py_ssize_t n_columns, const double* M, Py_ssize_t stride,
    const double* coef, double* out, Watch* watch,
) except -1 nogil:
    """out -= M coef, reading only the columns that have a coefficient. It counts its own work."""
    cdef Py_ssize_t k, count = 0
    for k in range(n_columns):
        count += coef[k] != 0
    cdef double work = 2.0 * VECTOR_COST * n_rows * count
    cdef Py_ssize_t parts = parts_for(work, max(n_rows // 1024, min(n_rows // 64, 2)))
    cdef Product job = Product(False, n_rows, 1, n_columns, parts, M, coef, out, stride, 0, 0)
    share(watch, _subtract_used_columns, &job, parts, work)
    return spend(watch, work)


cdef int _subtract_used_columns(void* given, Py_ssize_t part, void* watch) except -1 nogil:
    cdef Product* j = <Product*>given
    cdef Py_ssize_t row = boundary(j.m, part, j.parts), end = boundary(j.m, part + 1, j.parts)
    cdef const double* columns[4]
    cdef double weights[4]
    cdef Py_ssize_t k, held = 0
    for k in range(j.k):
        if j.B[k] != 0:
            columns[held], weights[held] = j.A + k * j.lda + row, j.B[k]
            held = (held + 1) % 4
            if held == 0:
                subtract_four(end - row, weights, columns, j.C + row)
    for k in range(held):
        axpy(end - row, -weights[k], columns[k], j.C + row)
    return 0


cdef int solve_lower(
    bint trans, Py_ssize_t n, Py_ssize_t k, const double* L, Py_ssize_t ldl,
    double* B, Py_ssize_t ldb, Watch* watch,
) except -1 nogil:
    """B = op(L)^-1 B, with B of n x k, by halves: most of the work is then in products."""
    cdef Py_ssize_t top = boundary(n, 1, 2), rest = n - top
    cdef const double* corner = L + top * (ldl + 1)
    if n <= (LEAF if k == 1 else LEAF // 2) or k == 0:
        lower_solve(trans, n, k, L, ldl, B, ldb)
    elif trans:
        solve_lower(trans, rest, k, corner, ldl, B + top, ldb, watch)
        subtract_gemm(trans, top, k, rest, L + top, ldl, B + top, ldb, B, ldb, watch)
        solve_lower(trans, top, k, L, ldl, B, ldb, watch)
    else:
        solve_lower(trans, top, k, L, ldl, B, ldb, watch)
        subtract_gemm(trans, rest, k, top, L + top, ldl, B, ldb, B + top, ldb, watch)
        solve_lower(trans, rest, k, corner, ldl, B + top, ldb, watch)
    return 0


cdef struct Compaction:
    double* M
    const Py_ssize_t* kept
    Py_ssize_t n_rows, count, parts


cdef int keep_columns(
    Py_ssize_t n_rows, double* M, const Py_ssize_t* kept, Py_ssize_t count, Watch* watch,
) except -1 nogil:
    """Move the ascending columns `kept` to the front."""
    cdef double work = 2.0 * VECTOR_COST * n_rows * count
    cdef Compaction job = Compaction(M, kept, n_rows, count, parts_for(work, n_rows // 256))
    return share(watch, _keep_rows, &job, job.parts, work)


cdef int _keep_rows(void* given, Py_ssize_t part, void* watch) except -1 nogil:
    cdef Compaction* j = <Compaction*>given
    cdef Py_ssize_t k, n = j.n_rows
    cdef Py_ssize_t row = boundary(n, part, j.parts), end = boundary(n, part + 1, j.parts)
    for k in range(j.count):
        copy(end - row, j.M + j.kept[k] * n + row, j.M + k * n + row)
    return 0
