# A path is nearly straight, so the gradients at a few penalties, the anchors, bound all the others.
#
# Between anchors a and b, the residual is (1 - share) r_a + share r_b + e, and so
#
#     |gradient_j - (1 - share) gradient_aj - share gradient_bj| <= |A_j| |e|.
#
# If the coefficients stray from their line by d, and their gradient by h, then |e|^2 = -d'h.
# A likelihood's residuals are kept, and give |e| directly.

from libc.math cimport fabs, sqrt

from ..common.narrow cimport WIDTH
from .gap cimport rounding
from .state cimport Batch, Solver

cdef extern from "vector.h" nogil:
    double square_off_line(Py_ssize_t, double, const double*, const double*, const double*)

cdef enum:
    MAX_BATCH = 128

cdef struct Anchors:
    # For each solution of a batch. An anchor is `before` and `after` itself, and does not stray.
    Py_ssize_t before[MAX_BATCH]
    Py_ssize_t after[MAX_BATCH]
    double share[MAX_BATCH]
    double stray[MAX_BATCH]  # |e|
    const double* gradient[MAX_BATCH]  # of every column, at the anchors of the current pass


cdef inline void choose_anchors(
    const Solver* s, const Batch* batch, double slack, Anchors* a,
) noexcept nogil:
    """Anchor the solution that strays most, until |e| <= slack alpha and the last pass is full."""
    cdef Py_ssize_t worst, first, last, count = 2
    _join(s, batch, 0, batch.size - 1, a)
    while True:
        worst = _strays_most(batch, a)
        if not a.stray[worst] > (slack * batch.alphas[worst] if count % WIDTH == 0 else 0):
            return
        first, last = a.before[worst], a.after[worst]
        _join(s, batch, first, worst, a)
        _join(s, batch, worst, last, a)
        count += 1


cdef inline Py_ssize_t _strays_most(const Batch* batch, const Anchors* a) noexcept nogil:
    cdef Py_ssize_t t, worst = 0
    cdef double most = 0
    for t in range(batch.size):
        if a.stray[t] > most * batch.alphas[t]:
            worst, most = t, a.stray[t] / batch.alphas[t]
    return worst


cdef inline void _join(
    const Solver* s, const Batch* batch, Py_ssize_t first, Py_ssize_t last, Anchors* a,
) noexcept nogil:
    """Make `first` and `last` neighbouring anchors."""
    cdef double span = batch.alphas[first] - batch.alphas[last], noise = rounding(s)
    cdef Py_ssize_t t
    for t in range(first, last + 1):
        if t == first or t == last:
            a.before[t], a.after[t], a.share[t], a.stray[t] = t, t, 0, 0
        else:
            a.before[t], a.after[t] = first, last
            a.share[t] = (batch.alphas[first] - batch.alphas[t]) / span if span > 0 else 0
            a.stray[t] = _stray(s, batch, a, t, noise)


cdef inline double _stray(
    const Solver* s, const Batch* batch, const Anchors* a, Py_ssize_t t, double noise,
) noexcept nogil:
    """|e|, with room for the rounding of the gradients"""
    cdef Py_ssize_t k, m = s.work.size
    cdef double d, square = 0
    if batch.residuals != NULL:
        return sqrt(square_off_line(
            s.design.n, a.share[t], batch.residuals + t * s.design.n,
            batch.residuals + a.before[t] * s.design.n, batch.residuals + a.after[t] * s.design.n))
    for k in range(m):
        d = _off_line(a, t, batch.coefs + k, m)
        square += 2 * noise * s.work.norm[k] * fabs(d) - d * _off_line(a, t, batch.gradients + k, m)
    return sqrt(fabs(square))


cdef inline double _off_line(
    const Anchors* a, Py_ssize_t t, const double* values, Py_ssize_t stride,
) noexcept nogil:
    cdef double start = values[a.before[t] * stride], end = values[a.after[t] * stride]
    return values[t * stride] - start - a.share[t] * (end - start)


cdef inline double estimate(const Anchors* a, Py_ssize_t t, Py_ssize_t j) noexcept nogil:
    """Column j's gradient at solution t, to within |A_j| |e|."""
    cdef double start = a.gradient[a.before[t]][j], end = a.gradient[a.after[t]][j]
    return start + a.share[t] * (end - start)
