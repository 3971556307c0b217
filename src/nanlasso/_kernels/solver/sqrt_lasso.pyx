"""The square-root LASSO, as the LASSO at alpha sigma, where sigma is the norm of its own residual.

This is the scaled LASSO of Sun and Zhang (2012), for the problem of Belloni et al. (2011).

    primal   |r| + alpha penalty(coef)
    dual     b'u - (alpha penalty)*(A'u), for |u| <= 1; here u = r / max(|r|, sigma)

A residual of zero certifies nothing. So sigma comes down to it in stages, and the best dual value
seen on the way is kept: on the path's last segment, r / sigma is the optimal u.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt

from ..common.blas cimport dot
from ..common.buffer cimport reserve
from .kkt cimport check
from .gap cimport cancellation, penalty, residual_square, rounding
from .path cimport MAX_EVICTING_CHECKS, solve_restricted
from .products cimport residual
from .record cimport intercept, record, start_record
from .screening cimport widen
from .state cimport Solver, WorkingSet

# The first and last floors under sigma, as shares of |b|.
cdef double FIRST_FLOOR = 1e-3
cdef double LAST_FLOOR = 1e-12

cdef enum:
    MAX_UPDATES = 60
    MAX_RETRIES = 3
    HORIZON = 4  # about this many solves share a working set


cdef int solve_sqrt_lasso(
    Solver* s, double alpha, double* constant, double* sigma, double* gap,
) except -1 nogil:
    """Solve, with the coefficients in `s.record` and `gap` relative to |b|."""
    cdef double at_zero = sqrt(s.design.response_square)
    cdef double scale = at_zero, floor = FIRST_FLOOR, accuracy = s.tol / 4, dual = 0
    cdef Py_ssize_t retries = 0
    sigma[0] = gap[0] = 0
    while at_zero > 0 and retries < MAX_RETRIES:
        sigma[0] = _settle_everywhere(s, alpha, &scale, floor * at_zero, accuracy)
        dual = max(dual, _dual(s, alpha, scale, sigma[0]))
        gap[0] = fabs(sigma[0] + alpha * penalty(s, s.work.coef) - dual) / at_zero
        gap[0] += cancellation(s, s.work.coef) / s.design.response_square
        if gap[0] <= s.tol and s.l1_ratio < 1:
            break  # a lower floor would lose the ridge term in rounding
        if scale <= floor * at_zero and floor > LAST_FLOOR:
            floor = LAST_FLOOR if gap[0] <= s.tol else max(floor / 10, LAST_FLOOR)
        elif gap[0] <= s.tol:
            break
        else:
            accuracy /= 100
            retries += 1
    start_record(s, 1)
    constant[0] = intercept(s)
    return record(s, 0, s.work.coef)


cdef double _settle_everywhere(
    Solver* s, double alpha, double* sigma, double floor, double accuracy,
) except -1 nogil:
    """Settle sigma and widen the working set, until no other column violates. Returns |r|."""
    cdef double size, level
    cdef Py_ssize_t failures = 0
    while True:
        level = alpha * sigma[0]
        s.may_evict = failures < MAX_EVICTING_CHECKS
        if s.work.size < s.design.p:
            widen(s, level, level, 1)
        size = _settle(s, alpha, sigma, floor, accuracy)
        if s.work.size == s.design.p or check(s, alpha * sigma[0]):
            return size
        failures += 1


cdef double _settle(
    Solver* s, double alpha, double* sigma, double floor, double accuracy,
) except -1 nogil:
    """Find sigma = max(|r|, floor) on the working set. Returns |r|.

    While the signs hold, |r|^2 = |r_0|^2 + q sigma^2, so a secant step in the squares lands on the
    fixed point. |r| / sigma falls as sigma grows, which gives a bracket to keep the steps safe.
    """
    cdef double low = 0, high = INFINITY, q = 0, x = sigma[0], size = 0, last_x = 0, last_size = 0
    cdef Py_ssize_t update
    for update in range(MAX_UPDATES):
        sigma[0] = x
        solve_restricted(s, alpha * x, accuracy * x * sqrt(s.design.response_square), HORIZON)
        size = _residual_norm(s)
        low, high = (x, high) if size > x else (low, x)
        if min(fabs(size - x), high - low) <= accuracy * x or high <= floor:
            break
        if update > 0:
            q = max((size * size - last_size * last_size) / (x * x - last_x * last_x), 0.0)
        last_x, last_size = x, size
        x = sqrt(max(size * size - q * x * x, 0.0) / (1 - q)) if q < 1 else -1
        if not low <= x < high or x == low > 0:
            x = (low + high) / 2 if high < INFINITY else max(size, 2 * low)
        x = max(x, floor)
    return size


cdef double _residual_norm(Solver* s) except -1 nogil:
    """|r|, from the data where cancellation would spoil it."""
    cdef double square = residual_square(s, s.work.coef, s.work.gradient)
    cdef double size = rounding(s) / DBL_EPSILON
    if square > 1e-8 * size * size:
        return sqrt(square)
    cdef double* r = reserve(&s.iterates, s.design.n)
    residual(s, s.work.coef, r)
    return sqrt(dot(s.design.n, r, r))


cdef double _dual(const Solver* s, double alpha, double sigma, double size) noexcept nogil:
    """The dual value at u = r / divisor, less what rounding could have added to it."""
    cdef const WorkingSet* w = &s.work
    cdef double l1 = alpha * s.l1_ratio, l2 = alpha - l1, noise = rounding(s)
    cdef double divisor = max(size, sigma), value, g
    cdef Py_ssize_t k
    for k in range(w.size):
        g = fabs(w.gradient[k])
        if alpha * w.factor[k] == 0 and g > noise * w.norm[k]:
            return 0
        if l2 == 0 and l1 * w.factor[k] > 0:
            divisor = max(divisor, (g - noise * w.norm[k]) / (l1 * w.factor[k]))
    # b'r = |r|^2 + coef'gradient
    value = size * size + dot(w.size, w.coef, w.gradient) - noise * noise / (64 * DBL_EPSILON)
    value /= divisor
    for k in range(w.size):
        g = (fabs(w.gradient[k]) - noise * w.norm[k]) / divisor - l1 * w.factor[k]
        if g > 0 and l2 * w.factor[k] > 0:
            value -= g * g / (2 * l2 * w.factor[k])
    return value
