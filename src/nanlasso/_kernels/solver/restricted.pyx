"""Solves the problem on the working set, by whichever method is expected to cost less."""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs

from ..common.watch cimport VECTOR_COST
from .active_set cimport solve_exactly
from .descent cimport SWEEPS, descend
from .gap cimport duality_gap, penalty
from .screening cimport evict
from .state cimport Solver, WorkingSet
from .working_set cimport complete_gram

# A solve on the way to another only cuts the gap by this factor.
cdef double ROUGH = 0.03


cdef double solve_restricted(
    Solver* s, double alpha, double target, Py_ssize_t horizon,
) except -1 nogil:
    """Solve to a gap of `target`, or roughly if that is infinite, and return the gap.

    `horizon` solves, this one among them, will share the cost of the Gram matrix. Only when it
    is 1 may columns leave the working set.
    """
    cdef double level = next_level(s, alpha, _top_score(s)), least = DBL_EPSILON * level
    while level > max(alpha, least):
        _solve(s, level, INFINITY, horizon)
        level = min(level / 2, next_level(s, alpha, _top_score(s)))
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
    cdef bint rough = target == INFINITY
    cdef double goal = ROUGH * duality_gap(s, alpha) if rough else target
    cdef double gap, active = _count_active(s, alpha)
    cdef double length = w.size if w.n_gram == w.size else 2 * s.design.n
    cdef double cycle = 2 * VECTOR_COST * length * (SWEEPS * active + w.size)
    # Of a Gram matrix that was given, only the factor counts against the cap.
    if (active if w.n_gram == w.size else w.size) > w.max_gram:
        return descend(s, alpha, goal, INFINITY)
    if _gram_cost(s, w.size) < horizon * cycle:
        complete_gram(s)
    if s.descent_only:
        return descend(s, alpha, goal, INFINITY)
    cdef double exact = _exact_cost(s, alpha, active, horizon)
    if exact > (1 if rough else 3) * cycle:
        gap = descend(s, alpha, goal, exact)
        # Under a tiny penalty any close fit has a small gap, however far from the optimum.
        if gap <= goal and (rough or gap <= 1e-3 * alpha * penalty(s, w.coef)):
            return gap
        if horizon == 1 and w.n_gram < w.size:
            evict(s, w.gradient, 0.9 * alpha * s.l1_ratio, w.n_gram)
    return solve_exactly(s, alpha, target)


cdef Py_ssize_t _count_active(const Solver* s, double alpha) noexcept nogil:
    """The columns that have a coefficient or ask for one."""
    cdef const WorkingSet* w = &s.work
    cdef Py_ssize_t k, count = 0
    for k in range(w.size):
        count += (w.coef[k] != 0) | (fabs(w.gradient[k]) > alpha * s.l1_ratio * w.factor[k])
    return count


cdef double _gram_cost(const Solver* s, double size) noexcept nogil:
    return s.design.n * max(size * size - <double>s.work.n_gram * s.work.n_gram, 0.0)


cdef double _exact_cost(
    const Solver* s, double alpha, double active, Py_ssize_t horizon,
) noexcept nogil:
    """Of the Gram matrix, the factor and the rounds. A change of ridge loses the factor."""
    cdef bint kept = alpha * (1 - s.l1_ratio) == s.cholesky.ridge
    cdef double factored = min(<double>s.cholesky.size, active) if kept else 0
    cdef double factor = (active * active * active - factored * factored * factored) / 2
    cdef double rounds = 2 + (active - min(<double>s.cholesky.size, active)) / 64 / horizon
    return (
        _gram_cost(s, s.work.size) / horizon
        + factor / (horizon if s.l1_ratio == 1 else 1)
        + rounds * VECTOR_COST * active * (2 * s.work.size + 3 * active)
    )
