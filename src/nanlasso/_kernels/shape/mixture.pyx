"""Rows with missing entries under the components of Gaussian mixtures.

Components come in packs of `LANES`, which is the last axis of each array: `means` is
packs x p x LANES, `precisions` is packs x p x p x LANES, and `weights` is n x packs x LANES.
"""

import numpy as np

cimport cython
from libc.math cimport expf, log, sqrt

from ..gaussian.gaps cimport vectorised
from .components cimport (
    SPARE, WIDTH, Row, backward, begin, condition, deviance, factorise, forward, invert, lanes,
    pack,
)
from .line cimport line_at

LANES = WIDTH

# Gauss-Hermite quadrature for a standard normal variable.
cdef enum:
    N_NODES = 7
cdef double[N_NODES] NODES = np.polynomial.hermite_e.hermegauss(N_NODES)[0]
cdef double[N_NODES] MASSES = np.polynomial.hermite_e.hermegauss(N_NODES)[1] / np.sqrt(2 * np.pi)


@cython.final
cdef class _Room:
    """The memory behind a `Row`, and the packs of components."""

    cdef Row row
    cdef Py_ssize_t[::1] index
    cdef float[::1] numbers
    cdef const float[:, :, ::1] means
    cdef const float[:, :, :, ::1] precisions

    def __init__(self, means, precisions):
        self.means, self.precisions = means, precisions
        cdef Py_ssize_t p = self.precisions.shape[1], line = p + SPARE, square = p * line
        self.index = np.arange(line, dtype=np.intp) % p
        self.numbers = np.zeros((2 * (square + line) + 1) * WIDTH, np.float32)
        cdef char* start = <char*>&self.numbers[0]
        cdef pack* d = <pack*>(start + sizeof(pack) - <size_t>start % sizeof(pack))
        self.row = Row(p, p, &self.index[0], d, d + line, d + line + square, d + line + 2 * square)

    cdef inline const pack* mean(self, Py_ssize_t g) noexcept nogil:
        return <const pack*>&self.means[g, 0, 0]

    cdef inline const pack* precision(self, Py_ssize_t g) noexcept nogil:
        return <const pack*>&self.precisions[g, 0, 0, 0]


cdef inline bint any_weight(const float* weights) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(WIDTH):
        if weights[lane] > 0:
            return True
    return False


def inverses(float[:, :, :, ::1] matrices, float[:, ::1] log_determinants):
    """Invert each matrix in place. One that is not positive definite has no finite determinant."""
    cdef _Room room = _Room(None, matrices)
    cdef Row* row = &room.row
    cdef Py_ssize_t g, j, lane
    cdef pack* A
    with nogil:
        for g in range(matrices.shape[0]):
            A = <pack*>&matrices[g, 0, 0, 0]
            factorise(row, A)
            for lane in range(WIDTH):
                log_determinants[g, lane] = 0
                for j in range(row.p):
                    log_determinants[g, lane] -= log(lanes(&row.L[j * (row.p + 1)])[lane])
            invert(row)
            for j in range(row.p * row.p):
                A[j] = row.C[j]


def deviances(
    const double[:, ::1] Z, const float[:, :, ::1] means, const float[:, :, :, ::1] precisions,
    float[:, :, ::1] out, double[:, :, ::1] pivots,
):
    """-2 log density of each row's observed entries, plus log det K and a constant

    That is `out` - log(`pivots`), as numpy takes logarithms much faster.
    """
    cdef _Room room = _Room(means, precisions)
    cdef Py_ssize_t g, i
    with nogil:
        for g in range(means.shape[0]):
            for i in range(Z.shape[0]):
                begin(&room.row, &Z[i, 0], room.mean(g), room.precision(g))
                deviance(&room.row, room.precision(g), &out[i, g, 0], &pivots[i, g, 0])


def normalise(float[:, ::1] logs, const Py_ssize_t[::1] sizes, float cut):
    """From log odds to probabilities within each mixture, in place.

    `cut` times the greatest odds is taken off them all, so that most are 0.
    """
    cdef Py_ssize_t i, k, c
    cdef float top, total, least = log(cut)
    cdef float* x
    with nogil:
        for i in range(logs.shape[0]):
            x = &logs[i, 0]
            for k in range(sizes.shape[0]):
                top, total = x[0], 0
                for c in range(sizes[k]):
                    top = max(top, x[c])
                for c in range(sizes[k]):
                    x[c] = 0 if x[c] - top <= least else max(expf(x[c] - top) - cut, 0)
                    total += x[c]
                for c in range(sizes[k]):
                    x[c] /= total
                x += sizes[k]


cdef vectorised add_moments(Row* row, const pack* weight, pack* first, pack* second) noexcept nogil:
    """first += w d, and half of second += w (d d' + C): each pair goes on one side only"""
    cdef Py_ssize_t a, b, p = row.p
    cdef pack weighted
    cdef pack* target
    for a in range(p):
        weighted, target = weight[0] * row.d[a], second + row.index[a] * p
        first[row.index[a]] += weighted
        for b in range(a + 1):
            target[row.index[b]] += weighted * row.d[b]
        if a < row.m:
            for b in range(a + 1):
                target[row.index[b]] += weight[0] * row.C[a * row.m + b]


def expected_sums(
    const double[:, ::1] Z, const float[:, :, ::1] means, const float[:, :, :, ::1] precisions,
    const float[:, :, ::1] weights, float[:, :, ::1] first, float[:, :, :, ::1] second,
):
    """EM's weighted sums of d = z - mean and of d d'.

    Off the diagonal, the second sum is `second` plus its transpose.
    """
    cdef _Room room = _Room(means, precisions)
    cdef Row* row = &room.row
    cdef Py_ssize_t g, i
    with nogil:
        for g in range(means.shape[0]):
            for i in range(Z.shape[0]):
                if not any_weight(&weights[i, g, 0]):
                    continue
                condition(row, &Z[i, 0], room.mean(g), room.precision(g))
                add_moments(
                    row, <const pack*>&weights[i, g, 0], <pack*>&first[g, 0, 0],
                    <pack*>&second[g, 0, 0, 0],
                )


cdef inline (double, double) transformed(
    const double* values, Py_ssize_t size, double centre, double spread,
) noexcept nogil:
    """The mean and variance of the line through `values`, at a normal position among them"""
    cdef Py_ssize_t node
    cdef double x, first = 0, second = 0
    for node in range(N_NODES):
        x = line_at(values, size, centre + spread * NODES[node])
        first += MASSES[node] * x
        second += MASSES[node] * x * x
    return first, max(second - first * first, 0.0)


cdef void add_covariances(
    Row* row, const float* weight, const double* coef, pack* x, pack* slope, double* out,
) noexcept nogil:
    """out_M += the sum of w E[x x'coef], with x linear in z within a component"""
    cdef Py_ssize_t a, lane
    cdef pack contrast = x[0] - x[0], term
    for a in range(row.m):
        row.d[a] = slope[a] * <float>coef[row.index[a]]
        contrast += x[a] * <float>coef[row.index[a]]
    forward(row, row.d)
    backward(row, row.d)
    for a in range(row.m):
        term = slope[a] * row.d[a] + x[a] * contrast
        for lane in range(WIDTH):
            out[row.index[a]] += weight[lane] * lanes(&term)[lane]


def moments(
    const double[:, ::1] Z, const float[:, :, ::1] means, const float[:, :, :, ::1] precisions,
    const float[:, :, ::1] weights, const double[:, ::1] values, double reach,
    const double[::1] coef, double[:, ::1] first, double[:, ::1] second,
):
    """Add E[x] to `first` at the missing entries, and to `second` E[x^2], or else E[x x'coef].

    x is z mapped through its column's `values`, which lie at even steps from -reach to reach.
    """
    cdef _Room room = _Room(means, precisions)
    cdef Row* row = &room.row
    cdef float[:, :, ::1] kept = np.zeros((2, row.p, WIDTH), np.float32)
    cdef Py_ssize_t g, i, a, j, lane, size = values.shape[1]
    cdef double gain = (size - 1) / (2 * reach), centre, spread, x, variance
    cdef const float* weight
    cdef bint squares = coef is None
    with nogil:
        for g in range(means.shape[0]):
            for i in range(Z.shape[0]):
                weight = &weights[i, g, 0]
                if not any_weight(weight):
                    continue
                condition(row, &Z[i, 0], room.mean(g), room.precision(g))
                for lane in range(WIDTH):
                    for a in range(row.m if weight[lane] > 0 else 0):
                        j = row.index[a]
                        centre = means[g, j, lane] + lanes(&row.d[a])[lane]
                        spread = sqrt(lanes(&row.C[a * (row.m + 1)])[lane])
                        x, variance = transformed(
                            &values[j, 0], size, (centre + reach) * gain, spread * gain
                        )
                        first[i, j] += weight[lane] * x
                        if squares:
                            second[i, j] += weight[lane] * (x * x + variance)
                        else:
                            kept[0, a, lane], kept[1, a, lane] = x, sqrt(variance) / spread
                if not squares:
                    add_covariances(
                        row, weight, &coef[0], <pack*>&kept[0, 0, 0], <pack*>&kept[1, 0, 0],
                        &second[i, 0],
                    )


def draw(
    double[:, ::1] Z, const float[:, :, ::1] means, const float[:, :, :, ::1] precisions,
    const Py_ssize_t[::1] components, const double[:, ::1] noise,
):
    """Fill each row from its component: z_M = E[z_M | z_O] + L'^-1 D^-1/2 noise"""
    cdef _Room room = _Room(means, precisions)
    cdef Row* row = &room.row
    cdef Py_ssize_t g, i, a, lane
    with nogil:
        for i in range(Z.shape[0]):
            g, lane = components[i] // WIDTH, components[i] % WIDTH
            begin(row, &Z[i, 0], room.mean(g), room.precision(g))
            for a in range(row.m):
                lanes(&row.d[a])[lane] += noise[i, a] / sqrt(lanes(&row.L[a * (row.m + 1)])[lane])
            backward(row, row.d)
            for a in range(row.m):
                Z[i, row.index[a]] = means[g, row.index[a], lane] + lanes(&row.d[a])[lane]
