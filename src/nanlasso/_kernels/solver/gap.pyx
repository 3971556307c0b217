"""The duality gap on the working set. It is the whole problem's once no other column violates.

With r = b - A coef, g = A'r, l = alpha l1_ratio factor and m = alpha (1 - l1_ratio) factor, the
ridge term counts as extra rows of A, so that g becomes g - m coef and |r|^2 gains sum(m coef^2).

    primal   |r|^2 / 2 + sum(l |coef|)
    dual     b'u - |u|^2 / 2, for |A'u| <= l; here u = t r, with the largest feasible t <= 1
    gap      (1 - t)^2 |r|^2 / 2 + sum(l |coef| - t coef g)

A ridge term alone bounds no A'u, and adds (t A'r - m coef)^2 / (2 m) to the gap instead.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt

from .state cimport Solver, WorkingSet


cdef double rounding(const Solver* s) noexcept nogil:
    """The rounding error of a gradient entry, for each unit of its column's norm.

    A column without a penalty asks for A_j'u = 0, which can only hold to within this.
    """
    cdef double size = sqrt(s.design.response_square)
    cdef Py_ssize_t k
    for k in range(s.work.size):
        size += s.work.norm[k] * fabs(s.work.coef[k])
    return 8 * DBL_EPSILON * size


cdef double cancellation(Solver* s, const double* coef) noexcept nogil:
    """What that rounding may hide of a gap. It counts where huge coefficients offset each other."""
    cdef double total = 0
    cdef Py_ssize_t k
    for k in range(s.work.size):
        total += (s.work.norm[k] * coef[k]) ** 2
    total *= 16 * DBL_EPSILON
    if total > s.cancellation * 2 * s.at_zero:
        s.cancellation = total / (2 * s.at_zero)
    return total


cdef double residual_square(
    const Solver* s, const double* coef, const double* gradient,
) noexcept nogil:
    """|r|^2 = b'b - coef'(A'b + g)"""
    cdef double total = s.design.response_square
    cdef Py_ssize_t k
    for k in range(s.work.size):
        total -= coef[k] * (s.work.correlation[k] + gradient[k])
    return max(total, 0.0)


cdef double penalty(const Solver* s, const double* coef) noexcept nogil:
    """The penalty at alpha = 1."""
    cdef double size, total = 0
    cdef Py_ssize_t k
    for k in range(s.work.size):
        size = fabs(coef[k])
        total += s.work.factor[k] * size * (s.l1_ratio + (1 - s.l1_ratio) * size / 2)
    return total


cdef inline bint _is_ridge(const Solver* s, Py_ssize_t k, double alpha) noexcept nogil:
    """A ridge that is lost in the rounding of the column's square counts as none."""
    return s.l1_ratio == 0 and alpha * s.work.factor[k] > 1e-8 * s.work.norm[k] * s.work.norm[k]


cdef double feasible_scale(const Solver* s, double alpha) noexcept nogil:
    """t"""
    cdef const WorkingSet* w = &s.work
    cdef double l1 = alpha * s.l1_ratio, l2 = alpha - l1, noise = rounding(s), t = 1, g, bound
    cdef Py_ssize_t k
    for k in range(w.size):
        g = fabs(w.gradient[k] - l2 * w.factor[k] * w.coef[k])
        bound = l1 * w.factor[k] + noise * w.norm[k]
        if t * g > bound and not _is_ridge(s, k, alpha):
            t = bound / g
    return t


cdef double penalty_gap(const Solver* s, double alpha, double t) noexcept nogil:
    """The penalty's part of the gap"""
    cdef const WorkingSet* w = &s.work
    cdef double l1 = alpha * s.l1_ratio, gap = 0, coef, m
    cdef Py_ssize_t k
    for k in range(w.size):
        coef, m = w.coef[k], (alpha - l1) * w.factor[k]
        if _is_ridge(s, k, alpha):
            gap += (t * w.gradient[k] - m * coef) ** 2 / (2 * m)
        elif coef != 0:
            gap += fabs(l1 * w.factor[k] * fabs(coef) - t * coef * (w.gradient[k] - m * coef))
            gap += (1 - t) * (1 - t) * m * coef * coef / 2
    return gap


cdef double duality_gap(const Solver* s, double alpha) noexcept nogil:
    cdef double t = feasible_scale(s, alpha)
    cdef double square = residual_square(s, s.work.coef, s.work.gradient)
    return penalty_gap(s, alpha, t) + (1 - t) * (1 - t) * square / 2


cdef double close_enough(const Solver* s, double alpha, double target) noexcept nogil:
    """The gap for an inexact method. Under a tiny penalty any close fit would meet `target`."""
    return min(target, 1e-3 * alpha * penalty(s, s.work.coef))
