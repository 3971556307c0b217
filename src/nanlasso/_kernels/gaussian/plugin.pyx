"""The paper's Algorithm 1: z_C = S_CB S_BB^-1 z_B, for a component C and its blanket B."""

from libc.math cimport isnan, sqrt

import numpy as np

from ..common.blas cimport dot, potrf, trsv
from .blanket cimport search_blanket

cdef enum:
    # A search that finds this many nodes is given up.
    LARGEST_SEARCH = 512
    # Each missing entry is then imputed from the observed ones among this many nearest nodes.
    NEAREST = 64


cdef class Blankets:
    """Solves on the blankets of a graph. Each thread needs its own.

    S has a unit diagonal, and is otherwise `table` if `is_square`, or else `table table'`.
    `error` is the standard error of an entry of S.
    """

    cdef const Py_ssize_t[::1] indptr, indices
    cdef const double[:, ::1] table
    cdef bint is_square
    cdef double error
    cdef unsigned char[::1] observed, seen, done
    cdef Py_ssize_t[::1] found, places, blanket
    cdef Py_ssize_t n_missing, size
    # R'R = S_BB, plus a ridge if `regularized`
    cdef double[::1] R, u, v
    cdef bint regularized

    def __init__(self, indptr, indices, table, is_square, error):
        self.indptr, self.indices, self.table = indptr, indices, table
        self.is_square, self.error = is_square, error
        self.observed, self.seen, self.done = np.zeros((3, len(table)), np.uint8)
        self.found, self.places, self.blanket = np.empty((3, LARGEST_SEARCH), np.intp)
        self.u, self.v = np.empty((2, LARGEST_SEARCH))
        self.R = np.empty(min(len(table), LARGEST_SEARCH) ** 2)

    def fill(self, double[::1] z, double[::1] variances):
        """Fill one row and its variances. Returns how many entries were regularised."""
        cdef Py_ssize_t j, a, k, count = 0
        cdef double explained
        with nogil:
            for j in range(z.shape[0]):
                self.observed[j] = self.done[j] = not isnan(z[j])
            for j in range(z.shape[0]):
                if not self.done[j]:
                    self.prepare(j)
                    for a in range(self.size):
                        self.u[a] = z[self.blanket[a]]
                    self.whiten(&self.u[0])
                    for a in range(self.n_missing):
                        k = self.places[a]
                        self.link(k)
                        # A share above 1 is noise in S, and would give an absurd value.
                        explained = dot(self.size, &self.v[0], &self.v[0])
                        z[k] = dot(self.size, &self.v[0], &self.u[0]) / max(explained, 1)
                        variances[k] = max(1 - explained, 0)
                        count += self.regularized or explained > 1
        return count

    cdef inline double covariance(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        if i == j:
            return 1
        if self.is_square:
            return self.table[i, j]
        return dot(self.table.shape[1], &self.table[i, 0], &self.table[j, 0])

    cdef void prepare(self, Py_ssize_t node) noexcept nogil:
        """Find the component of `node`, and factorise the matrix of its blanket."""
        cdef Py_ssize_t a, j, count = search_blanket(
            &self.indptr[0], &self.indices[0], &self.observed[0], node, LARGEST_SEARCH,
            &self.seen[0], &self.found[0],
        )
        cdef bint whole = count < LARGEST_SEARCH
        cdef double ridge = 0
        self.n_missing = self.size = 0
        for a in range(count if whole else NEAREST):
            j = self.found[a]
            if self.observed[j]:
                self.blanket[self.size] = j
                self.size += 1
            elif whole or a == 0:
                self.places[self.n_missing], self.done[j] = j, True
                self.n_missing += 1
        # An eigenvalue below the error of S is noise, and inverting it gives an absurd value.
        if not self.factorize(-self.error):
            ridge = self.error * sqrt(self.size)
            while not self.factorize(ridge):
                ridge *= 2
        self.factorize(2 * ridge)
        self.regularized = ridge > 0 or not whole

    cdef bint factorize(self, double ridge) noexcept nogil:
        """R'R = S_BB + ridge I. False if that is not positive definite."""
        cdef Py_ssize_t a, b, m = self.size
        for a in range(m):
            for b in range(a):
                self.R[a * m + b] = self.covariance(self.blanket[a], self.blanket[b])
            self.R[a * m + a] = 1 + ridge
        return m == 0 or potrf(m, &self.R[0], m)

    cdef void whiten(self, double* x) noexcept nogil:
        """x = R'^-1 x"""
        if self.size:
            trsv(True, self.size, &self.R[0], self.size, x)

    cdef void link(self, Py_ssize_t node) noexcept nogil:
        """v = R'^-1 S_Bj"""
        cdef Py_ssize_t a
        for a in range(self.size):
            self.v[a] = self.covariance(node, self.blanket[a])
        self.whiten(&self.v[0])
