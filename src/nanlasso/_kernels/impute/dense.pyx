"""Conditioning on a dense precision K, by one Cholesky factorisation for each pattern of gaps.

M is a row's missing columns, and R'R = K_MM is in the precision of K.
"""

import numpy as np

from libc.math cimport sqrt
from nanlasso_blas_int cimport blas_int
from scipy.linalg.cython_blas cimport strsv

from ..common.blas cimport potrf, potri, real, trsv


cdef class _Gaps:
    """One row's M, in `index[:size]`."""

    cdef Py_ssize_t size, longest
    cdef Py_ssize_t[::1] index
    cdef const unsigned char[:, ::1] mask

    def __init__(self, missing):
        self.size = 0
        self.longest = missing.sum(axis=1).max(initial=1)
        self.index = np.zeros(missing.shape[1] + 1, dtype=np.intp)
        self.mask = missing.view(np.uint8)

    cdef bint read(self, Py_ssize_t i) noexcept nogil:
        """Take row i's pattern. True if it has gaps, and they differ from the last row's."""
        cdef Py_ssize_t j, m = 0
        cdef bint changed = i == 0
        for j in range(self.mask.shape[1]):
            changed |= self.mask[i, j] != self.mask[i - (i > 0), j]
            self.index[m] = j
            m += self.mask[i, j] != 0
        self.size = m
        return changed and m > 0


cdef void factorise(const real[:, ::1] K, _Gaps gaps, real* R) noexcept nogil:
    """R'R = K_MM. If rounding makes that fail, the gaps are taken as independent."""
    cdef Py_ssize_t a, b, m = gaps.size
    cdef const Py_ssize_t* M = &gaps.index[0]
    cdef const real* source
    for a in range(m):
        source = &K[M[a], 0]
        for b in range(a + 1):
            R[a * m + b] = source[M[b]]
    if not potrf(m, R, m):
        for a in range(m):
            for b in range(a):
                R[a * m + b] = 0
            R[a * m + a] = sqrt(K[M[a], M[a]])


cdef void divide(bint trans, blas_int m, real* R, real* x) noexcept nogil:
    """x = op(R)^-1 x"""
    cdef blas_int one = 1
    if real is double:
        trsv(trans, m, R, m, x)
    else:
        strsv(<char*>"U", <char*>"T" if trans else <char*>"N", <char*>"N", &m, R, &m, x, &one)


def solve(const real[:, ::1] K, missing, const double[:, ::1] B, double[:, ::1] Z):
    """z_M = K_MM^-1 b_M, for each row"""
    cdef _Gaps gaps = _Gaps(missing)
    cdef real[::1] R = np.empty(gaps.longest**2, dtype=np.asarray(K).dtype)
    cdef real[::1] x = np.empty(gaps.longest, dtype=np.asarray(K).dtype)
    cdef Py_ssize_t i, a
    with nogil:
        for i in range(Z.shape[0]):
            if gaps.read(i):
                factorise(K, gaps, &R[0])
            if gaps.size:
                for a in range(gaps.size):
                    x[a] = B[i, gaps.index[a]]
                divide(True, gaps.size, &R[0], &x[0])
                divide(False, gaps.size, &R[0], &x[0])
                for a in range(gaps.size):
                    Z[i, gaps.index[a]] = x[a]


def variances(const double[:, ::1] K, missing, double[:, ::1] out):
    """out_M = diag(K_MM^-1), for each row"""
    cdef _Gaps gaps = _Gaps(missing)
    cdef double[::1] R = np.empty(gaps.longest**2)
    cdef Py_ssize_t i, a
    with nogil:
        for i in range(out.shape[0]):
            if gaps.read(i):
                factorise(K, gaps, &R[0])
                potri(gaps.size, &R[0], gaps.size)
            for a in range(gaps.size):
                out[i, gaps.index[a]] = R[a * gaps.size + a]
