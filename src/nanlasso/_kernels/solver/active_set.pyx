"""The exact solver on the working set: Newton steps on the active columns, with their signs fixed.

A round takes in the worst violators, and moves to the minimum over the active columns, dropping
each one that reaches zero on the way. The objective falls in every round, so the rounds end.
This is the method of Osborne, Presnell and Turlach (2000), with many entrants to a round.

An elastic net's factor may be of a larger ridge. The steps then fall short along the directions
that the ridge rules, by the ratio of the two ridges, so every other step is stretched by it.
"""

from libc.math cimport INFINITY, copysign, fabs

from ..common.buffer cimport copy
from ..common.watch cimport VECTOR_COST, spend
from .blocked cimport solve_lower
from .cholesky cimport append, drop_zeros, remove
from .costs cimport MAX_ENTRANTS, factor_serves
from .gap cimport close_enough, duality_gap, rounding
from .products cimport complete_gram, gram_gradient
from .ranking cimport keep_best
from .state cimport Cholesky, Solver, WorkingSet

cdef enum:
    MAX_IDLE_ROUNDS = 30


cdef double solve_exactly(Solver* s, double alpha, double target) except -1 nogil:
    """Solve until no column violates and the gap, which is returned, is at most `target`."""
    cdef WorkingSet* w = &s.work
    cdef double gap, best = INFINITY, l1 = alpha * s.l1_ratio
    cdef Py_ssize_t entrants, settled, idle = 0, rounds = 0
    # Only rounding can make the rounds cycle, and so reach this limit.
    cdef Py_ssize_t limit = min(s.max_iter, 100 + 4 * w.size)
    complete_gram(s)
    _factor_support(s, alpha - l1)
    cdef double stretch = s.cholesky.ridge / (alpha - l1) if alpha > l1 else 1
    while True:
        settled = s.cholesky.size
        entrants = _list_entrants(s, l1, w.gradient if rounds > 0 else _follow_trend(s, alpha))
        if rounds == limit or (rounds > 0 and entrants == 0):
            gap = duality_gap(s, alpha)
            idle += 1
            if gap < best / 2:
                best, idle = gap, 0
            if stretch > 1 and target < INFINITY:
                target = close_enough(s, alpha, target)
            if gap <= target or rounds == limit or idle == MAX_IDLE_ROUNDS:
                return gap
        append(s, entrants)
        _newton_step(s, l1, alpha - l1, stretch if rounds % 2 else 1, settled)
        gram_gradient(s, w.coef, w.gradient)
        rounds += 1
        s.n_iter += 1


cdef int _factor_support(Solver* s, double ridge) except -1 nogil:
    """Make the Cholesky members the columns that have a coefficient."""
    cdef Cholesky* c = &s.cholesky
    cdef WorkingSet* w = &s.work
    cdef Py_ssize_t i, k, count = 0
    if not factor_serves(s, ridge):
        c.size, c.ridge = 0, ridge
    drop_zeros(s)
    copy(w.size, w.coef, s.spare)
    for i in range(c.size):
        s.spare[c.member[i]] = 0
    for k in range(w.size):
        if s.spare[k] != 0:
            c.member[c.size + count] = k
            count += 1
    append(s, count)
    for i in range(c.size):
        c.sign[i] = copysign(1, w.coef[c.member[i]])
    return 0


cdef const double* _follow_trend(Solver* s, double alpha) noexcept nogil:
    """The gradient to expect at `alpha`. Many a column only seems to violate until it moves."""
    cdef WorkingSet* w = &s.work
    cdef double span = w.alpha - w.other_alpha, reach = (alpha - w.alpha) / span if span else 0
    cdef Py_ssize_t k
    for k in range(w.size):
        s.spare[k] = w.gradient[k] + reach * (w.gradient[k] - w.other_gradient[k])
    if alpha != w.alpha:
        copy(w.size, w.gradient, w.other_gradient)
        w.alpha, w.other_alpha = alpha, w.alpha
    return s.spare


cdef Py_ssize_t _list_entrants(Solver* s, double l1, const double* expected) noexcept nogil:
    """List, after the members, the zero columns that most exceed |gradient| <= l1 factor."""
    cdef Cholesky* c = &s.cholesky
    cdef WorkingSet* w = &s.work
    cdef Py_ssize_t* entrants = c.member + c.size
    cdef Py_ssize_t k, count = 0
    cdef double excess, noise = rounding(s)
    for k in range(w.size):
        excess = min(fabs(w.gradient[k]), fabs(expected[k])) - l1 * w.factor[k]
        if excess > noise * w.norm[k] and w.coef[k] == 0 and w.norm[k] > 0:
            entrants[count], s.score[count] = k, excess / w.norm[k]
            count += 1
    count = keep_best(entrants, s.score, count, min(MAX_ENTRANTS, 8 + c.size // 2), s.spare)
    for k in range(count):
        c.sign[c.size + k] = copysign(1, w.gradient[entrants[k]])
    return count


cdef int _newton_step(
    Solver* s, double l1, double l2, double stretch, Py_ssize_t settled,
) except -1 nogil:
    """Move to the members' minimum, with no sign crossed."""
    cdef Cholesky* c = &s.cholesky
    cdef WorkingSet* w = &s.work
    cdef double* direction = s.spare
    cdef double step = 0
    cdef Py_ssize_t i, k
    # forward = L^-1 (gradient - the penalty's slope)
    for i in range(c.size):
        k = c.member[i]
        c.forward[i] = w.gradient[k] - w.factor[k] * (l1 * c.sign[i] + l2 * w.coef[k])
        c.forward[i] *= stretch
    solve_lower(False, c.size, 1, c.lower.values, c.lower.stride, c.forward, c.size, &s.watch)
    while _turn_away(s, l1, settled):
        pass
    while step < 1 and c.size > 0:
        _back_solve(s, 0, direction)
        step = _advance(s, l1, direction)
        for i in range(c.size):
            c.forward[i] *= 1 - step
        for i in range(c.size - 1, -1, -1):
            if w.coef[c.member[i]] == 0 and (step > 0 or direction[i] * c.sign[i] < 0):
                remove(s, i)
        spend(&s.watch, 2.0 * VECTOR_COST * c.size * c.size)
    return 0


cdef int _back_solve(Solver* s, Py_ssize_t first, double* direction) except -1 nogil:
    """direction = L'^-1 forward, from `first` on: those entries need no earlier ones."""
    cdef Cholesky* c = &s.cholesky
    copy(c.size - first, c.forward + first, direction + first)
    return solve_lower(True, c.size - first, 1, c.lower.values + first * (c.lower.stride + 1),
                       c.lower.stride, direction + first, c.size, &s.watch)


cdef int _turn_away(Solver* s, double l1, Py_ssize_t settled) except -1 nogil:
    """Remove the entrants that would start in the wrong direction, and say if there were any."""
    cdef Cholesky* c = &s.cholesky
    cdef Py_ssize_t i, size = c.size
    _back_solve(s, settled, s.spare)
    for i in range(size - 1, settled - 1, -1):
        if s.spare[i] * c.sign[i] < 0 and l1 * s.work.factor[c.member[i]] > 0:
            remove(s, i)
    return c.size < size


cdef double _advance(Solver* s, double l1, const double* direction) noexcept nogil:
    """Step as far as 1, or as the first penalised coefficient that reaches zero."""
    cdef Cholesky* c = &s.cholesky
    cdef double* coef = s.work.coef
    cdef double step = 1
    cdef Py_ssize_t i, k, blocking = -1
    for i in range(c.size):
        k = c.member[i]
        if (coef[k] + step * direction[i]) * c.sign[i] < 0 and l1 * s.work.factor[k] > 0:
            step, blocking = max(-coef[k] / direction[i], 0.0), k
    for i in range(c.size):
        k = c.member[i]
        coef[k] += step * direction[i]
        if k == blocking or (coef[k] * c.sign[i] < 0 and l1 * s.work.factor[k] > 0):
            coef[k] = 0
    return step
