"""Conditional means under a precision K whose entries lie near its diagonal, eight rows at once.

Row k of the envelope runs from column `first[k]` to the diagonal, and its entry j is at
`start[k] + j`. The factor of K_MM stays within it, whatever the pattern M.
"""

import numpy as np

from .gaps cimport vectorised
from .lanes cimport DOUBLE_PACKS, aligned, double_pack, read_lanes, write_lanes

ctypedef double_pack[DOUBLE_PACKS] Lanes

cdef struct Envelope:
    Py_ssize_t size
    const Py_ssize_t* first
    const Py_ssize_t* start
    const double* K


cdef vectorised load(Envelope e, const Lanes* z, Lanes* b) noexcept nogil:
    """b = -K z"""
    cdef Py_ssize_t j, k, h
    cdef Lanes total
    for k in range(e.size):
        for h in range(DOUBLE_PACKS):
            total[h] = -e.K[e.start[k] + k] * z[k][h]
        for j in range(e.first[k], k):
            for h in range(DOUBLE_PACKS):
                total[h] -= e.K[e.start[k] + j] * z[j][h]
                b[j][h] -= e.K[e.start[k] + j] * z[k][h]
        for h in range(DOUBLE_PACKS):
            b[k][h] = total[h]


cdef vectorised eliminate(
    Envelope e, const Lanes* lost, Lanes* L, Lanes* w, Lanes* x,
) noexcept nogil:
    """K_MM = L D L' and x = L^-1 x. L's diagonal holds 1 / D, and 0 for an observed node."""
    cdef Py_ssize_t i, j, k, h
    cdef Lanes pivot, entry, own
    cdef Lanes* L_k
    cdef const Lanes* L_j
    for k in range(e.size):
        L_k = L + e.start[k]
        for h in range(DOUBLE_PACKS):
            pivot[h], own[h] = e.K[e.start[k] + k] * lost[k][h] + (1 - lost[k][h]), x[k][h]
        for j in range(e.first[k], k):
            # w_j = L_kj D_j = K_kj - sum of w_i L_ji over i < j
            L_j = L + e.start[j]
            for h in range(DOUBLE_PACKS):
                entry[h] = e.K[e.start[k] + j] * lost[k][h]
            for i in range(max(e.first[k], e.first[j]), j):
                for h in range(DOUBLE_PACKS):
                    entry[h] -= w[i][h] * L_j[i][h]
            for h in range(DOUBLE_PACKS):
                w[j][h], L_k[j][h] = entry[h], entry[h] * L_j[j][h]
                pivot[h] -= entry[h] * L_k[j][h]
                own[h] -= L_k[j][h] * x[j][h]
        for h in range(DOUBLE_PACKS):
            L_k[k][h], x[k][h] = lost[k][h] / pivot[h], own[h]


cdef vectorised substitute(Envelope e, const Lanes* L, Lanes* x) noexcept nogil:
    """x = (D L')^-1 x"""
    cdef Py_ssize_t j, k, h
    for k in range(e.size):
        for h in range(DOUBLE_PACKS):
            x[k][h] *= L[e.start[k] + k][h]
    for k in reversed(range(e.size)):
        for j in range(e.first[k], k):
            for h in range(DOUBLE_PACKS):
                x[j][h] -= L[e.start[k] + j][h] * x[k][h]


def fill(
    const Py_ssize_t[::1] first, const Py_ssize_t[::1] start, const double[::1] K,
    double[:, ::1] Z,
):
    """Solve K_MM z_M = -K_MO z_O for each row's NaN."""
    cdef Py_ssize_t n = Z.shape[0], p = Z.shape[1], top
    cdef Envelope e = Envelope(p, &first[0], &start[0], &K[0])
    cdef double[:, ::1] room = np.empty((3 * p + K.shape[0] + 1, 8))
    cdef Lanes* z = <Lanes*>aligned(&room[0, 0])
    cdef Lanes* lost = z + p
    cdef Lanes* x = z + 2 * p
    cdef Lanes* L = z + 3 * p
    with nogil:
        for top in range(0, n, 8):
            read_lanes(&Z[top, 0], n - top, p, <double*>z, <double*>lost)
            load(e, z, x)
            eliminate(e, lost, L, z, x)
            substitute(e, L, x)
            write_lanes(<double*>x, n - top, p, &Z[top, 0])
