"""Passes over a block of incomplete rows: column moments, and the change of units."""

import numpy as np

from ..common.blas cimport real
from .gaps cimport or_else, vectorised


def copy_block(const real[:, :] X, double[:, ::1] out):
    """out = X. Where it is X's columns that are contiguous, a few are read at a time."""
    cdef Py_ssize_t i, j, left = 0
    cdef Py_ssize_t width = 8 if 0 < X.strides[0] < X.strides[1] else X.shape[1]
    with nogil:
        while left < X.shape[1]:
            for i in range(X.shape[0]):
                for j in range(left, min(left + width, X.shape[1])):
                    out[i, j] = X[i, j]
            left += width


cdef vectorised cap_row(Py_ssize_t p, const real* z, real cap, real* out) noexcept nogil:
    cdef Py_ssize_t j
    cdef real value
    for j in range(p):
        value = z[j] if z[j] == z[j] else 0
        value = cap if value > cap else value
        out[j] = -cap if value < -cap else value


def capped(const real[::1] z, double cap, real[::1] out):
    """out = z within -cap and cap, with 0 for NaN. `out` may be z."""
    with nogil:
        if z.shape[0]:
            cap_row(z.shape[0], &z[0], <real>cap, &out[0])


cdef vectorised add_extremes(
    Py_ssize_t p, const double* x, double* count, double* low, double* high,
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(p):
        count[j] += or_else(0 * x[j] + 1, 0)
        low[j] = x[j] if x[j] < low[j] else low[j]
        high[j] = x[j] if x[j] > high[j] else high[j]


def extremes(const double[:, ::1] X, double[::1] count, double[::1] low, double[::1] high):
    """Update each column's number of observed entries, and the least and greatest of them."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(X.shape[0]):
            add_extremes(X.shape[1], &X[i, 0], &count[0], &low[0], &high[0])


cdef vectorised add_powers(
    Py_ssize_t p, const double* x, double weight, const double* origin, const double* gain,
    double* first, double* second,
) noexcept nogil:
    cdef Py_ssize_t j
    cdef double u
    for j in range(p):
        u = or_else(gain[j] * (x[j] - origin[j]), 0)
        first[j] += weight * u
        second[j] += weight * u * u


def power_sums(
    const double[:, ::1] X, const double[::1] weights, const double[::1] origin,
    const double[::1] gain, double[::1] first, double[::1] second,
):
    """Add each column's weighted sums of u and of u^2, for u = gain (x - origin) where observed."""
    cdef Py_ssize_t i, p = X.shape[1]
    with nogil:
        for i in range(X.shape[0]):
            add_powers(p, &X[i, 0], weights[i], &origin[0], &gain[0], &first[0], &second[0])


cdef vectorised standardise_row(
    Py_ssize_t p, const double* x, const double* mean, const double* gain, double* z,
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(p):
        z[j] = gain[j] * (x[j] - mean[j])


def standardise(
    const double[:, ::1] X, const Py_ssize_t[::1] columns, const double[::1] mean,
    const double[::1] gain, double[:, ::1] Z,
):
    """Z = (gain (X - mean))[:, columns], where None is all of them. Z may then be X."""
    cdef Py_ssize_t i, k, p = X.shape[1]
    cdef double[::1] row = np.empty(p)
    cdef bint whole = columns is None
    with nogil:
        for i in range(Z.shape[0]):
            standardise_row(p, &X[i, 0], &mean[0], &gain[0], &Z[i, 0] if whole else &row[0])
            for k in range(0 if whole else Z.shape[1]):
                Z[i, k] = row[columns[k]]


cdef vectorised complete_row(
    Py_ssize_t p, const double* x, const double* z, const double* mean, const double* scale,
    const double* low, const double* high, double* out,
) noexcept nogil:
    cdef Py_ssize_t j
    cdef double value
    for j in range(p):
        value = mean[j] + scale[j] * z[j]
        value = low[j] if value < low[j] else value
        out[j] = or_else(x[j], high[j] if value > high[j] else value)


def complete(
    const double[:, ::1] X, const Py_ssize_t[::1] position, const double[::1] mean,
    const double[::1] scale, const double[:, ::1] bounds, const double[:, ::1] Z,
    double[:, ::1] out,
):
    """out = X where observed, and else mean + scale Z[:, position] within the bounds.

    None is all of Z's columns. `out` may be X.
    """
    cdef Py_ssize_t i, j, p = X.shape[1]
    cdef double[::1] row = np.empty(p)
    cdef bint whole = position is None
    with nogil:
        for i in range(X.shape[0]):
            for j in range(0 if whole else p):
                row[j] = Z[i, position[j]]
            complete_row(
                p, &X[i, 0], &Z[i, 0] if whole else &row[0], &mean[0], &scale[0], &bounds[0, 0],
                &bounds[1, 0], &out[i, 0],
            )


cdef vectorised mark_row(
    Py_ssize_t p, const double* x, const double* low, const double* high, unsigned char* marks,
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(p):
        marks[j] = (x[j] < low[j]) | (x[j] > high[j])


def beyond(const double[:, ::1] X, const double[:, ::1] fences):
    """Whether each entry lies outside its column's two fences."""
    outside = np.empty((X.shape[0], X.shape[1]), dtype=bool)
    cdef unsigned char[:, ::1] marks = outside
    cdef Py_ssize_t i
    with nogil:
        for i in range(X.shape[0]):
            mark_row(X.shape[1], &X[i, 0], &fences[0, 0], &fences[1, 0], &marks[i, 0])
    return outside
