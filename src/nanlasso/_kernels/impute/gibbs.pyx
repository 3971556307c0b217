"""Draws for the gaps of a table under a sparse precision, one column after another.

Z holds one float32 column of the data in each of its rows, so that every step is a vector loop.
"""

from libc.math cimport sqrt

import numpy as np

from .gaps cimport vectorised


cdef vectorised subtract_four(
    Py_ssize_t n, const float* a, const float** x, float* y,
) noexcept nogil:
    """y -= a[0] x[0] + ... + a[3] x[3]"""
    cdef Py_ssize_t i
    cdef float a0 = a[0], a1 = a[1], a2 = a[2], a3 = a[3]
    for i in range(n):
        y[i] -= (a0 * x[0][i] + a1 * x[1][i]) + (a2 * x[2][i] + a3 * x[3][i])


cdef vectorised move_gaps(
    Py_ssize_t n, const unsigned char* gap, float spread, const float* e, float shift, float* move,
    float* z,
) noexcept nogil:
    """z += move + shift + spread e on the gaps, and move = 0"""
    cdef Py_ssize_t i
    for i in range(n):
        z[i] += gap[i] * (move[i] + shift + spread * e[i])
        move[i] = 0


def redraw(
    float[:, ::1] Z, const unsigned char[:, ::1] missing, Py_ssize_t top, Py_ssize_t bottom,
    const Py_ssize_t[::1] indptr, const Py_ssize_t[::1] indices, const double[::1] values,
    const double[::1] pull, const float[::1] normals, const Py_ssize_t[::1] columns,
    const Py_ssize_t[::1] offsets,
):
    """A Gibbs step for each of `columns` in turn, on the rows from `top` to `bottom` at once.

    Under the precision K, with pull = K mean, a missing z_j moves by
    (pull_j - K_j. z) / K_jj + e / sqrt(K_jj). Each step reads e from `normals` at its offset.
    """
    cdef Py_ssize_t n = bottom - top, step, j, edge, k
    cdef float[::1] move = np.zeros(n, np.float32)
    cdef float[4] a
    cdef const float* x[4]
    cdef double diagonal = 1
    with nogil:
        for step in range(columns.shape[0]):
            j = columns[step]
            for edge in range(indptr[j], indptr[j + 1]):
                if indices[edge] == j:
                    diagonal = values[edge]
            for edge in range(indptr[j], indptr[j + 1], 4):
                for k in range(4):
                    a[k], x[k] = 0, &Z[j, top]
                    if edge + k < indptr[j + 1]:
                        a[k], x[k] = values[edge + k] / diagonal, &Z[indices[edge + k], top]
                subtract_four(n, a, x, &move[0])
            move_gaps(
                n, &missing[j, top], 1 / sqrt(diagonal), &normals[offsets[step] + top],
                pull[j] / diagonal, &move[0], &Z[j, top],
            )
