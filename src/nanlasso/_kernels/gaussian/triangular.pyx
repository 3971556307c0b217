"""Triangular solves in place on parts of C-ordered arrays. scipy's would copy, and hold the GIL."""

from nanlasso_blas_int cimport blas_int
from scipy.linalg.cython_blas cimport dtrsm, strsm

from ..common.blas cimport real


def solve(const real[:, :] L, real[:, :] B, bint right, bint transposed):
    """B = op(L)^-1 B, or B op(L)^-1 on the `right`, for a lower-triangular L.

    Each row of both must be contiguous, and neither may be empty.
    """
    # BLAS sees the transposes, so it has an upper triangle on the other side.
    cdef char* side = <char*>"L" if right else <char*>"R"
    cdef char* op = <char*>"T" if transposed else <char*>"N"
    cdef blas_int m = B.shape[1], n = B.shape[0]
    cdef blas_int ldl = max(L.strides[0] // L.itemsize, L.shape[1])
    cdef blas_int ldb = max(B.strides[0] // B.itemsize, m)
    cdef real one = 1
    with nogil:
        if real is double:
            dtrsm(side, "U", op, "N", &m, &n, &one, <double*>&L[0, 0], &ldl, &B[0, 0], &ldb)
        else:
            strsm(side, "U", op, "N", &m, &n, &one, <float*>&L[0, 0], &ldl, &B[0, 0], &ldb)
