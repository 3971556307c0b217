"""Conditional means under a narrow banded precision.

If K has k diagonals on each side, so has K_MM. One L D L' of that width then serves a whole row,
with no search, and its loops have fixed lengths, which the processor predicts.
"""

from libc.string cimport memcpy

import numpy as np

from .gaps cimport list_gaps

#: The values of k that `fill` takes. Other narrow bands are padded with zeros.
WIDTHS = (3, 5)


cdef inline void impute_row(
    Py_ssize_t p, Py_ssize_t k, const double* band, double* row, double* z, Py_ssize_t* gaps,
    double* L, double* x, double* w,
) noexcept nogil:
    """Row g of L holds 1 / D_g and then L_g,g-a for a = 1 to k. All but `row` have margins of k."""
    cdef Py_ssize_t j, g, a, b, m = list_gaps(p, row, gaps), width = k + 1
    cdef const double* K_j
    cdef double value, pivot, entry
    memcpy(z, row, p * sizeof(double))
    for g in range(m):
        z[gaps[g]] = 0

    for g in range(m):
        j = gaps[g]
        K_j = band + j * (2 * k + 2) + k + 1
        value, pivot = 0, K_j[0]
        for a in range(1, width):
            value -= K_j[-a] * z[j - a] + K_j[a] * z[j + a]
        for a in range(k, 0, -1):
            # w_a = L_g,g-a D_g-a = K_g,g-a - sum of w_b L_g-a,g-b over b > a
            entry = K_j[-min(j - gaps[g - a], width)]
            for b in range(a + 1, width):
                entry -= w[b] * L[(g - a) * width + b - a]
            w[a], L[g * width + a] = entry, entry * L[(g - a) * width]
            pivot -= entry * L[g * width + a]
            value -= L[g * width + a] * x[g - a]
        L[g * width], x[g] = 1 / pivot, value

    for a in range(k):
        x[m + a] = 0
    for g in reversed(range(m)):
        value = x[g] * L[g * width]
        for a in range(k, 0, -1):
            value -= L[(g + a) * width + a] * x[g + a]
        row[gaps[g]] = x[g] = value


def fill(const double[:, ::1] band, double[:, ::1] Z):
    """Solve K_MM z_M = -K_MO z_O for each row's NaN. Row j of `band` is 0, K_j,j-k ... K_j,j+k."""
    cdef Py_ssize_t p = Z.shape[1], k = band.shape[1] // 2 - 1, n = p + 2 * k + 1, i
    cdef double[::1] numbers = np.zeros((k + 4) * n)
    cdef Py_ssize_t[::1] indices = np.zeros(n, np.intp)
    cdef double* z = &numbers[k]
    cdef double* x = z + n
    cdef double* w = x + n
    cdef double* L = &numbers[3 * n + k * (k + 1)]
    indices[:k] = -k - 1
    with nogil:
        for i in range(Z.shape[0]):
            # With a constant width the compiler unrolls every inner loop.
            if k == 3:
                impute_row(p, 3, &band[0, 0], &Z[i, 0], z, &indices[k], L, x, w)
            else:
                impute_row(p, 5, &band[0, 0], &Z[i, 0], z, &indices[k], L, x, w)
