"""Solves the problem on the working set, by whichever method is expected to cost less."""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, log

from ..common.watch cimport VECTOR_COST
from .active_set cimport solve_exactly
from .descent cimport SWEEPS, Descent, cycle, descends_on_gram, gram_is_shorter, start_descent
from .gap cimport duality_gap, penalty
from .screening cimport evict_idle
from .state cimport Solver, WorkingSet
from .working_set cimport complete_gram

cdef enum:
    MAX_IDLE_CYCLES = 1000


cdef double solve_restricted(
    Solver* s, double alpha, double target, Py_ssize_t horizon,
) except -1 nogil:
    """Solve to a gap of `target`, or roughly if that is infinite, and return the gap.

    `horizon` solves, this one among them, will share the cost of the Gram matrix. Only when it
    is 1 may columns leave the working set.
    """
    cdef double level = min(s.level / 2, next_level(s, alpha, _top_score(s)))
    cdef double least = max(1.5 * alpha, DBL_EPSILON * level)
    while level > least:
        _solve(s, level, INFINITY, horizon)
        level = min(level / 2, next_level(s, alpha, _top_score(s)))
    s.level = alpha
    return _solve(s, alpha, target, horizon)


cdef double next_level(const Solver* s, double alpha, double score) noexcept nogil:
    """The penalty to solve for next, while columns with |gradient| / factor = `score` wait.

    Where the working set can nearly fit y, a long jump takes in many wrong columns, so the penalty
    comes down in steps. With far more rows than columns, steps would be wasted.
    """
    if s.l1_ratio == 0:
        return alpha
    cdef double crowding = min(<double>s.work.size / s.design.rank, 1.0)
    return max(alpha, crowding * score / s.l1_ratio / 2)


cdef double _top_score(const Solver* s) noexcept nogil:
    cdef const WorkingSet* w = &s.work
    cdef double top = 0
    cdef Py_ssize_t k
    for k in range(w.size):
        if fabs(w.gradient[k]) > top * w.factor[k] and w.factor[k] > 0 and w.coef[k] == 0:
            top = fabs(w.gradient[k]) / w.factor[k]
    return top


cdef double _solve(Solver* s, double alpha, double target, Py_ssize_t horizon) except -1 nogil:
    cdef WorkingSet* w = &s.work
    cdef double gap, active = _count_active(s, alpha)
    if w.size <= w.max_gram and gram_is_shorter(s):
        if _gram_cost(s, w.size) < horizon * _cycle_cost(s, active):
            complete_gram(s)
    # Descent is worth trying if it has a few cycles in which to win.
    cdef double cycles = 2 if target == INFINITY else 2.5
    if _exact_cost(s, alpha, horizon) > cycles * _cycle_cost(s, active):
        gap = _descend(s, alpha, target, horizon)
        if target == INFINITY or _exact_cost(s, alpha, horizon) == INFINITY:
            return gap
        # Under a tiny penalty any close fit has a small gap, however far from the optimum.
        if gap <= min(target, 1e-3 * alpha * penalty(s, w.coef)):
            return gap
    if horizon == 1 and w.n_gram < w.size:
        if w.size > w.max_gram or _idle_cost(s, alpha) > VECTOR_COST * s.design.n * s.design.p:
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
        spent, exact = s.watch.work - start, _exact_cost(s, alpha, horizon)
        # At the last cycle's rate, or at first at that of its sweeps, which extrapolation doubles:
        gain = log(previous / gap) if previous < INFINITY else -2 * SWEEPS * log(d.rate)
        ahead = (s.watch.work - before) * log(gap / target) / max(gain, 1e-3)
        if spent > exact or (spent > exact / 4 and ahead > exact):
            return gap


cdef Py_ssize_t _count_active(const Solver* s, double alpha) noexcept nogil:
    """The columns that have a coefficient or ask for one."""
    cdef const WorkingSet* w = &s.work
    cdef Py_ssize_t k, count = 0
    for k in range(w.size):
        count += (w.coef[k] != 0) | (fabs(w.gradient[k]) > alpha * s.l1_ratio * w.factor[k])
    return count


cdef double _cycle_cost(const Solver* s, double active) noexcept nogil:
    cdef double length = s.work.size if descends_on_gram(s) else 1.25 * s.design.n
    return 2 * VECTOR_COST * length * (SWEEPS * active + s.work.size)


cdef double _gram_cost(const Solver* s, double size) noexcept nogil:
    return s.design.n * max(size * size - <double>s.work.n_gram * s.work.n_gram, 0.0)


cdef double _idle_cost(const Solver* s, double alpha) noexcept nogil:
    """Of the Gram matrix's part for the newcomers that ask for no coefficient."""
    return _gram_cost(s, s.work.size) - _gram_cost(s, _count_active(s, alpha))


cdef double _exact_cost(const Solver* s, double alpha, Py_ssize_t horizon) noexcept nogil:
    """Of the Gram matrix, the factor and the rounds; infinite where they are ruled out."""
    cdef const WorkingSet* w = &s.work
    cdef double active = _count_active(s, alpha)
    # Idle columns count against the cap, unless they may leave or the Gram matrix was given.
    if s.descent_only or (active if w.n_gram == w.size or horizon == 1 else w.size) > w.max_gram:
        return INFINITY
    if s.l1_ratio == 1 and 10 * s.cholesky.size > 9 * s.design.rank:
        active = min(active, s.design.rank)  # a full factor only exchanges columns
    cdef double held = min(<double>s.cholesky.size, active)
    cdef double size = w.size if horizon > 1 else min(1.2 * active, w.size)
    cdef double rounds = 2 + (active - held) / 64 / horizon
    if alpha * (1 - s.l1_ratio) != s.cholesky.ridge:
        held = 0
    return (
        _gram_cost(s, size) / horizon
        + (active**3 - held**3) / 2 / (horizon if s.l1_ratio == 1 else 1)
        + rounds * VECTOR_COST * active * (2 * size + 3 * active)
    )
