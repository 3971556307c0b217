"""Draws for missing entries, under the regressions z = c + B z + e with noise variances d.

Z holds one float32 column of the data in each of its rows, so that every step is a vector loop.
Given the rest of its row, z_j has precision K_jj = 1 / d_j + sum of B_kj^2 / d_k over its children
k, and its mean lies at a distance of (sum of B_kj e_k / d_k - e_j / d_j) / K_jj. Keeping the
residuals e reads far less than K would, which links every two parents of a child.
"""

from libc.math cimport sqrt

import numpy as np

from ..common.watch cimport VECTOR_COST, Watch, spend
from .gaps cimport vectorised

cdef enum:
    # Rows are independent, and this many go at once.
    STRIP = 512

cdef struct Links:
    # A matrix in CSR form.
    const Py_ssize_t* indptr
    const Py_ssize_t* nodes
    const double* values


cdef vectorised residual(
    Py_ssize_t n, Links B, Py_ssize_t j, float intercept, const float* Z, Py_ssize_t stride,
    float* e,
) noexcept nogil:
    """e = z_j - c_j - B_j. z"""
    cdef Py_ssize_t i, edge
    cdef float coef
    for i in range(n):
        e[i] = Z[j * stride + i] - intercept
    for edge in range(B.indptr[j], B.indptr[j + 1]):
        coef = B.values[edge]
        for i in range(n):
            e[i] -= coef * Z[B.nodes[edge] * stride + i]


cdef vectorised draw(
    Py_ssize_t n, Links children, Py_ssize_t j, const double* weight, const unsigned char* lost,
    const float* normals, float* z, float* E,
) noexcept nogil:
    """Redraw what z, or column j, is missing, and update the residuals E, n for each column."""
    cdef Py_ssize_t i, k, edge
    cdef double precision = weight[j]
    cdef float coef = -weight[j], variance, spread
    cdef float[STRIP] move
    for i in range(n):
        move[i] = coef * E[j * n + i]
    for edge in range(children.indptr[j], children.indptr[j + 1]):
        k = children.nodes[edge]
        coef = children.values[edge] * weight[k]
        precision += coef * children.values[edge]
        for i in range(n):
            move[i] += coef * E[k * n + i]
    variance, spread = 1 / precision, 1 / sqrt(precision)
    for i in range(n):
        move[i] = lost[i] * (variance * move[i] + spread * normals[i])
    for i in range(n):
        z[i] += move[i]
        E[j * n + i] += move[i]
    for edge in range(children.indptr[j], children.indptr[j + 1]):
        k, coef = children.nodes[edge], children.values[edge]
        for i in range(n):
            E[k * n + i] -= coef * move[i]


cdef class Sweep:
    """A Gibbs step for each column in `order`. Threads may run it on different rows at once.

    Column j's parents and their coefficients lie between `indptr[j]` and `indptr[j + 1]`, short of
    the arrays' end. Step s reads its standard normal draws from `offsets[s]` on.
    """

    cdef const Py_ssize_t[::1] order, offsets, indptr, parents
    cdef const double[::1] coef, intercept, weight
    # The transpose of B.
    cdef Py_ssize_t[::1] child_indptr, children
    cdef double[::1] child_coef

    def __init__(self, order, offsets, indptr, parents, coef, intercept, noise):
        cdef Py_ssize_t j, edge, place
        self.order, self.offsets, self.indptr, self.parents = order, offsets, indptr, parents
        self.coef, self.intercept, self.weight = coef, intercept, 1 / noise
        self.child_indptr = np.cumsum(np.bincount(parents[: len(coef) - 1], None, len(indptr)))
        self.children, self.child_coef = np.empty_like(parents), np.empty_like(coef)
        # Each list is filled from its end, which leaves its pointer at its start.
        for j in range(self.order.shape[0]):
            for edge in range(self.indptr[j], self.indptr[j + 1]):
                self.child_indptr[self.parents[edge]] -= 1
                place = self.child_indptr[self.parents[edge]]
                self.children[place], self.child_coef[place] = j, self.coef[edge]

    def run(
        self, float[:, ::1] Z, const unsigned char[:, ::1] missing, const float[::1] normals,
        Py_ssize_t top, Py_ssize_t bottom, const unsigned char[::1] stop,
    ):
        """Redraw the rows from `top` to `bottom`. Setting `stop[0]`, if given, ends the work."""
        cdef Py_ssize_t p = Z.shape[0], n, j, step
        cdef float[::1] E = np.empty(p * min(STRIP, bottom - top), np.float32)
        cdef Links B = Links(&self.indptr[0], &self.parents[0], &self.coef[0])
        cdef Links children = Links(&self.child_indptr[0], &self.children[0], &self.child_coef[0])
        cdef const Py_ssize_t* ends = children.indptr
        cdef Watch watch = Watch(0, 0, NULL)
        if stop is not None:
            watch.stop = &stop[0]
        with nogil:
            while top < bottom:
                n = min(STRIP, bottom - top)
                for j in range(p):
                    residual(n, B, j, self.intercept[j], &Z[0, top], Z.shape[1], &E[j * n])
                    spend(&watch, 2.0 * VECTOR_COST * n * (1 + B.indptr[j + 1] - B.indptr[j]))
                for step in range(p):
                    j = self.order[step]
                    draw(
                        n, children, j, &self.weight[0], &missing[j, top],
                        &normals[self.offsets[step] + top], &Z[j, top], &E[0],
                    )
                    spend(&watch, 4.0 * VECTOR_COST * n * (1 + ends[j + 1] - ends[j]))
                top += n
