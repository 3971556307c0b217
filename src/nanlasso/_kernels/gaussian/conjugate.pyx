"""Conjugate gradients on K_MM x = b_M for a block of rows at once, each with its own pattern M.

The caller multiplies all the rows' directions by K in one matrix product. Everything else touches
only the missing entries, which are packed row after row.
"""

import numpy as np

from ..common.blas cimport real


cdef class Descent:
    """Preconditioned by diag(K). A row stops once its residual has shrunk by `tolerance`."""

    cdef const Py_ssize_t[::1] start, column
    cdef const double[::1] inverse_diagonal
    cdef double[::1] x, residual, direction, product, size, goal

    def __init__(self, missing, diagonal):
        n, p = missing.shape
        cdef const unsigned char[:, ::1] mask = np.ascontiguousarray(missing).view(np.uint8)
        cdef Py_ssize_t i, j, total = np.count_nonzero(missing)
        cdef Py_ssize_t[::1] start = np.zeros(n + 1, dtype=np.intp)
        cdef Py_ssize_t[::1] column = np.empty(total + 1, dtype=np.intp)
        with nogil:
            total = 0
            for i in range(mask.shape[0]):
                for j in range(mask.shape[1]):
                    column[total] = j
                    total += mask[i, j] != 0
                start[i + 1] = total
        self.start, self.column = start, column
        self.inverse_diagonal = 1 / np.asarray(diagonal, dtype=np.float64)
        self.x, self.residual, self.direction = np.zeros((3, total))
        self.product = np.empty(p)
        self.size, self.goal = np.empty((2, n))

    def begin(self, const real[:, ::1] B, real[:, ::1] P, double tolerance):
        """Start from x = 0. P, which must be zero, gets the first directions."""
        cdef Py_ssize_t i, k
        with nogil:
            for i in range(B.shape[0]):
                for k in range(self.start[i], self.start[i + 1]):
                    self.residual[k] = B[i, self.column[k]]
                self.size[i] = self.residual_size(i)
                self.goal[i] = tolerance * tolerance * self.size[i]
                self.turn(i, 0, &P[i, 0])

    def step(self, const real[:, ::1] PK, real[:, ::1] P):
        """Move along the directions P and replace them. Returns how many rows go on."""
        cdef Py_ssize_t i, going = 0
        cdef double before
        with nogil:
            for i in range(P.shape[0]):
                before = self.size[i]
                if before > self.goal[i]:
                    self.size[i] = self.residual_size(i) if self.move(i, &PK[i, 0]) else 0
                    self.turn(i, self.size[i] / before, &P[i, 0])
                    going += self.size[i] > self.goal[i]
        return going

    def solution(self, real[:, ::1] P):
        """Overwrite the directions with x, which is zero on observed entries."""
        cdef Py_ssize_t i, k
        with nogil:
            for i in range(P.shape[0]):
                for k in range(self.start[i], self.start[i + 1]):
                    P[i, self.column[k]] = self.x[k]

    cdef double residual_size(self, Py_ssize_t i) noexcept nogil:
        """r' diag(K)^-1 r"""
        cdef Py_ssize_t k
        cdef double total = 0
        for k in range(self.start[i], self.start[i + 1]):
            total += self.residual[k] * self.residual[k] * self.inverse_diagonal[self.column[k]]
        return total

    cdef bint move(self, Py_ssize_t i, const real* Kd) noexcept nogil:
        """x += a d and r -= a K d, for the best step a. False if rounding leaves none."""
        cdef Py_ssize_t k, first = self.start[i]
        cdef double a, curvature = 0
        for k in range(first, self.start[i + 1]):
            self.product[k - first] = Kd[self.column[k]]
            curvature += self.direction[k] * self.product[k - first]
        if not curvature > 0:
            return False
        a = self.size[i] / curvature
        for k in range(first, self.start[i + 1]):
            self.x[k] += a * self.direction[k]
            self.residual[k] -= a * self.product[k - first]
        return True

    cdef void turn(self, Py_ssize_t i, double keep, real* unpacked) noexcept nogil:
        """d = diag(K)^-1 r + keep d"""
        cdef Py_ssize_t j, k
        for k in range(self.start[i], self.start[i + 1]):
            j = self.column[k]
            self.direction[k] = (
                self.residual[k] * self.inverse_diagonal[j] + keep * self.direction[k]
            )
            unpacked[j] = self.direction[k]
