"""The LASSO along a list of penalties: widen the working set, solve a batch on it, and check.

A single fit is a path of one.
"""

from libc.math cimport INFINITY, fabs, sqrt

from ..common.buffer cimport copy, reserve
from ..common.watch cimport VECTOR_COST
from .check cimport check
from .restricted cimport next_level, solve_restricted
from .screening cimport widen
from .state cimport Solver, WorkingSet

cdef enum:
    WIDE_BATCH = 12
    TALL_BATCH = 128
    MAX_GRADIENTS = 4000000  # values held by one check


cdef int solve_path(
    Solver* s, const double* alphas, Py_ssize_t count,
    double* coefs, double* intercepts, double* gaps,
) except -1 nogil:
    """Solve for falling `alphas`. `coefs` has a zeroed row of p for each; `gaps` are relative."""
    cdef Py_ssize_t t, passed, done = 0, failures = 0
    cdef double at_zero = s.design.response_square / 2
    while done < count:
        passed = _advance(s, alphas + done, count - done, gaps + done, failures)
        for t in range(passed):
            intercepts[done] = report(
                s, s.batch.values + t * s.work.size, coefs + done * s.design.p)
            gaps[done] = gaps[done] / at_zero if at_zero > 0 else 0
            done += 1
        failures = 0 if passed > 0 else failures + 1
    return 0


cdef Py_ssize_t _advance(
    Solver* s, const double* alphas, Py_ssize_t count, double* gaps, Py_ssize_t failures,
) except -1 nogil:
    """Try the next penalties. Returns how many are now solved, in `s.batch`."""
    cdef double target = s.tol * s.design.response_square / 2, cutoff = 0, level
    cdef Py_ssize_t size = _batch_size(s, alphas, count)
    if s.work.size < s.design.p:
        cutoff = widen(s, alphas[0], alphas[size - 1], count, failures < MAX_EVICTING_CHECKS)
    level = next_level(s, alphas[0], cutoff)
    if level > alphas[0] or (size == 1 and cutoff > 0):
        # Violators were left out, so a rough solve will do to find the next ones.
        gaps[0] = solve_restricted(s, level, INFINITY, count)
        copy(s.work.size, s.work.coef, reserve(&s.batch, s.work.size))
        return check(s, &level, s.batch.values, 1) and level == alphas[0] and gaps[0] <= target
    size = _solve_batch(s, alphas, size, count, target, gaps)
    return size if s.work.size == s.design.p else check(s, alphas, s.batch.values, size)


cdef Py_ssize_t _batch_size(const Solver* s, const double* alphas, Py_ssize_t count) noexcept nogil:
    """On wide data, only as far as the entrants can be foreseen."""
    cdef bint tall = s.design.rank >= s.design.p
    cdef Py_ssize_t size = 1
    count = min(count, TALL_BATCH if tall else WIDE_BATCH, MAX_GRADIENTS // s.design.p)
    while size < count and (tall or alphas[size] >= alphas[0] / 2):
        size += 1
    return size


cdef Py_ssize_t _solve_batch(
    Solver* s, const double* alphas, Py_ssize_t size, Py_ssize_t horizon, double target,
    double* gaps,
) except -1 nogil:
    """Solve on the working set, but stake no more work on it than a check would take."""
    cdef WorkingSet* w = &s.work
    cdef double start = s.watch.work
    cdef double stake = 2.0 * s.design.n * s.design.p * (VECTOR_COST + min(size, w.size))
    cdef Py_ssize_t t
    reserve(&s.batch, w.size * size)
    for t in range(size):
        gaps[t] = solve_restricted(s, alphas[t], target, horizon)
        copy(w.size, w.coef, s.batch.values + t * w.size)
        if t == 0:
            start = s.watch.work
        elif t + 1 >= WIDE_BATCH and w.size < s.design.p and s.watch.work - start > stake:
            return t + 1
    return size


cdef double report(const Solver* s, const double* coef, double* out) noexcept nogil:
    """Spread the working set's coefficients over the zeroed `out`, and return the intercept."""
    cdef double intercept = s.design.response_mean
    cdef Py_ssize_t k
    for k in range(s.work.size):
        if coef[k] != 0:
            out[s.work.column[k]] = coef[k]
            intercept -= coef[k] * s.design.mean[s.work.column[k]]
    return intercept


cdef double largest_alpha(Solver* s) except -1 nogil:
    """The least l1 penalty at which only unpenalised columns enter. For a solver not yet used."""
    cdef WorkingSet* w = &s.work
    cdef double l1_ratio = s.l1_ratio, gap, top = 0, bound = 0
    cdef bint free = False
    cdef Py_ssize_t j
    for j in range(s.design.p):
        free |= s.factor[j] == 0
        if s.factor[j] > 0:
            bound = max(bound, s.design.norm[j] * sqrt(s.design.response_square) / s.factor[j])
    if free:
        s.l1_ratio = 1
        while _advance(s, &bound, 1, &gap, MAX_EVICTING_CHECKS) == 0:
            pass
        s.l1_ratio = l1_ratio
        for j in range(w.size):
            s.gradient[w.column[j]] = w.gradient[j]
    for j in range(s.design.p):
        if s.factor[j] > 0 and s.design.norm[j] > 0:
            top = max(top, fabs(s.gradient[j]) / s.factor[j])
    return top
