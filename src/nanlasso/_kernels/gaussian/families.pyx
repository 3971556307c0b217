"""Regressions of each column on a few others, its parents.

Z holds one float32 column of the data in each of its rows, so that every step is a vector loop.
"""

from libc.math cimport log1p, sqrt

from ..common.blas cimport dot
from .gaps cimport vectorised
from .sums cimport four_dots, three_sums

import numpy as np


cdef vectorised multiply(Py_ssize_t n, const float* x, const float* y, float* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = x[i] * y[i]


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
    # A row for each candidate, and then one for the column itself.
    cdef double[:, ::1] L
    # What the pivots so far leave of each candidate's variance, and of its covariance with the
    # column. A pivot has no variance left.
    cdef double[::1] variance, covariance
    # The pivots, and the candidates that are left.
    cdef Py_ssize_t[::1] pivots, left
    cdef Py_ssize_t count, n_parents
    cdef double rows, residual

    def __init__(self, Z, copies, floor, max_parents, max_candidates):
        self.Z, self.copies, self.floor, self.max_parents = Z, copies, floor, max_parents
        self.weight, self.weighted = np.ones((2, Z.shape[1]), np.float32)
        self.L = np.empty((max_candidates + 1, max_parents + 1))
        self.variance, self.covariance = np.empty((2, max_candidates + 1))
        self.pivots = np.empty(max_parents + 1, np.intp)
        self.left = np.empty(max_candidates + 1, np.intp)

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
        cdef bint skips = skipped is not None
        with nogil:
            for j in range(begin, end):
                first, self.count = indptr[j], indptr[j + 1] - indptr[j]
                if skips:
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

    cdef void begin(self, Py_ssize_t j, const Py_ssize_t* candidates, double ridge) noexcept nogil:
        cdef Py_ssize_t a, n = self.Z.shape[1]
        cdef double mean, unit
        cdef double[3] sums
        cdef const float* x
        self.rows = max(dot(n, &self.weight[0], &self.weight[0]) / self.copies, 1)
        self.n_parents, unit = 0, 1 / (self.rows * self.copies)
        for a in reversed(range(self.count + 1)):
            x = &self.Z[candidates[a] if a < self.count else j, 0]
            three_sums(n, &self.weight[0], x, &self.Z[j, 0], sums)
            self.L[a, 0] = mean = sums[0] * unit
            self.variance[a] = sums[1] * unit - mean * mean + self.floor + ridge / self.rows
            self.covariance[a] = sums[2] * unit - mean * self.L[self.count, 0]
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
                share = min(share, 1 - self.floor)
                if freedom * share <= (best_profit + price[a]) * (1 - share):
                    continue  # as the gain is below freedom * share / (1 - share)
                profit = -freedom * log1p(-share) - price[a]
                if profit > best_profit:
                    best, best_profit = a, profit
        return best

    cdef void admit(self, Py_ssize_t best, const Py_ssize_t* candidates) noexcept nogil:
        cdef Py_ssize_t a, b, t, n_left = 0, n = self.Z.shape[1], k = self.n_parents + 1
        cdef double entry, root = sqrt(self.variance[best]), along = self.covariance[best] / root
        cdef double[4] sums
        cdef const float* x[4]
        self.n_parents, self.pivots[k], self.variance[best] = k, best, 0
        self.L[best, k], self.L[self.count, k] = root, along
        self.residual = max(self.residual - along * along, self.floor)
        for a in range(self.count):
            self.left[n_left] = a
            n_left += self.variance[a] > 0
        if n_left:
            multiply(n, &self.weight[0], &self.Z[candidates[best], 0], &self.weighted[0])
        for b in range(n_left):
            if b % 4 == 0:
                for t in range(4):
                    x[t] = &self.Z[candidates[self.left[min(b + t, n_left - 1)]], 0]
                four_dots(n, &self.weighted[0], x, sums)
            a, entry = self.left[b], sums[b % 4] / (self.rows * self.copies)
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
