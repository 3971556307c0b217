from ..common.watch cimport Watch

cdef int subtract_gemm(
    bint trans, Py_ssize_t m, Py_ssize_t n, Py_ssize_t k, const double* A, Py_ssize_t lda,
    const double* B, Py_ssize_t ldb, double* C, Py_ssize_t ldc, Watch* watch,
) except -1 nogil
cdef int solve_lower(
    bint trans, Py_ssize_t n, Py_ssize_t k, const double* L, Py_ssize_t ldl,
    double* B, Py_ssize_t ldb, Watch* watch,
) except -1 nogil
cdef int subtract_columns(
    Py_ssize_t n_rows, Py_ssize_t n_columns, const double* M, Py_ssize_t stride,
    const double* coef, double* out, Watch* watch,
) except -1 nogil
cdef int keep_columns(
    Py_ssize_t n_rows, double* M, const Py_ssize_t* kept, Py_ssize_t count, Watch* watch,
) except -1 nogil
