"""A Gaussian whose entries are known to lie beyond limits, by expectation propagation.

The method is that of Cunningham, Hennig and Lacoste-Julien (2011). An entry d is censored when
sign * (d - limit) + softness * noise < 0, for standard normal noise. Each such condition is
replaced by a Gaussian factor, its site, chosen so that the entry's mean and variance are right.
"""

import numpy as np

from libc.math cimport M_PI, erfc, exp, fabs, sqrt

from ..common.blas cimport potrf, potri
from ..gaussian.gaps cimport vectorised

# Sweeps end when no mean moves by this share of its standard deviation.
cdef double SETTLED = 1e-3
cdef int MOST_SWEEPS = 30


cdef struct Group:
    # Missing entries that the precision links, with their covariance and means.
    Py_ssize_t m
    Py_ssize_t* index
    double* C
    double* mean
    # Each site's precision, and that times its mean.
    double* precision
    double* shift
    double* column


cdef inline (double, double) tail(double a) noexcept nogil:
    """Minus the mean, and 1 less the variance, of a standard normal variable below a"""
    cdef double h, q = 1 / (a * a)
    if a < -20:  # the asymptotic series, where the ratio would lose its digits
        return -a * (1 + q - 2 * q * q), 1 - q + 6 * q * q
    h = sqrt(2 / M_PI) * exp(-a * a / 2) / erfc(-a / sqrt(2))
    return h, h * (h + a)


def tails(const double[::1] a, double[::1] depth, double[::1] shrinkage):
    """`tail`, for each a"""
    cdef Py_ssize_t k
    with nogil:
        for k in range(a.shape[0]):
            depth[k], shrinkage[k] = tail(a[k])


cdef void gather(
    Group* g, const double[:, ::1] K, Py_ssize_t* waiting, Py_ssize_t* n_waiting,
) noexcept nogil:
    """Move the last waiting entry into the group, with all those that K links to it."""
    cdef Py_ssize_t a = 0, k
    n_waiting[0] -= 1
    g.index[0], g.m = waiting[n_waiting[0]], 1
    while a < g.m:
        for k in range(n_waiting[0] - 1, -1, -1):
            if K[g.index[a], waiting[k]] != 0:
                g.index[g.m] = waiting[k]
                g.m += 1
                n_waiting[0] -= 1
                waiting[k] = waiting[n_waiting[0]]
        a += 1


cdef void begin(Group* g, const double[:, ::1] K) noexcept nogil:
    """C = K_MM^-1, and no sites. If rounding defeats that, the entries are taken as independent."""
    cdef Py_ssize_t a, b, m = g.m
    for a in range(m):
        g.mean[a] = g.precision[a] = g.shift[a] = 0
        for b in range(a + 1):
            g.C[a * m + b] = K[g.index[a], g.index[b]]
    if potrf(m, g.C, m):
        potri(m, g.C, m)
    else:
        for a in range(m):
            for b in range(a + 1):
                g.C[a * m + b] = (a == b) / K[g.index[a], g.index[a]]
    for a in range(m):
        for b in range(a):
            g.C[b * m + a] = g.C[a * m + b]


cdef inline (double, double) cavity(Group* g, Py_ssize_t a) noexcept nogil:
    """The mean and variance of an entry without its own site"""
    cdef double own = g.C[a * (g.m + 1)]
    cdef double variance = 1 / max(1 / own - g.precision[a], 1e-12 / own)
    return variance * (g.mean[a] / own - g.shift[a]), variance


cdef vectorised match(Group* g, Py_ssize_t a, double mean, double variance) noexcept nogil:
    """Change site a so that its entry has these moments. The others follow by regression."""
    cdef Py_ssize_t b, c, m = g.m
    cdef double own = g.C[a * (m + 1)], step = (mean - g.mean[a]) / own, factor
    g.precision[a] += 1 / variance - 1 / own
    g.shift[a] += mean / variance - g.mean[a] / own
    for b in range(m):
        g.column[b] = g.C[a * m + b]
    for b in range(m):
        g.mean[b] += step * g.column[b]
        factor = (own - variance) / (own * own) * g.column[b]
        for c in range(m):
            g.C[b * m + c] -= factor * g.column[c]


cdef void settle(
    Group* g, const signed char* signs, const double* limits, const double* softness,
) noexcept nogil:
    cdef Py_ssize_t a, j
    cdef double mean, variance, total, depth, shrinkage, moved
    for _ in range(MOST_SWEEPS):
        moved = 0
        for a in range(g.m):
            j = g.index[a]
            if signs[j]:
                mean, variance = cavity(g, a)
                total = variance + softness[j] * softness[j]
                depth, shrinkage = tail(signs[j] * (limits[j] - mean) / sqrt(total))
                mean -= signs[j] * depth * variance / sqrt(total)
                variance *= max(1 - shrinkage * variance / total, 1e-6)
                moved = max(moved, fabs(mean - g.mean[a]) / sqrt(variance))
                match(g, a, mean, variance)
        if moved < SETTLED or g.m == 1:
            break


cdef void correlate(Group* g, double* x, bint root) noexcept nogil:
    """x = R x for the entries' correlations R, or L x for L L' = R. The latter overwrites C."""
    cdef Py_ssize_t a, b, m = g.m
    for a in range(m):
        g.column[a] = sqrt(g.C[a * (m + 1)])
        g.mean[a] = x[g.index[a]] if root else x[g.index[a]] / g.column[a]
    if root and not potrf(m, g.C, m):
        return
    for a in range(m):
        x[g.index[a]] = 0
        for b in range(a + 1 if root else m):
            x[g.index[a]] += g.C[a * m + b] * g.mean[b] / g.column[a]


def cavities(
    const double[:, ::1] K, missing, const signed char[:, ::1] signs, const double[:, ::1] limits,
    const double[:, ::1] softness, double[:, ::1] means, double[:, ::1] variances,
    double[:, ::1] X, bint root,
):
    """Each missing entry's moments given the limits on the others, under N(0, K_MM^-1).

    The rows of X, unless it is None, are multiplied by the entries' correlations or their `root`.
    """
    cdef const unsigned char[:, ::1] mask = missing.view(np.uint8)
    cdef Py_ssize_t i, j, a, n_waiting, p = K.shape[0], most = missing.sum(axis=1).max(initial=1)
    cdef Py_ssize_t[:, ::1] lists = np.empty((2, p), np.intp)
    cdef double[:, ::1] room = np.empty((most + 4, most))
    cdef Group g = Group(
        0, &lists[0, 0], &room[4, 0], &room[0, 0], &room[1, 0], &room[2, 0], &room[3, 0]
    )
    cdef bint multiply = X is not None
    with nogil:
        for i in range(mask.shape[0]):
            n_waiting = 0
            for j in range(p):
                lists[1, n_waiting] = j
                n_waiting += mask[i, j] != 0
            while n_waiting:
                gather(&g, K, &lists[1, 0], &n_waiting)
                begin(&g, K)
                settle(&g, &signs[i, 0], &limits[i, 0], &softness[i, 0])
                for a in range(g.m):
                    means[i, g.index[a]], variances[i, g.index[a]] = cavity(&g, a)
                if multiply:
                    correlate(&g, &X[i, 0], root)


def covariances(
    const double[:, ::1] K, missing, const Py_ssize_t[::1] first, const Py_ssize_t[::1] second,
    double[:, ::1] out,
):
    """out[i, k] = K_MM^-1 at the columns first[k] and second[k], where row i misses both"""
    cdef const unsigned char[:, ::1] mask = missing.view(np.uint8)
    cdef Py_ssize_t i, j, k, p = K.shape[0], most = missing.sum(axis=1).max(initial=1)
    cdef Py_ssize_t[:, ::1] lists = np.empty((2, p), np.intp)
    cdef double[:, ::1] room = np.empty((most + 4, most))
    cdef Group g = Group(
        0, &lists[0, 0], &room[4, 0], &room[0, 0], &room[1, 0], &room[2, 0], &room[3, 0]
    )
    cdef Py_ssize_t* place = &lists[1, 0]
    with nogil:
        for i in range(mask.shape[0]):
            g.m = 0
            for j in range(p):
                g.index[g.m], place[j] = j, g.m
                g.m += mask[i, j] != 0
            if g.m:
                begin(&g, K)
            for k in range(first.shape[0]):
                if mask[i, first[k]] and mask[i, second[k]]:
                    out[i, k] = g.C[place[first[k]] * g.m + place[second[k]]]
