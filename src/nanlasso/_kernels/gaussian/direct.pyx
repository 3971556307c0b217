"""Conditioning by one Cholesky factorisation for each pattern of gaps M.

For a dense precision K, that is of K_MM, in the floating-point type of K.
For K = D^-1 - V'V with r rows in V, it is of the r x r core of Woodbury's identity.
"""

import numpy as np

from libc.math cimport sqrt
from libc.string cimport memset

from ..common.blas cimport dot, potrf, potri, real, syrk, trsm, trsv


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
                trsv(True, gaps.size, &R[0], gaps.size, &x[0])
                trsv(False, gaps.size, &R[0], gaps.size, &x[0])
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


cdef void factorise_core(
    const real[:, ::1] V, const double[::1] root, _Gaps gaps, double* U, double* R,
) noexcept nogil:
    """R'R = I - U U', for U = V_M D_M^1/2 of r x m. If rounding makes that fail, R = I."""
    cdef Py_ssize_t a, k, m = gaps.size, r = V.shape[0]
    cdef const Py_ssize_t* M = &gaps.index[0]
    for k in range(r):
        for a in range(m):
            U[k * m + a] = V[k, M[a]] * root[M[a]]
    set_identity(r, R)
    syrk(True, r, m, -1.0, U, m, 1.0, R, r)
    if not potrf(r, R, r):
        set_identity(r, R)


cdef void set_identity(Py_ssize_t r, double* R) noexcept nogil:
    cdef Py_ssize_t k
    memset(R, 0, r * r * sizeof(double))
    for k in range(r):
        R[k * r + k] = 1


def solve_core(const real[:, ::1] V, const double[::1] root, missing, double[:, ::1] T):
    """t = (I - U U')^-1 t, for each row with gaps. `root` is the diagonal of D^1/2."""
    cdef _Gaps gaps = _Gaps(missing)
    cdef Py_ssize_t i, r = V.shape[0]
    cdef double[::1] U = np.empty(r * gaps.longest), R = np.empty(r * r)
    with nogil:
        for i in range(T.shape[0]):
            if gaps.read(i):
                factorise_core(V, root, gaps, &U[0], &R[0])
            if gaps.size:
                trsv(True, r, &R[0], r, &T[i, 0])
                trsv(False, r, &R[0], r, &T[i, 0])


def low_rank_variances(const real[:, ::1] V, const double[::1] root, missing, double[:, ::1] out):
    """out_M = diag(K_MM^-1) = diag(D_M) (1 + diag(U'(I - U U')^-1 U)), for each row"""
    cdef _Gaps gaps = _Gaps(missing)
    cdef Py_ssize_t i, j, a, k, r = V.shape[0]
    cdef double[::1] U = np.empty(r * gaps.longest), R = np.empty(r * r)
    cdef double[::1] whitened = np.empty(r * gaps.longest)
    with nogil:
        for i in range(out.shape[0]):
            if gaps.read(i):
                factorise_core(V, root, gaps, &U[0], &R[0])
                for a in range(gaps.size):
                    for k in range(r):
                        whitened[a * r + k] = U[k * gaps.size + a]
                trsm(True, r, gaps.size, &R[0], r, &whitened[0], r)
            for a in range(gaps.size):
                j = gaps.index[a]
                out[i, j] = root[j] * root[j] * (1 + dot(r, &whitened[a * r], &whitened[a * r]))
