"""Conditioning by one of LAPACK's Cholesky factorisations for each pattern M of missing entries.

For a dense precision K, that is of K_MM, in the floating-point type of K.
For K = D^-1 - V'V with r rows in V, it is of the r x r core of Woodbury's identity.

Pattern k is `masks[k]`, and belongs to `rows[starts[k]:starts[k + 1]]`. Where a matrix is not
positive definite, `log_dets[k]` is not finite and the other results mean nothing.
"""

import numpy as np

from libc.math cimport NAN, log
from libc.string cimport memset
from nanlasso_blas_int cimport blas_int
from scipy.linalg.cython_blas cimport dtrmm, strmm

from ..common.blas cimport dot, potrf, potri, real, syrk, trsm, trsv


cdef Py_ssize_t list_columns(const unsigned char[::1] mask, Py_ssize_t* M) noexcept nogil:
    cdef Py_ssize_t j, m = 0
    for j in range(mask.shape[0]):
        M[m] = j  # and then kept or not
        m += mask[j]
    return m


cdef double factorise(Py_ssize_t m, real* R) noexcept nogil:
    """Overwrite a matrix with its factor, and return its log determinant."""
    cdef Py_ssize_t a
    cdef double total = 0
    if not potrf(m, R, m):
        return NAN
    for a in range(m):
        total += 2 * log(R[a * m + a])
    return total


cdef void invert_triangle(blas_int m, real* R, blas_int stride) noexcept nogil:
    """R = R^-1, by halves, which leaves nearly all the work to `trmm`."""
    cdef blas_int half = m // 2, rest = m - half
    cdef real* corner = R + <Py_ssize_t>half * stride
    cdef real one = 1, minus = -1
    if m == 1:
        R[0] = 1 / R[0]
        return
    invert_triangle(half, R, stride)
    invert_triangle(rest, corner + half, stride)
    if real is double:
        dtrmm("L", "U", "N", "N", &half, &rest, &minus, R, &stride, corner, &stride)
        dtrmm("R", "U", "N", "N", &half, &rest, &one, corner + half, &stride, corner, &stride)
    else:
        strmm("L", "U", "N", "N", &half, &rest, &minus, R, &stride, corner, &stride)
        strmm("R", "U", "N", "N", &half, &rest, &one, corner + half, &stride, corner, &stride)


def condition(
    const real[:, ::1] K, const unsigned char[:, ::1] masks, const Py_ssize_t[::1] starts,
    const Py_ssize_t[::1] rows, double[::1] log_dets, const double[:, ::1] B, double[:, ::1] X,
    const double[::1] weights, double[:, ::1] total, double[:, ::1] diagonals,
):
    """log det K_MM for each pattern, and each of these whose arrays are not None:

    - x_M = K_MM^-1 b_M for each row;
    - the lower triangle of total_MM += weights[k] K_MM^-1, which needs K in float64;
    - diagonals[k]_M = diag(K_MM^-1), from zero, and not together with the last.
    """
    cdef Py_ssize_t k, i, a, b, m, longest = np.count_nonzero(masks[masks.shape[0] - 1])
    cdef bint solves = B is not None, sums = total is not None, lists = diagonals is not None
    cdef Py_ssize_t[::1] M = np.empty(longest + 1, np.intp)
    cdef real[::1] R = np.empty(longest**2, np.asarray(K).dtype)
    cdef real[::1] x = np.empty(longest, np.asarray(K).dtype)
    with nogil:
        for k in range(masks.shape[0]):
            m = list_columns(masks[k], &M[0])
            for a in range(m):
                for b in range(a + 1):
                    R[a * m + b] = K[M[a], M[b]]
            log_dets[k] = factorise(m, &R[0])
            for i in range(starts[k], starts[k + solves]):
                for a in range(m):
                    x[a] = B[rows[i], M[a]]
                trsv(True, m, &R[0], m, &x[0])
                trsv(False, m, &R[0], m, &x[0])
                for a in range(m):
                    X[rows[i], M[a]] = x[a]
            if real is double:
                if sums:
                    potri(m, &R[0], m)
                    for a in range(m):
                        for b in range(a + 1):
                            total[M[a], M[b]] += weights[k] * R[a * m + b]
            if lists:
                invert_triangle(m, &R[0], m)
                for a in range(m):
                    for b in range(a + 1):
                        diagonals[k, M[b]] += R[a * m + b] * R[a * m + b]


def condition_low_rank(
    const double[:, ::1] loadings, const unsigned char[:, ::1] masks, const Py_ssize_t[::1] starts,
    const Py_ssize_t[::1] rows, double[::1] log_dets, double[:, ::1] T, double[:, ::1] diagonals,
):
    """With U = `loadings[M]`, for loadings = D^1/2 V', and the core A = I - U'U: log det A, and

    - t = A^-1 t for each row, unless T is None;
    - diagonals[k]_M = diag(K_MM^-1) / diag(D_M) = 1 + diag(U A^-1 U'), unless that is None.
    """
    cdef Py_ssize_t k, i, a, m, r = loadings.shape[1]
    cdef Py_ssize_t longest = np.count_nonzero(masks[masks.shape[0] - 1])
    cdef bint solves = T is not None, lists = diagonals is not None
    cdef Py_ssize_t[::1] M = np.empty(longest + 1, np.intp)
    cdef double[:, ::1] U = np.empty((longest, r)), R = np.empty((r, r))
    with nogil:
        for k in range(masks.shape[0]):
            m = list_columns(masks[k], &M[0])
            for a in range(m):
                for i in range(r):
                    U[a, i] = loadings[M[a], i]
            memset(&R[0, 0], 0, r * r * sizeof(double))
            for i in range(r):
                R[i, i] = 1
            syrk(False, r, m, -1.0, &U[0, 0], r, 1.0, &R[0, 0], r)
            log_dets[k] = factorise(r, &R[0, 0])
            for i in range(starts[k], starts[k + solves]):
                trsv(True, r, &R[0, 0], r, &T[rows[i], 0])
                trsv(False, r, &R[0, 0], r, &T[rows[i], 0])
            if lists:
                trsm(True, r, m, &R[0, 0], r, &U[0, 0], r)
                for a in range(m):
                    diagonals[k, M[a]] = 1 + dot(r, &U[a, 0], &U[a, 0])
