"""Conditioning on a dense precision K, by one Cholesky factorisation for each pattern of gaps."""

import numpy as np

from libc.math cimport sqrt

from ..common.blas cimport potrf, potri, trsv


cdef class _Gaps:
    """One row's missing columns M, and R with R'R = K_MM, kept while the pattern repeats."""

    cdef const double[:, ::1] K
    cdef Py_ssize_t size
    cdef Py_ssize_t[::1] index
    cdef double[::1] R, vector

    def __init__(self, const double[:, ::1] K, missing):
        longest = missing.sum(axis=1).max(initial=1)
        self.K = K
        self.size = 0
        self.index = np.zeros(K.shape[0] + 1, dtype=np.intp)
        self.R = np.empty(longest * longest)
        self.vector = np.empty(longest)

    cdef bint read(self, const unsigned char* missing) noexcept nogil:
        """Take a row's pattern. True if it has gaps, and they differ from the last row's."""
        cdef Py_ssize_t j, m = 0, changed = 0
        for j in range(self.K.shape[0]):
            changed |= missing[j] * (self.index[m] ^ j)
            self.index[m] = j if missing[j] else self.index[m]
            m += missing[j]
        changed |= m ^ self.size
        self.size = m
        return changed != 0 and m > 0

    cdef void factorise(self) noexcept nogil:
        """R'R = K_MM. If rounding makes that fail, the gaps are taken as independent."""
        cdef Py_ssize_t a, b, m = self.size
        cdef const Py_ssize_t* M = &self.index[0]
        cdef const double* source
        cdef double* R = &self.R[0]
        for a in range(m):
            source = &self.K[M[a], 0]
            for b in range(a + 1):
                R[a * m + b] = source[M[b]]
        if not potrf(m, R, m):
            for a in range(m):
                for b in range(a):
                    R[a * m + b] = 0
                R[a * m + a] = sqrt(self.K[M[a], M[a]])

    cdef void whiten(self, const double* b) noexcept nogil:
        """vector = R'^-1 b_M"""
        cdef Py_ssize_t a
        for a in range(self.size):
            self.vector[a] = b[self.index[a]]
        trsv(True, self.size, &self.R[0], self.size, &self.vector[0])


def solve(const double[:, ::1] K, missing, const double[:, ::1] B, double[:, ::1] Z):
    """z_M = K_MM^-1 b_M, for each row"""
    cdef const unsigned char[:, ::1] mask = missing.view(np.uint8)
    cdef _Gaps gaps = _Gaps(K, missing)
    cdef Py_ssize_t i, a
    with nogil:
        for i in range(mask.shape[0]):
            if gaps.read(&mask[i, 0]):
                gaps.factorise()
            if gaps.size:
                gaps.whiten(&B[i, 0])
                trsv(False, gaps.size, &gaps.R[0], gaps.size, &gaps.vector[0])
                for a in range(gaps.size):
                    Z[i, gaps.index[a]] = gaps.vector[a]


def variances(const double[:, ::1] K, missing, double[:, ::1] out):
    """out_M = diag(K_MM^-1), for each row"""
    cdef const unsigned char[:, ::1] mask = missing.view(np.uint8)
    cdef _Gaps gaps = _Gaps(K, missing)
    cdef Py_ssize_t i, a
    with nogil:
        for i in range(mask.shape[0]):
            if gaps.read(&mask[i, 0]):
                gaps.factorise()
                potri(gaps.size, &gaps.R[0], gaps.size)
            for a in range(gaps.size):
                out[i, gaps.index[a]] = gaps.R[a * gaps.size + a]


def contrast_variances(const double[:, ::1] K, missing, const double[::1] b, double[::1] out):
    """out += b_M' K_MM^-1 b_M, for each row"""
    cdef const unsigned char[:, ::1] mask = missing.view(np.uint8)
    cdef _Gaps gaps = _Gaps(K, missing)
    cdef Py_ssize_t i, a
    with nogil:
        for i in range(mask.shape[0]):
            if gaps.read(&mask[i, 0]):
                gaps.factorise()
                gaps.whiten(&b[0])
            for a in range(gaps.size):
                out[i] += gaps.vector[a] * gaps.vector[a]
