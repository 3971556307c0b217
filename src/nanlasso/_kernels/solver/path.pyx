"""The LASSO along a list of penalties: widen the working set, solve a batch on it, and check.

A single fit is a path of one.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt

from ..common.buffer cimport copy, reserve
from .costs cimport foreseen, is_unsettled, may_run_ahead, next_level
from .gap cimport cancellation
from .kkt cimport check, check_batch
from .newton cimport keep_solution, return_to, solve_likelihood
from .record cimport intercept, record, start_record
from .restricted cimport solve_quadratic
from .screening cimport widen
from .state cimport SQUARED, Batch, Solver, WorkingSet


cdef int solve_path(
    Solver* s, const double* alphas, Py_ssize_t count, double* intercepts, double* gaps,
) except -1 nogil:
    """Solve for falling `alphas`, with the coefficients in `s.record` and relative `gaps`."""
    cdef Py_ssize_t t, passed, done = 0, failures = 0
    start_record(s, count)
    s.span = s.max_span
    while done < count:
        s.may_evict = failures < MAX_EVICTING_CHECKS
        passed = _advance(s, alphas + done, count - done, intercepts + done, gaps + done)
        for t in range(passed):
            record(s, done, s.batch.values + t * s.work.size)
            gaps[done] += cancellation(s, s.batch.values + t * s.work.size)
            gaps[done] = gaps[done] / s.at_zero if s.at_zero > 0 else 0
            done += 1
        failures = 0 if passed > 0 else failures + 1
    return 0


cdef Py_ssize_t _advance(
    Solver* s, const double* alphas, Py_ssize_t count, double* intercepts, double* gaps,
) except -1 nogil:
    """Try the next penalties. Returns how many are now solved, in `s.batch`."""
    cdef double target = s.tol * s.at_zero, cutoff = 0, level
    cdef Py_ssize_t passed, size = foreseen(s, alphas, count), before = s.work.size
    cdef Batch batch
    if s.work.size < s.design.p:
        cutoff = widen(s, alphas[0], alphas[size - 1], count)
    level = next_level(s, alphas[0], cutoff)
    if level > alphas[0] or (size == 1 and (cutoff > 0 or is_unsettled(s, before))):
        # More violators will follow, and a rough solve will do to find them.
        gaps[0] = solve_restricted(s, level, INFINITY, count)
        intercepts[0] = intercept(s)
        copy(s.work.size, s.work.coef, reserve(&s.batch, s.work.size))
        return check(s, level) and level == alphas[0] and gaps[0] <= target
    _solve_batch(s, alphas, count, size, target, &batch, intercepts, gaps)
    passed = batch.size if s.work.size == s.design.p else check_batch(s, &batch)
    if s.family.kind != SQUARED:
        return_to(s, &batch, min(passed, batch.size - 1))
    s.level = alphas[min(passed, batch.size - 1)]
    # Solutions past a failure are wasted, so the next batch goes a little further than this got.
    s.span = min(2 * s.span if passed == batch.size else 3 * passed // 2 + 4, s.max_span)
    return passed


cdef int _solve_batch(
    Solver* s, const double* alphas, Py_ssize_t count, Py_ssize_t sure, double target,
    Batch* batch, double* intercepts, double* gaps,
) except -1 nogil:
    """Solve the first `sure` penalties on the working set, and go on while that risks little."""
    cdef WorkingSet* w = &s.work
    cdef Py_ssize_t t, size = min(count, s.span)
    cdef double start = 0, opening = s.watch.work
    cdef double* coefs = reserve(&s.batch, 2 * w.size * size)
    batch[0] = Batch(0, alphas, coefs, coefs + w.size * size, intercepts, NULL, NULL)
    if s.family.kind != SQUARED:
        batch.residuals = reserve(&s.newton.batch, 2 * s.design.n * size)
        batch.etas = batch.residuals + s.design.n * size
    for t in range(size):
        if t < sure:
            start = s.watch.work
        elif not may_run_ahead(s, s.watch.work - start):
            break
        gaps[t] = solve_restricted(s, alphas[t], target, count)
        copy(w.size, w.coef, batch.coefs + t * w.size)
        copy(w.size, w.gradient, batch.gradients + t * w.size)
        intercepts[t] = intercept(s)
        if s.family.kind != SQUARED:
            keep_solution(s, batch)
        batch.size += 1
    s.solve_work = (s.watch.work - opening) / batch.size
    return 0


cdef double solve_restricted(
    Solver* s, double alpha, double target, Py_ssize_t horizon,
) except -1 nogil:
    """`solve_quadratic` or `solve_likelihood`, with rough solves on the way if alpha is far."""
    cdef double level = min(s.level / 2, next_level(s, alpha, _top_score(s)))
    cdef double least = max(1.5 * alpha, DBL_EPSILON * level)
    while level > least:
        _solve(s, level, INFINITY, horizon)
        level = min(level / 2, next_level(s, alpha, _top_score(s)))
    s.level = alpha
    return _solve(s, alpha, target, horizon)


cdef double _top_score(const Solver* s) noexcept nogil:
    cdef const WorkingSet* w = &s.work
    cdef double top = 0
    cdef Py_ssize_t k
    for k in range(w.size):
        if fabs(w.gradient[k]) > top * w.factor[k] and w.factor[k] > 0 and w.coef[k] == 0:
            top = fabs(w.gradient[k]) / w.factor[k]
    return top


cdef double _solve(Solver* s, double alpha, double target, Py_ssize_t horizon) except -1 nogil:
    if s.family.kind == SQUARED:
        return solve_quadratic(s, alpha, target, horizon)
    return solve_likelihood(s, alpha, target, horizon)


cdef double largest_alpha(Solver* s) except -1 nogil:
    """The least l1 penalty at which only unpenalised columns enter. For a solver not yet used."""
    cdef WorkingSet* w = &s.work
    cdef double l1_ratio = s.l1_ratio, tol = s.tol, constant, gap, top = 0, bound = 0
    cdef bint free = False
    cdef Py_ssize_t j
    for j in range(s.design.p):
        free |= s.factor[j] == 0
        if s.factor[j] > 0:
            bound = max(bound, s.design.norm[j] * sqrt(s.data.response_square) / s.factor[j])
    if free:
        s.l1_ratio, s.span, s.may_evict = 1, 1, False
        if s.family.kind != SQUARED:  # whose residuals may grow, and whose steps are not exact
            bound, s.tol = 1e6 * bound, min(tol, 1e-13)
        while _advance(s, &bound, 1, &constant, &gap) == 0:
            pass
        s.l1_ratio, s.tol = l1_ratio, tol
        for j in range(w.size):
            s.gradient[w.column[j]] = w.gradient[j]
    for j in range(s.design.p):
        if s.factor[j] > 0 and s.design.norm[j] > 0:
            top = max(top, fabs(s.gradient[j]) / s.factor[j])
    return top
