"""Proximal Newton steps (Lee, Sun and Saunders, 2014) on the working set, with a frozen Hessian.

A step expands the loss at a guess of eta, and solves that model as a LASSO. The model's residual is
then a dual point whose gap is of second order in the step, so one step is often enough.
"""

from libc.float cimport DBL_EPSILON, DBL_MIN
from libc.math cimport INFINITY, fabs, log

from ..common.buffer cimport copy, doubles, fill
from . cimport costs
from .family cimport divergence, evaluate, loss
from .gap cimport feasible_scale, penalty, penalty_gap
from .model cimport expand, freeze, predict
from .restricted cimport solve_quadratic
from .state cimport DENSE, Batch, Design, Newton, Solver

cdef extern from "vector.h" nogil:
    ctypedef void widely_vectorised

cdef enum:
    MAX_STEPS = 500  # at one penalty; under separation each gains only 1 in eta
    MAX_IDLE_STEPS = 8  # that lower neither the objective nor the gap
    MAX_HALVINGS = 60

# The objective's rounding, as a share of it.
cdef double LOSS_ROUNDING = 1e-13
# A guess reaches at most this many times as far as the last two solutions lie apart.
cdef double LONGEST_REACH = 2
# A Hessian is made at most this far ahead, in log alpha. Past that the line strays from the path.
cdef double LEAD = 0.25
# Under separation the steps in eta stay near 1, and do not shrink to this.
cdef double LONG_STEP = 0.2


cdef int start_newton(Solver* s, double intercept) except -1 nogil:
    """Keep the surveyed design for the checks, and make `s.design` the model's."""
    cdef Newton* m = &s.newton
    cdef Design* d = &s.design
    cdef Py_ssize_t n = d.n
    m.data, s.data = d[0], &m.data
    m.eta = doubles(NULL, 11 * n + 3 * d.p)
    fill(11 * n, 0, m.eta)
    m.earlier, m.trial, m.theta, m.dual = m.eta + n, m.eta + 2 * n, m.eta + 3 * n, m.eta + 4 * n
    m.spare, m.inverse_root, d.root = m.eta + 5 * n, m.eta + 6 * n, m.eta + 7 * n
    d.response, d.mean = m.eta + 8 * n, m.eta + 11 * n
    m.move = m.eta + 10 * n
    copy(d.p, m.data.mean, d.mean)
    fill(n, intercept, m.eta)
    m.intercept, m.wasted, d.in_place = intercept, INFINITY, False
    m.joins = s.family.joins
    m.joins.share, d.running = m.eta + 9 * n, d.mean + d.p
    if m.joins.size > 0 and d.kind == DENSE:
        _use_contrasts(s)
    s.at_zero = max(loss(&s.family, m.eta, &s.watch), DBL_EPSILON * n * s.family.unit)
    return 0


cdef void _use_contrasts(Solver* s) noexcept nogil:
    """Give Cox's model its true Hessian, in place of the diagonal that keeps columns sparse."""
    s.design.kind, s.design.joins, s.design.centred = DENSE, &s.newton.joins, False
    s.newton.wasted = INFINITY


cdef double solve_likelihood(
    Solver* s, double alpha, double target, Py_ssize_t horizon,
) except -1 nogil:
    """Solve to a gap of `target`, or take one rough step if that is infinite. Returns the gap."""
    cdef Newton* m = &s.newton
    cdef double gap = INFINITY, best = INFINITY, objective = INFINITY, error = INFINITY
    cdef double before, intercept, t, previous
    cdef Py_ssize_t step, idle = 0
    cdef bint revisits = _revisits(m, alpha), guessed = _guess(m, s.design.n, alpha)
    cdef bint near = revisits or guessed, whole
    cdef double ahead = _lead(m, horizon) if guessed else 0
    for step in range(min(s.max_iter, <Py_ssize_t>MAX_STEPS)):
        if costs.diagonal_is_too_slow(s, step):
            _use_contrasts(s)
        if costs.should_freeze(s, step):
            _refreeze(s, ahead)
            ahead = 0
        else:
            evaluate(&s.family, m.trial, &s.watch)
        intercept = _solve_model(s, alpha, target, 0 if near and step == 0 else error, horizon)
        t, previous = feasible_scale(s, alpha), error
        error = _certify(s, t)
        gap = error + penalty_gap(s, alpha, t)
        if gap <= min(target, s.tol * s.at_zero):
            _move(s, 1, intercept)
            m.in_step, m.progress = target < INFINITY, 0
            if target == INFINITY:
                _as_residual(s, m.theta, m.dual)
            return gap
        if step == 0:
            objective = _objective(s, alpha, m.eta, s.work.former)
        before = objective
        whole = _search(s, alpha, intercept, &objective)
        copy(s.design.n, m.eta, m.trial)
        m.in_step, m.progress = whole and target < INFINITY, before - objective
        # The first steps from a guess may overshoot a few tiny masses, and so have no dual point.
        if whole and (error < previous / 2 or (guessed and step < 2 and previous == INFINITY)):
            m.wasted += costs.step_cost(s)
        else:
            m.wasted = INFINITY
        if target == INFINITY:
            evaluate(&s.family, m.eta, &s.watch)
            _as_residual(s, s.family.score, m.dual)
            return INFINITY
        idle = 0 if gap < best / 2 or objective < before * (1 - LOSS_ROUNDING) else idle + 1
        best = min(best, gap)
        if idle == MAX_IDLE_STEPS:
            break
    return gap if gap < objective else objective  # the dual point 0 has the value 0


cdef bint _revisits(const Newton* m, double alpha) noexcept nogil:
    """Whether alpha was solved for before a check found more columns"""
    return m.progress == 0 and (0 < alpha == m.alpha or 0 < m.earlier_alpha <= alpha < m.alpha)


cdef bint _guess(Newton* m, Py_ssize_t n, double alpha) noexcept nogil:
    """Start `trial` on the last two solutions' line, in log alpha, and say if there was one."""
    cdef double reach = 0
    if alpha > 0 and m.alpha > 0 and m.earlier_alpha > 0 and m.earlier_alpha != m.alpha:
        reach = log(alpha / m.alpha) / log(m.alpha / m.earlier_alpha)
        reach = max(min(reach, LONGEST_REACH), -1.0)
    _extend(n, reach, m.earlier, m.eta, m.trial)
    if alpha != m.alpha:
        copy(n, m.eta, m.earlier)
        m.alpha, m.earlier_alpha = alpha, m.alpha
    return 0 < reach < LONGEST_REACH


cdef double _lead(const Newton* m, Py_ssize_t horizon) noexcept nogil:
    """How many penalties ahead to make a Hessian: near the middle of those that will share it"""
    return min(LEAD / fabs(log(m.earlier_alpha / m.alpha)), costs.HESSIAN_LIFE / 2.0, horizon / 2.0)


cdef int _refreeze(Solver* s, double ahead) except -1 nogil:
    """Make the Hessian so many penalties `ahead` of `trial`, and leave `trial` evaluated."""
    cdef Newton* m = &s.newton
    _extend(s.design.n, ahead, m.earlier, m.trial, m.spare)
    evaluate(&s.family, m.spare, &s.watch)
    freeze(s)
    m.wasted = 0
    return evaluate(&s.family, m.trial, &s.watch) if ahead > 0 else 0


cdef widely_vectorised _extend(
    Py_ssize_t n, double reach, const double* start, const double* end, double* out,
) noexcept nogil:
    """Follow the line from `start` to `end` for `reach` times as far again."""
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = end[i] + reach * (end[i] - start[i])


cdef double _solve_model(
    Solver* s, double alpha, double target, double error, Py_ssize_t horizon,
) except? -1 nogil:
    """Expand at `trial`, and set it and theta to the solution. Returns the intercept.

    A model that is in `error` need only be solved to a fraction of that.
    """
    copy(s.work.size, s.work.coef, s.work.former)
    expand(s, s.newton.trial)
    target = max(target / 2, min(error / 10, 1e-3 * alpha * penalty(s, s.work.coef)))
    if costs.is_far(s):
        target = INFINITY
    solve_quadratic(s, alpha, target, costs.model_horizon(s, horizon))
    return predict(s, s.newton.trial, s.newton.theta)


cdef double _certify(Solver* s, double t) except? -1 nogil:
    """The loss's part of the gap, between `trial` and the dual point t theta"""
    cdef Newton* m = &s.newton
    cdef Py_ssize_t i
    for i in range(s.design.n if t < 1 else 0):
        m.theta[i] *= t
    cdef double error = divergence(&s.family, m.trial, m.theta, &s.watch)
    return error if error < INFINITY else INFINITY


cdef widely_vectorised _as_residual(Solver* s, const double* theta, double* dual) noexcept nogil:
    """The checks take theta as a residual of the surveyed design. It is 0 where the root is."""
    cdef const double* root = s.data.root
    cdef Py_ssize_t i
    for i in range(s.design.n):
        dual[i] = theta[i] / (root[i] + DBL_MIN)


cdef double _objective(
    Solver* s, double alpha, const double* eta, const double* coef,
) except? -1 nogil:
    return loss(&s.family, eta, &s.watch) + alpha * penalty(s, coef)


cdef int _search(Solver* s, double alpha, double intercept, double* objective) except -1 nogil:
    """Move to `trial`, or halve the step until the objective falls. Says if it was taken whole."""
    cdef Newton* m = &s.newton
    cdef double value, length = 1
    cdef Py_ssize_t i
    for _ in range(MAX_HALVINGS):
        value = _objective(s, alpha, m.trial, s.work.coef)
        if value <= objective[0] + LOSS_ROUNDING * max(objective[0], s.at_zero):
            objective[0] = value
            _move(s, length, intercept)
            return length == 1
        length /= 2
        for i in range(s.design.n):
            m.trial[i] = (m.trial[i] + m.eta[i]) / 2
        for i in range(s.work.size):
            s.work.coef[i] = (s.work.coef[i] + s.work.former[i]) / 2
    copy(s.work.size, s.work.former, s.work.coef)
    return False


cdef void _move(Solver* s, double length, double intercept) noexcept nogil:
    """Take `trial`, which is this share of the way to a model's solution, with its `intercept`."""
    cdef Newton* m = &s.newton
    cdef double longest = 0
    cdef Py_ssize_t i, n = s.design.n
    for i in range(n if m.alpha == 0 else 0):
        m.spare[i] = m.trial[i] - m.eta[i]
        longest = max(longest, fabs(m.spare[i]))
    if longest > LONG_STEP:
        copy(n, m.spare, m.move)
    copy(n, m.trial, m.eta)
    m.intercept += length * (intercept - m.intercept)


cdef int adopt_coefs(Solver* s) except -1 nogil:
    """Start from the coefficients that are in the working set, or from zero if that fits better."""
    cdef Newton* m = &s.newton
    cdef double intercept
    evaluate(&s.family, m.eta, &s.watch)
    freeze(s)
    expand(s, m.eta)
    intercept = predict(s, m.trial, m.theta)
    if loss(&s.family, m.trial, &s.watch) < s.at_zero:
        _move(s, 1, intercept)
    else:
        fill(s.work.size, 0, s.work.coef)
    evaluate(&s.family, m.eta, &s.watch)
    _as_residual(s, s.family.score, m.dual)
    return 0


cdef void keep_solution(Solver* s, Batch* batch) noexcept nogil:
    """Add the present eta and dual point to the batch."""
    cdef Py_ssize_t n = s.design.n
    _as_residual(s, s.newton.theta, batch.residuals + batch.size * n)
    copy(n, s.newton.eta, batch.etas + batch.size * n)


cdef void return_to(Solver* s, const Batch* batch, Py_ssize_t t) noexcept nogil:
    """Make solution t of the batch the present one."""
    cdef Newton* m = &s.newton
    cdef Py_ssize_t n = s.design.n, earlier = t - 1 if t > 0 else 1
    copy(s.work.size, batch.coefs + t * s.work.size, s.work.coef)
    m.in_step = False
    if t < batch.size - 1:
        copy(n, batch.etas + t * n, m.eta)
        copy(n, batch.etas + earlier * n, m.earlier)
        m.alpha, m.earlier_alpha = batch.alphas[t], batch.alphas[earlier]
        m.intercept = batch.intercepts[t]
