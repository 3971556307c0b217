"""Solves least squares on the working set, by whichever method is expected to cost less."""

from libc.math cimport INFINITY, log

from . cimport costs
from .active_set cimport solve_exactly
from .costs cimport SWEEPS, exact_cost
from .descent cimport Descent, cycle, start_descent
from .gap cimport duality_gap, penalty
from .products cimport complete_gram
from .screening cimport evict_idle
from .state cimport Solver, WorkingSet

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
    cdef double gap, active = costs.count_active(s, alpha)
    if costs.gram_repays_descent(s, active, horizon):
        complete_gram(s)
    if costs.descent_may_win(s, alpha, active, horizon, target == INFINITY):
        gap = _descend(s, alpha, target, horizon)
        if target == INFINITY or exact_cost(s, alpha, horizon) == INFINITY:
            return gap
        # Under a tiny penalty any close fit has a small gap, however far from the optimum.
        if gap <= min(target, 1e-3 * alpha * penalty(s, w.coef)):
            return gap
    if horizon == 1 and w.n_gram < w.size and costs.eviction_pays(s, alpha):
        evict_idle(s, alpha)
    return solve_exactly(s, alpha, target)


cdef double _descend(Solver* s, double alpha, double target, Py_ssize_t horizon) except -1 nogil:
    """Cycle at least once, and on to `target` unless the exact solver would get there sooner.

    Some descent pays even then: it thins out the columns that the exact solver must take on.
    """
    cdef Descent d
    cdef double gap = INFINITY, best = INFINITY, start = s.watch.work
    cdef double previous, before, spent, gain, ahead, exact
    cdef Py_ssize_t sweeps = 0, idle = 0
    start_descent(s, &d, alpha)
    while True:
        before, previous = s.watch.work, gap
        sweeps += cycle(s, &d, min(<Py_ssize_t>SWEEPS, s.max_iter - sweeps), target)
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
