"""Solves with small matrices K_MM, for eight patterns M at once, one in each lane of a vector.

LAPACK spends longer on entering a small system than on solving it. Here K_MM = L L', U = L'^-1 and
K_MM^-1 = U U' all come from one loop of four inner products. A pattern that is shorter than its
neighbours is padded with an identity matrix.
"""

import numpy as np

from libc.math cimport isfinite, log, sqrt
from libc.string cimport memset

from ..common.blas cimport real
from .gaps cimport list_missing, vectorised
from .lanes cimport DOUBLE_PACKS, aligned, clear, double_pack

ctypedef double_pack[DOUBLE_PACKS] Lanes

cdef struct Batch:
    # The longest pattern, and the distance between the rows of L and of U.
    Py_ssize_t size, stride
    # Each lane's own size, and its M, which starts at `columns + lane * stride`.
    Py_ssize_t[8] sizes
    Py_ssize_t* columns
    # The diagonal of L holds reciprocals.
    Lanes* L
    Lanes* U
    Lanes* x


cdef inline void four_dots(
    Py_ssize_t first, Py_ssize_t last, const Lanes* x, const Lanes* Y, Py_ssize_t stride,
    Lanes* out,
) noexcept nogil:
    """out[t] = the sum of x[k] Y[t, k] from `first` up to `last`, for four rows t of Y"""
    cdef Py_ssize_t k, t, h
    clear(out, 4)
    for k in range(first, last):
        for t in range(4):
            for h in range(DOUBLE_PACKS):
                out[t][h] += x[k][h] * Y[t * stride + k][h]


cdef void gather(Batch* b, Py_ssize_t lane, const real* K, Py_ssize_t p) noexcept nogil:
    """Put the lower triangle of K_MM in one lane of L."""
    cdef Py_ssize_t i, j
    cdef const Py_ssize_t* M = b.columns + lane * b.stride
    cdef double* row
    for i in range(b.size):
        row = <double*>b.L[i * b.stride] + lane
        if i < b.sizes[lane]:
            for j in range(i + 1):
                row[8 * j] = K[M[i] * p + M[j]]
        else:
            for j in range(i + 1):
                row[8 * j] = i == j


cdef inline void reciprocal_roots(double* x) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(8):
        x[lane] = sqrt(1 / x[lane])


cdef vectorised factorise(Batch b) noexcept nogil:
    """L L' = K_MM, column by column. A pivot that is not positive leaves NaN or infinity."""
    cdef Py_ssize_t i, j, t, h
    cdef Lanes[4] sums
    cdef Lanes* L_j
    for j in range(b.size):
        L_j = b.L + j * b.stride
        for i in range(j, b.size, 4):
            four_dots(0, j, L_j, b.L + i * b.stride, b.stride, sums)
            for t in range(min(4, b.size - i)):
                for h in range(DOUBLE_PACKS):
                    b.L[(i + t) * b.stride + j][h] -= sums[t][h]
        reciprocal_roots(<double*>L_j[j])
        for i in range(j + 1, b.size):
            for h in range(DOUBLE_PACKS):
                b.L[i * b.stride + j][h] *= L_j[j][h]


cdef vectorised substitute(Batch b) noexcept nogil:
    """x = (L L')^-1 x"""
    cdef Py_ssize_t i, k, h
    cdef Lanes own
    cdef const Lanes* L_i
    for i in range(b.size):
        L_i = b.L + i * b.stride
        for h in range(DOUBLE_PACKS):
            own[h] = b.x[i][h]
        for k in range(i):
            for h in range(DOUBLE_PACKS):
                own[h] -= L_i[k][h] * b.x[k][h]
        for h in range(DOUBLE_PACKS):
            b.x[i][h] = own[h] * L_i[i][h]
    for i in reversed(range(b.size)):
        L_i = b.L + i * b.stride
        for h in range(DOUBLE_PACKS):
            b.x[i][h] = own[h] = b.x[i][h] * L_i[i][h]
        for k in range(i):
            for h in range(DOUBLE_PACKS):
                b.x[k][h] -= L_i[k][h] * own[h]


cdef vectorised invert(Batch b) noexcept nogil:
    """Overwrite L with the lower triangle of (L L')^-1. U must be zero below its diagonal."""
    cdef Py_ssize_t i, j, t, h
    cdef Lanes[4] sums
    cdef Lanes* L_i
    for i in range(b.size):
        # U_ji = -(the sum of L_ik U_jk over k < i) / L_ii
        L_i = b.L + i * b.stride
        for j in range(0, i, 4):
            four_dots(j, i, L_i, b.U + j * b.stride, b.stride, sums)
            for t in range(4):
                for h in range(DOUBLE_PACKS):
                    b.U[(j + t) * b.stride + i][h] = -sums[t][h] * L_i[i][h]
        for h in range(DOUBLE_PACKS):
            b.U[i * b.stride + i][h] = L_i[i][h]
    for i in range(b.size):
        for j in range(0, i + 1, 4):
            four_dots(i, b.size, b.U + i * b.stride, b.U + j * b.stride, b.stride, sums)
            for t in range(4):
                for h in range(DOUBLE_PACKS):
                    b.L[i * b.stride + j + t][h] = sums[t][h]


cdef double log_determinant(const Batch* b, Py_ssize_t lane) noexcept nogil:
    """Of one lane's L L', with one logarithm for as many pivots as a product can hold."""
    cdef Py_ssize_t i
    cdef double total = 0, product = 1
    for i in range(b.sizes[lane]):
        product *= (<double*>b.L[i * b.stride + i])[lane]
        if not 1e-100 < product < 1e100:
            total, product = total + log(product), 1
    return -2 * (total + log(product))


cdef void solve_rows(
    Batch* b, Py_ssize_t n_lanes, const Py_ssize_t* starts, const Py_ssize_t* rows,
    const double* B, double* X, Py_ssize_t p,
) noexcept nogil:
    """x_M = K_MM^-1 b_M for the first row of every pattern, then for the second, and so on."""
    cdef Py_ssize_t turn, lane, a, offset, most = 0
    cdef double* x = <double*>b.x
    for lane in range(n_lanes):
        most = max(most, starts[lane + 1] - starts[lane])
    for turn in range(most):
        memset(x, 0, b.size * sizeof(Lanes))
        for lane in range(n_lanes):
            if starts[lane] + turn < starts[lane + 1]:
                offset = rows[starts[lane] + turn] * p
                for a in range(b.sizes[lane]):
                    x[8 * a + lane] = B[offset + b.columns[lane * b.stride + a]]
        substitute(b[0])
        for lane in range(n_lanes):
            if starts[lane] + turn < starts[lane + 1]:
                offset = rows[starts[lane] + turn] * p
                for a in range(b.sizes[lane]):
                    X[offset + b.columns[lane * b.stride + a]] = x[8 * a + lane]


cdef void scatter(
    const Batch* b, Py_ssize_t lane, double weight, double* total, Py_ssize_t p,
) noexcept nogil:
    """Add a multiple of one lane of L to the lower triangle of total_MM."""
    cdef Py_ssize_t i, j
    cdef const Py_ssize_t* M = b.columns + lane * b.stride
    cdef const double* row
    for i in range(b.sizes[lane]):
        row = <double*>b.L[i * b.stride] + lane
        for j in range(i + 1):
            total[M[i] * p + M[j]] += weight * row[8 * j]


def condition(
    const real[:, ::1] K, const unsigned char[:, ::1] masks, const Py_ssize_t[::1] starts,
    const Py_ssize_t[::1] rows, double[::1] log_dets, const double[:, ::1] B, double[:, ::1] X,
    const double[::1] weights, double[:, ::1] total, double[:, ::1] diagonals,
):
    """As `direct.condition`. The patterns must come in order of size."""
    cdef Py_ssize_t p = K.shape[0], n = masks.shape[0], top, n_lanes, lane, j, m
    cdef bint solves = B is not None, sums = total is not None, lists = diagonals is not None
    cdef Batch b
    b.stride = (np.count_nonzero(masks[n - 1]) + 4) | 1
    cdef Py_ssize_t[::1] columns = np.empty(8 * b.stride, np.intp)
    cdef double[:, ::1] room = np.zeros(((1 + (sums or lists)) * b.stride**2 + b.stride + 1, 8))
    b.columns, b.x = &columns[0], <Lanes*>aligned(&room[0, 0])
    b.L = b.x + b.stride
    b.U = b.L + b.stride * b.stride
    with nogil:
        for top in range(0, n, 8):
            n_lanes = min(8, n - top)
            for lane in range(8):
                m = 0
                for j in range(p if lane < n_lanes else 0):
                    columns[lane * b.stride + m] = j  # and then kept or not
                    m += masks[top + lane, j]
                b.sizes[lane] = m
            b.size = b.sizes[n_lanes - 1]
            for lane in range(8):
                gather(&b, lane, &K[0, 0], p)
            factorise(b)
            for lane in range(n_lanes):
                log_dets[top + lane] = log_determinant(&b, lane)
            if solves:
                solve_rows(&b, n_lanes, &starts[top], &rows[0], &B[0, 0], &X[0, 0], p)
            if sums or lists:
                invert(b)
            for lane in range(n_lanes):
                if sums:
                    scatter(&b, lane, weights[top + lane], &total[0, 0], p)
                for j in range(b.sizes[lane] if lists else 0):
                    diagonals[top + lane, columns[lane * b.stride + j]] = (
                        (<double*>b.L[j * b.stride + j])[lane]
                    )


cdef vectorised times_rows(
    const double* K, Py_ssize_t p, const Py_ssize_t* M, Py_ssize_t size, const double* z, double* x,
) noexcept nogil:
    """One lane of x = -K_M. z, four rows of K at a time"""
    cdef Py_ssize_t a, t, j, h, lane
    cdef const double* rows[4]
    cdef Lanes[4] sums
    cdef double total
    for a in range(0, size, 4):
        for t in range(4):
            rows[t] = K + M[min(a + t, size - 1)] * p
        clear(sums, 4)
        for j in range(p // 8):
            for t in range(4):
                for h in range(DOUBLE_PACKS):
                    sums[t][h] += (<const Lanes*>z)[j][h] * (<const Lanes*>rows[t])[j][h]
        for t in range(4):
            total = 0
            for lane in range(4):
                total += (<double*>sums[t])[lane] + (<double*>sums[t])[lane + 4]
            for j in range(p - p % 8, p):
                total += z[j] * rows[t][j]
            x[8 * min(a + t, size - 1)] = -total


cdef void load_row(
    Batch* b, Py_ssize_t lane, const double* K, Py_ssize_t p, double* z,
) noexcept nogil:
    """Take z's pattern, set z_M = 0, and put -K_M. z in one lane of x."""
    cdef Py_ssize_t a
    cdef Py_ssize_t* M = b.columns + lane * b.stride
    b.sizes[lane] = list_missing(p, z, M)
    for a in range(b.sizes[lane]):
        z[M[a]] = 0
    times_rows(K, p, M, b.sizes[lane], z, <double*>b.x + lane)


def fill(const double[:, ::1] K, double[:, ::1] Z, const Py_ssize_t[::1] rows, Py_ssize_t longest):
    """Solve K_MM z_M = -K_MO z_O for the NaN of these rows, without looking for shared patterns.

    The rows must come in order of their number of NaN, of which `longest` is the greatest. Returns
    whether every K_MM was positive definite.
    """
    cdef Py_ssize_t p = K.shape[0], n = rows.shape[0], top, n_lanes, lane, a
    cdef bint definite = True
    cdef Batch b
    b.stride = (longest + 4) | 1
    cdef Py_ssize_t[::1] columns = np.empty(8 * b.stride, np.intp)
    cdef double[:, ::1] room = np.zeros((b.stride * b.stride + b.stride + 1, 8))
    b.columns, b.x = &columns[0], <Lanes*>aligned(&room[0, 0])
    b.L = b.x + b.stride
    with nogil:
        for top in range(0, n, 8):
            n_lanes = min(8, n - top)
            memset(b.x, 0, b.stride * sizeof(Lanes))
            memset(b.sizes, 0, sizeof(b.sizes))
            for lane in range(n_lanes):
                load_row(&b, lane, &K[0, 0], p, &Z[rows[top + lane], 0])
            b.size = b.sizes[n_lanes - 1]
            for lane in range(8):
                gather(&b, lane, &K[0, 0], p)
            factorise(b)
            substitute(b)
            for lane in range(n_lanes):
                definite &= isfinite((<double*>b.L[(b.size - 1) * (b.stride + 1)])[lane]) != 0
                for a in range(b.sizes[lane]):
                    Z[rows[top + lane], columns[lane * b.stride + a]] = (<double*>b.x[a])[lane]
    return definite
