# BLAS and LAPACK with arguments by value. Matrices are column-major, and symmetric or triangular
# ones use their upper triangle (the lower triangle of a C-ordered array).
# Callers keep every dimension below 2^31; `_inputs` refuses larger data.

from nanlasso_blas_int cimport blas_int
from scipy.linalg.cython_blas cimport (
    daxpy, ddot, dgemm, dgemv, drot, dsymv, dsyrk, dtrsm, dtrsv, saxpy, sdot, strsv,
)
from scipy.linalg.cython_lapack cimport dpotrf, dpotri, spotrf

ctypedef fused real:
    float
    double


cdef inline char* _flag(bint transposed) noexcept nogil:
    return <char*>"T" if transposed else <char*>"N"


cdef inline double dot(blas_int n, const real* x, const real* y) noexcept nogil:
    """x'y"""
    cdef blas_int one = 1
    if real is double:
        return ddot(&n, <double*>x, &one, <double*>y, &one)
    else:
        return sdot(&n, <float*>x, &one, <float*>y, &one)


cdef inline void axpy(blas_int n, double a, const real* x, real* y) noexcept nogil:
    """y += a x"""
    cdef blas_int one = 1
    cdef real scale = <real>a
    if real is double:
        daxpy(&n, &scale, <double*>x, &one, y, &one)
    else:
        saxpy(&n, &scale, <float*>x, &one, y, &one)


cdef inline void rot(blas_int n, double* x, double* y, double c, double s) noexcept nogil:
    """(x, y) = (c x + s y, c y - s x)"""
    cdef blas_int one = 1
    drot(&n, x, &one, y, &one, &c, &s)


cdef inline void gemm(
    bint trans, blas_int m, blas_int n, blas_int k, const double* A, blas_int lda,
    const double* B, blas_int ldb, double b, double* C, blas_int ldc,
) noexcept nogil:
    """C = op(A) B + b C, with C of m x n and inner dimension k, which is not 0"""
    scaled_gemm(trans, m, n, k, 1, A, lda, B, ldb, b, C, ldc)


cdef inline void scaled_gemm(
    bint trans, blas_int m, blas_int n, blas_int k, double a, const double* A, blas_int lda,
    const double* B, blas_int ldb, double b, double* C, blas_int ldc,
) noexcept nogil:
    """C = a op(A) B + b C"""
    cdef blas_int step = 1, rows = k if trans else m, columns = m if trans else k
    if n == 1:
        dgemv(_flag(trans), &rows, &columns, &a, <double*>A, &lda, <double*>B, &step, &b, C, &step)
    else:
        dgemm(_flag(trans), <char*>"N", &m, &n, &k, &a,
              <double*>A, &lda, <double*>B, &ldb, &b, C, &ldc)


cdef inline void symv(
    blas_int n, double a, const double* A, blas_int lda, const double* x, double* y,
) noexcept nogil:
    """y += a A x"""
    cdef double keep = 1
    cdef blas_int one = 1
    dsymv(<char*>"U", &n, &a, <double*>A, &lda, <double*>x, &one, &keep, y, &one)


cdef inline void syrk(
    bint trans, blas_int n, blas_int k, double a, const double* A, blas_int lda,
    double b, double* C, blas_int ldc,
) noexcept nogil:
    """C = a op(A) op(A)' + b C, with C of n x n and inner dimension k"""
    dsyrk(<char*>"U", _flag(trans), &n, &k, &a, <double*>A, &lda, &b, C, &ldc)


cdef inline void trsv(bint trans, blas_int n, const real* R, blas_int ldr, real* x) noexcept nogil:
    """x = op(R)^-1 x"""
    cdef blas_int one = 1
    if real is double:
        dtrsv(<char*>"U", _flag(trans), <char*>"N", &n, <double*>R, &ldr, x, &one)
    else:
        strsv(<char*>"U", _flag(trans), <char*>"N", &n, <float*>R, &ldr, x, &one)


cdef inline void trsm(
    bint trans, blas_int n, blas_int k, const double* R, blas_int ldr, double* B, blas_int ldb,
) noexcept nogil:
    """B = op(R)^-1 B, with B of n x k"""
    cdef double one = 1
    dtrsm(<char*>"L", <char*>"U", _flag(trans), <char*>"N", &n, &k, &one, <double*>R, &ldr, B, &ldb)


cdef inline bint potrf(blas_int n, real* A, blas_int lda) noexcept nogil:
    """Overwrite A with R, where R'R = A. False if A is not positive definite."""
    cdef blas_int info = 0
    if real is double:
        dpotrf(<char*>"U", &n, A, &lda, &info)
    else:
        spotrf(<char*>"U", &n, A, &lda, &info)
    return info == 0


cdef inline void potri(blas_int n, double* R, blas_int ldr) noexcept nogil:
    """Overwrite R with (R'R)^-1."""
    cdef blas_int info = 0
    dpotri(<char*>"U", &n, R, &ldr, &info)


cdef inline void lower_solve(
    bint trans, blas_int n, blas_int k, const double* L, blas_int ldl, double* B, blas_int ldb,
) noexcept nogil:
    """B = op(L)^-1 B, with L lower triangular and B of n x k"""
    cdef double one = 1
    cdef blas_int step = 1
    cdef Py_ssize_t column
    if n == 0:
        return
    if k > 3:
        dtrsm(<char*>"L", <char*>"L", _flag(trans), <char*>"N", &n, &k, &one,
              <double*>L, &ldl, B, &ldb)
        return
    for column in range(k):  # trsm repacks L, which a few columns do not repay
        dtrsv(<char*>"L", _flag(trans), <char*>"N", &n, <double*>L, &ldl, B + column * ldb, &step)
