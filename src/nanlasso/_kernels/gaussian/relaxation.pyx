"""Conditional means under a well-conditioned sparse precision, sixteen rows at once in float32.

With K scaled to A = I + L + L', conjugate gradients solve B y = (I + L)^-1 b on M, for
B = (I + L)^-1 A (I + L')^-1, and then x = (I + L')^-1 y. That is preconditioning by symmetric
Gauss-Seidel, in Eisenstat's form, where a step reads A only once.
"""

from libc.math cimport NAN
from libc.string cimport memset

import numpy as np

from .gaps cimport vectorised
from .lanes cimport FLOAT_PACKS, aligned, float_pack, read_lanes, write_lanes

ctypedef float_pack[FLOAT_PACKS] Lanes

cdef struct System:
    # A in CSR form, with sorted rows. Row j has its diagonal at middle[j].
    Py_ssize_t size
    const Py_ssize_t* indptr
    const Py_ssize_t* middle
    const int* indices
    const float* values
    # The root of K's diagonal.
    const float* root
    Lanes* lost


cdef inline void subtract(
    const System* A, Py_ssize_t edge, Py_ssize_t end, int step, const Lanes* v, float_pack* total,
) noexcept nogil:
    """total -= v times a stretch of a row of A. Sweeps read their newest entries of v last."""
    cdef Py_ssize_t h
    cdef Lanes other  # a second sum, which need not wait for the first
    memset(other, 0, sizeof(Lanes))
    while step * (end - edge) > 1:
        for h in range(FLOAT_PACKS):
            other[h] -= A.values[edge] * v[A.indices[edge]][h]
            total[h] -= A.values[edge + step] * v[A.indices[edge + step]][h]
        edge += 2 * step
    for h in range(FLOAT_PACKS):
        total[h] += other[h]
        if edge != end:
            total[h] -= A.values[edge] * v[A.indices[edge]][h]


cdef vectorised begin(System A, Lanes* z, Lanes* r, Lanes* size) noexcept nogil:
    """r = (I + L)^-1 b, for b = -A z with z scaled like A, and size = r'r"""
    cdef Py_ssize_t j, h
    cdef Lanes total
    for j in range(A.size):
        for h in range(FLOAT_PACKS):
            z[j][h] *= A.root[j]
    for j in range(A.size):
        for h in range(FLOAT_PACKS):
            total[h] = z[j][h]
        subtract(&A, A.indptr[j], A.indptr[j + 1], 1, z, total)
        for h in range(FLOAT_PACKS):
            r[j][h] = total[h] * A.lost[j][h]
            z[j][h] += r[j][h]  # which gives later rows their term in L r
            size[0][h] += r[j][h] * r[j][h]


cdef vectorised turn(
    System A, const Lanes* r, const Lanes* keep, Lanes* d, Lanes* t,
) noexcept nogil:
    """d = r + keep d, and t = (I + L')^-1 d"""
    cdef Py_ssize_t j, h
    cdef Lanes total
    for j in reversed(range(A.size)):
        for h in range(FLOAT_PACKS):
            d[j][h] = total[h] = r[j][h] + keep[0][h] * d[j][h]
        subtract(&A, A.indptr[j + 1] - 1, A.middle[j], -1, t, total)
        for h in range(FLOAT_PACKS):
            t[j][h] = total[h] * A.lost[j][h]


cdef vectorised multiply(
    System A, const Lanes* d, const Lanes* t, Lanes* u, Lanes* curvature,
) noexcept nogil:
    """u = (I + L)^-1 (d - t), so that B d = t + u, and curvature = d'B d"""
    cdef Py_ssize_t j, h
    cdef Lanes total
    for j in range(A.size):
        for h in range(FLOAT_PACKS):
            total[h] = d[j][h] - t[j][h]
        subtract(&A, A.indptr[j], A.middle[j], 1, u, total)
        for h in range(FLOAT_PACKS):
            u[j][h] = total[h] * A.lost[j][h]
            curvature[0][h] += d[j][h] * (t[j][h] + u[j][h])


cdef vectorised move(
    System A, const Lanes* step, const Lanes* t, const Lanes* u, Lanes* x, Lanes* r, Lanes* size,
) noexcept nogil:
    """x += step t in K's units, r -= step B d, and size = r'r"""
    cdef Py_ssize_t j, h
    cdef float unit
    for j in range(A.size):
        unit = 1 / A.root[j]
        for h in range(FLOAT_PACKS):
            x[j][h] += step[0][h] * t[j][h] * unit
            r[j][h] -= step[0][h] * (t[j][h] + u[j][h])
            size[0][h] += r[j][h] * r[j][h]


cdef void descend(
    System A, float tolerance, Py_ssize_t max_steps, float* size, Lanes* r, Lanes* x, Lanes* room,
) noexcept nogil:
    """x = K_MM^-1 b from r and its size, or NaN in a lane that is short of the tolerance.

    Each lane stops by itself, so that no answer depends on the others.
    """
    cdef Py_ssize_t p = A.size, lane, j, going, _
    cdef Lanes* u = room
    cdef Lanes* d = room + p
    cdef Lanes* t = room + 2 * p
    cdef float[16] before, goal, keep, curvature, step
    memset(x, 0, p * sizeof(Lanes))
    memset(d, 0, p * sizeof(Lanes))
    for lane in range(16):
        before[lane], goal[lane] = size[lane], tolerance * tolerance * size[lane]
    for _ in range(max_steps):
        going = 0
        for lane in range(16):
            going += size[lane] > goal[lane]
            keep[lane] = size[lane] / before[lane] if size[lane] > goal[lane] else 0
            curvature[lane] = 0
        if not going:
            break
        turn(A, r, <Lanes*>keep, d, t)
        multiply(A, d, t, u, <Lanes*>curvature)
        for lane in range(16):
            step[lane] = size[lane] / curvature[lane] if size[lane] > goal[lane] else 0
            before[lane], size[lane] = size[lane], 0
        move(A, <Lanes*>step, t, u, x, r, <Lanes*>size)
    for lane in range(16):
        if not size[lane] <= goal[lane]:
            for j in range(p):
                (<float*>x[j])[lane] = NAN


def fill(
    const Py_ssize_t[::1] indptr, const Py_ssize_t[::1] middle, const int[::1] indices,
    const float[::1] values, const float[::1] root, float tolerance, Py_ssize_t max_steps,
    double[:, ::1] Z,
):
    """Solve K_MM z_M = -K_MO z_O for each row's NaN. A row that takes too many steps keeps them."""
    cdef Py_ssize_t n = Z.shape[0], p = Z.shape[1], top
    cdef float[:, ::1] room = np.empty((6 * p + 1, 16), np.float32)
    cdef Lanes* x = <Lanes*>aligned(&room[0, 0])
    cdef Lanes* r = x + p
    cdef System A = System(p, &indptr[0], &middle[0], &indices[0], &values[0], &root[0], x + 2 * p)
    cdef float[16] size
    with nogil:
        for top in range(0, n, 16):
            read_lanes(&Z[top, 0], n - top, p, <float*>x, <float*>A.lost)
            memset(size, 0, sizeof(size))
            begin(A, x, r, <Lanes*>size)
            descend(A, tolerance, max_steps, size, r, x, x + 3 * p)
            write_lanes(<float*>x, n - top, p, &Z[top, 0])


def inverse_diagonal(
    const Py_ssize_t[::1] indptr, const Py_ssize_t[::1] middle, const int[::1] indices,
    const float[::1] values, const float[::1] root, float tolerance, Py_ssize_t max_steps,
    Py_ssize_t first, double[::1] out,
):
    """diag(K^-1) from `first` on, with one entry in each lane. NaN takes too many steps."""
    cdef Py_ssize_t p = root.shape[0], top, j, lane
    cdef float[:, ::1] room = np.ones((6 * p + 1, 16), np.float32)
    cdef Lanes* x = <Lanes*>aligned(&room[0, 0])
    cdef Lanes* r = x + p
    cdef Lanes* b = x + 3 * p
    cdef System A = System(p, &indptr[0], &middle[0], &indices[0], &values[0], &root[0], x + 2 * p)
    cdef float[16] size, zeros
    memset(zeros, 0, sizeof(zeros))
    memset(size, 0, sizeof(size))
    with nogil:
        for top in range(0, out.shape[0], 16):
            memset(x, 0, p * sizeof(Lanes))
            memset(b, 0, p * sizeof(Lanes))
            for lane in range(min(16, out.shape[0] - top)):
                j = first + top + lane
                (<float*>b[j])[lane] = 1 / root[j]
            # With t = 0 and a step of 0, these two give r = (I + L)^-1 b and its size.
            multiply(A, b, x, r, <Lanes*>size)
            memset(size, 0, sizeof(size))
            move(A, <Lanes*>zeros, b, b, x, r, <Lanes*>size)
            descend(A, tolerance, max_steps, size, r, x, x + 3 * p)
            for lane in range(min(16, out.shape[0] - top)):
                out[top + lane] = (<float*>x[first + top + lane])[lane]
