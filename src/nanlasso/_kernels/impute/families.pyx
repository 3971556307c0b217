"""Regressions of each column on a few others, its parents, and draws from the model they make.

Z holds one float32 column of the data in each of its rows, so that every step is a BLAS call.
"""

from libc.math cimport log1p, sqrt

from ..common.blas cimport axpy, dot

import numpy as np


cdef class Regression:
    """Forward selection for one column at a time, by a pivoted Cholesky factorisation L L' of its
    candidates' Gram matrix. The first pivot is the intercept. Each thread needs its own.

    Z holds each row of the data `copies` times. `floor` is the least variance that counts.
    """

    cdef const float[:, ::1] Z
    cdef double copies, floor
    cdef Py_ssize_t max_parents
    # 1 on the rows in use, and one column times that.
    cdef float[::1] weight, weighted
    cdef bint skips
    # A row for each candidate, and then one for the column itself.
    cdef double[:, ::1] L
    # What the pivots so far leave of each candidate's variance, and of its covariance with the
    # column. A pivot has no variance left.
    cdef double[::1] variance, covariance
    cdef Py_ssize_t[::1] pivots
    cdef Py_ssize_t count, n_parents
    cdef double rows, residual

    def __init__(self, Z, copies, floor, max_parents, max_candidates):
        self.Z, self.copies, self.floor, self.max_parents = Z, copies, floor, max_parents
        self.weight, self.weighted = np.ones((2, Z.shape[1]), np.float32)
        self.L = np.empty((max_candidates + 1, max_parents + 1))
        self.variance, self.covariance = np.empty((2, max_candidates + 1))
        self.pivots = np.empty(max_parents + 1, np.intp)

    def fit(
        self, const unsigned char[:, ::1] skipped, const Py_ssize_t[::1] indptr,
        const Py_ssize_t[::1] candidates, const double[::1] price, double prior,
        Py_ssize_t begin, Py_ssize_t end, double[::1] coef, double[::1] intercept,
        double[::1] noise,
    ):
        """Fit columns `begin` to `end`, on the rows that `skipped` leaves, or on all if None.

        Column j's candidates, their prices and their coefficients, which must start at zero, lie
        between `indptr[j]` and `indptr[j + 1]`, short of the arrays' end. `noise` holds the last
        residual variances, and receives the new. The ridge is `prior` times that variance.
        """
        cdef Py_ssize_t j, first, best
        self.skips = skipped is not None
        with nogil:
            for j in range(begin, end):
                first, self.count = indptr[j], indptr[j + 1] - indptr[j]
                if self.skips:
                    self.leave_out(&skipped[j, 0])
                self.begin(j, &candidates[first], prior * noise[j])
                while (best := self.best_candidate(&price[first])) >= 0:
                    self.admit(best, &candidates[first])
                intercept[j] = self.finish(&coef[first])
                noise[j] = self.residual * self.rows / max(self.rows - self.n_parents, 1)

    cdef void leave_out(self, const unsigned char* skipped) noexcept nogil:
        cdef Py_ssize_t i
        cdef float* weight = &self.weight[0]
        for i in range(self.Z.shape[1]):
            weight[i] = 1 - skipped[i]

    cdef const float* weigh(self, Py_ssize_t column) noexcept nogil:
        """A column, with zeros on the rows that are not in use."""
        cdef Py_ssize_t i
        cdef const float* z = &self.Z[column, 0]
        cdef const float* weight = &self.weight[0]
        cdef float* weighted = &self.weighted[0]
        if not self.skips:
            return z
        for i in range(self.Z.shape[1]):
            weighted[i] = weight[i] * z[i]
        return weighted

    cdef inline double moment(self, const float* x, Py_ssize_t column) noexcept nogil:
        """The sum of x times a column, over the number of rows in use."""
        return dot(self.Z.shape[1], x, &self.Z[column, 0]) / (self.rows * self.copies)

    cdef void begin(self, Py_ssize_t j, const Py_ssize_t* candidates, double ridge) noexcept nogil:
        cdef Py_ssize_t a, column
        cdef double mean
        cdef const float* z
        self.rows = max(dot(self.Z.shape[1], &self.weight[0], &self.weight[0]) / self.copies, 1)
        self.n_parents = 0
        for a in reversed(range(self.count + 1)):
            column = candidates[a] if a < self.count else j
            z = self.weigh(column)
            self.L[a, 0] = mean = self.moment(&self.weight[0], column)
            self.covariance[a] = self.moment(z, j) - mean * self.L[self.count, 0]
            self.variance[a] = self.moment(z, column) - mean * mean
            self.variance[a] += self.floor + ridge / self.rows
        self.residual = max(self.covariance[self.count], 0) + self.floor

    cdef Py_ssize_t best_candidate(self, const double* price) noexcept nogil:
        """That whose gain, n log(RSS / new RSS), most exceeds its price, or -1 if none does."""
        cdef Py_ssize_t a, best = -1
        cdef double profit, best_profit = 0, share, freedom = self.rows - self.n_parents - 2
        if self.n_parents == self.max_parents or freedom < self.n_parents + 2:
            return -1
        for a in range(self.count):
            if self.variance[a] > 0:
                share = self.covariance[a] * self.covariance[a] / (self.variance[a] * self.residual)
                profit = -freedom * log1p(-min(share, 1 - self.floor)) - price[a]
                if profit > best_profit:
                    best, best_profit = a, profit
        return best

    cdef void admit(self, Py_ssize_t best, const Py_ssize_t* candidates) noexcept nogil:
        cdef Py_ssize_t a, t, k = self.n_parents + 1
        cdef double entry, root = sqrt(self.variance[best]), along = self.covariance[best] / root
        cdef const float* z = self.weigh(candidates[best])
        self.n_parents, self.pivots[k], self.variance[best] = k, best, 0
        self.L[best, k], self.L[self.count, k] = root, along
        self.residual = max(self.residual - along * along, self.floor)
        for a in range(self.count):
            if self.variance[a] > 0:
                entry = self.moment(z, candidates[a])
                for t in range(k):
                    entry -= self.L[a, t] * self.L[best, t]
                self.L[a, k] = entry = entry / root
                self.variance[a] -= entry * entry
                self.covariance[a] -= entry * along

    cdef double finish(self, double* coef) noexcept nogil:
        """Store the parents' coefficients, by back substitution, and return the intercept."""
        cdef Py_ssize_t k, t
        cdef double value = 0
        for k in reversed(range(self.n_parents + 1)):
            value = self.L[self.count, k]
            for t in range(k + 1, self.n_parents + 1):
                value -= self.L[self.pivots[t], k] * coef[self.pivots[t]]
            if k:
                coef[self.pivots[k]] = value / self.L[self.pivots[k], k]
        return value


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
    cdef Py_ssize_t n = bottom - top, step, j, i, edge
    cdef float[::1] moves = np.empty(n, np.float32)
    cdef float* move = &moves[0]
    cdef float* z
    cdef const float* e
    cdef const unsigned char* gap
    cdef double diagonal = 1
    cdef float spread, shift
    with nogil:
        for step in range(columns.shape[0]):
            j = columns[step]
            for edge in range(indptr[j], indptr[j + 1]):
                if indices[edge] == j:
                    diagonal = values[edge]
            z, e, gap = &Z[j, top], &normals[offsets[step] + top], &missing[j, top]
            spread, shift = 1 / sqrt(diagonal), pull[j] / diagonal
            for i in range(n):
                move[i] = shift + spread * e[i]
            for edge in range(indptr[j], indptr[j + 1]):
                axpy(n, -values[edge] / diagonal, &Z[indices[edge], top], move)
            for i in range(n):
                z[i] += gap[i] * move[i]
