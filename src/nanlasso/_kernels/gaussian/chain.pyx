"""Sums for a stationary AR(1) chain of unit variance along each row, whose NaN are missing."""

import numpy as np

from .gaps cimport or_else, vectorised
from .lanes cimport DOUBLE_PACKS, aligned, double_pack, read_lanes

ctypedef double_pack[DOUBLE_PACKS] Lanes


cdef vectorised add_neighbours(
    Py_ssize_t p, const double* z, double* products, double* squares,
) noexcept nogil:
    cdef Py_ssize_t j
    cdef double u, v
    for j in range(p - 1):
        u, v = z[j], z[j + 1]
        products[j] += or_else(u * v, 0)
        squares[j] += or_else(u * u + v * v, 0)


def neighbour_sums(const double[:, ::1] Z):
    """The sums of u v and of u^2 + v^2, over adjacent entries that are both observed."""
    cdef double[:, ::1] sums = np.zeros((2, Z.shape[1]))
    cdef Py_ssize_t i
    with nogil:
        for i in range(Z.shape[0]):
            add_neighbours(Z.shape[1], &Z[i, 0], &sums[0, 0], &sums[1, 0])
    return np.sum(sums, axis=1)


cdef vectorised forwards(Py_ssize_t p, double phi, Lanes* mean, Lanes* variance) noexcept nogil:
    """Kalman's filter. It starts from the readings, with a variance of 1 where there is none."""
    cdef Py_ssize_t j, h
    cdef double noise = (1 - phi) * (1 + phi)
    for j in range(1, p):
        for h in range(DOUBLE_PACKS):
            mean[j][h] += variance[j][h] * phi * mean[j - 1][h]
            variance[j][h] *= phi * phi * variance[j - 1][h] + noise


cdef vectorised backwards(
    Py_ssize_t p, double phi, const Lanes* weight, Lanes* mean, Lanes* variance, Lanes* sums,
) noexcept nogil:
    """Rauch, Tung and Striebel's smoother, which adds to each column's three sums as it goes."""
    cdef Py_ssize_t j, h
    cdef double noise = (1 - phi) * (1 + phi)
    cdef double_pack ahead, gain
    for j in reversed(range(p)):
        for h in range(DOUBLE_PACKS):
            if j < p - 1:
                ahead = phi * phi * variance[j][h] + noise
                gain = phi * variance[j][h] / ahead
                mean[j][h] += gain * (mean[j + 1][h] - phi * mean[j][h])
                variance[j][h] += gain * gain * (variance[j + 1][h] - ahead)
                sums[3 * j + 2][h] += weight[0][h] * (
                    mean[j][h] * mean[j + 1][h] + gain * variance[j + 1][h]
                )
            sums[3 * j][h] += weight[0][h] * mean[j][h]
            sums[3 * j + 1][h] += weight[0][h] * (mean[j][h] * mean[j][h] + variance[j][h])


def expected_sums(const double[:, ::1] Z, double phi):
    """Each column's sums of E z_j, E z_j^2 and E z_j z_j+1, given the observed entries: 3 x p."""
    cdef Py_ssize_t n = Z.shape[0], p = Z.shape[1], top, lane
    cdef double[:, ::1] room = np.empty((2 * p + 1, 8))
    cdef double[:, :, ::1] sums = np.zeros((p, 3, 8))
    cdef Lanes* mean = <Lanes*>aligned(&room[0, 0])
    cdef Lanes* variance = mean + p
    cdef double[8] weight
    with nogil:
        for top in range(0, n, 8):
            for lane in range(8):
                weight[lane] = top + lane < n
            read_lanes(&Z[top, 0], n - top, p, <double*>mean, <double*>variance)
            forwards(p, phi, mean, variance)
            backwards(p, phi, <Lanes*>weight, mean, variance, <Lanes*>&sums[0, 0, 0])
    return (np.asarray(sums) @ np.ones(8)).T
