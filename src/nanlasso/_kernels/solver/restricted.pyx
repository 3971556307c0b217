"""Solves least squares on the working set, by whichever method is expected to cost less."""

from libc.math cimport INFINITY, log

from ..common.buffer cimport copy
from . cimport costs
from .active_set cimport solve_exactly
from .costs cimport SWEEPS, exact_cost
from .descent cimport cycle, start_descent, try_coefs
from .gap cimport close_enough, duality_gap
from .products cimport complete_gram
from .ridge cimport solve_ridge
from .screening cimport evict_idle
from .state cimport Solver, WorkingSet
from .sweeps cimport Descent
from .wide cimport solve_by_rows

cdef enum:
    MAX_IDLE_CYCLES = 1000


cdef double solve_quadratic(
    Solver* s, double alpha, double target, Py_ssize_t horizon,
) except -1 nogil:
    """Solve to a gap of `target`, or roughly if that is infinite, and return the gap.

    `horizon` solves, this one among them, will share the cost of the Gram matrix. Only when it
    is 1 may columns leave the working set.
    """
    cdef WorkingSet* w = &s.work
    cdef double gap
    if w.size == s.design.p and costs.basis_may_win(s):
        gap = solve_ridge(s, alpha, target, horizon)
        if gap < INFINITY:
            return gap
    cdef double active = costs.count_active(s, alpha)
    if costs.gram_repays_descent(s, active, horizon):
        complete_gram(s)
    cdef bint guessed = _guess(s, alpha) and target < INFINITY
    s.descent_rests = max(s.descent_rests - 1, 0) if horizon > 1 else 0
    if costs.descent_may_win(s, alpha, active, horizon, target == INFINITY):
        gap = _descend(s, alpha, target, horizon, guessed)
        if target == INFINITY or exact_cost(s, alpha, horizon) == INFINITY:
            return gap
        if gap <= close_enough(s, alpha, target):
            return gap
        s.descent_rests = costs.DESCENT_REST + 1
    if costs.rows_cost(s, alpha) < costs.columns_cost(s, alpha, horizon):
        gap = solve_by_rows(s, alpha, target)
        return gap if gap < INFINITY else solve_quadratic(s, alpha, target, horizon)
    if horizon == 1 and w.n_gram < w.size and costs.eviction_pays(s, alpha):
        evict_idle(s, alpha)
    return solve_exactly(s, alpha, target)


cdef bint _guess(Solver* s, double alpha) noexcept nogil:
    """Follow the last two solutions to alpha, in `s.spare`, if they lead there. No sign changes."""
    cdef WorkingSet* w = &s.work
    cdef bint leads = s.solved_earlier > s.solved > alpha
    cdef double reach = (alpha - s.solved) / (s.solved - s.solved_earlier)
    cdef Py_ssize_t k
    for k in range(w.size if leads else 0):
        s.spare[k] = w.coef[k] + reach * (w.coef[k] - w.earlier[k])
        s.spare[k] *= s.spare[k] * w.coef[k] > 0
    if alpha != s.solved:
        copy(w.size, w.coef, w.earlier)
        s.solved, s.solved_earlier = alpha, s.solved
    return leads


cdef double _descend(
    Solver* s, double alpha, double target, Py_ssize_t horizon, bint guessed,
) except -1 nogil:
    """Cycle at least once, and on to `target` unless the exact solver would get there sooner.

    Some descent pays even then: it thins out the columns that the exact solver must take on.
    """
    cdef Descent d
    cdef double gap = INFINITY, best = INFINITY, start = s.watch.work
    cdef double previous, before, spent, gain, ahead, exact
    cdef Py_ssize_t sweeps = 0, idle = 0
    start_descent(s, &d, alpha)
    if guessed:
        try_coefs(s, &d, s.spare)
    while True:
        before, previous = s.watch.work, gap
        sweeps += cycle(s, &d, s.max_iter - sweeps, target)
        gap = duality_gap(s, alpha)
        idle = 0 if gap < best else idle + 1
        best = min(best, gap)
        if not gap > target or sweeps >= s.max_iter or idle == MAX_IDLE_CYCLES:
            return gap
        spent, exact = s.watch.work - start, exact_cost(s, alpha, horizon)
        # At the last cycle's rate, or at first at that of its sweeps, which extrapolation doubles:
        gain = log(previous / gap) if previous < INFINITY else -2 * SWEEPS * log(d.rate)
        ahead = (s.watch.work - before) * log(gap / target) / max(gain, 1e-3)
        if costs.descent_has_lost(spent, ahead, exact):
            return gap
