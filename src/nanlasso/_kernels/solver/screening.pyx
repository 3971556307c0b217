"""Chooses which columns join the working set, and which leave it.

Like the strong rule (Tibshirani et al., 2012) it guesses from the last gradient, plus its trend.
"""

from libc.math cimport INFINITY, copysign, fabs

from .cholesky cimport drop_zeros
from .costs cimport COLD, NEAR, all_is_cheaper, cheap_growth, growth, sure_growth
from .ranking cimport keep_best
from .state cimport Solver, WorkingSet
from .working_set cimport admit, retain


cdef double widen(Solver* s, double first, double last, Py_ssize_t checks) except -1 nogil:
    """Admit the columns expected to enter soonest as the penalty goes from `first` down to `last`.

    `checks` penalties are still to be checked. Returns the l1 penalty at which the first column
    left out is expected to enter, or 0 if that is past `last`.
    """
    cdef WorkingSet* w = &s.work
    cdef double least = last * s.l1_ratio * (NEAR if first == last else 1), cutoff = 0
    cdef Py_ssize_t i, cheap = cheap_growth(s, first != last)
    cdef Py_ssize_t count = _list_candidates(s, first, least), limit = max(growth(s), cheap)
    if first == last:
        limit = max(limit, sure_growth(s, count))
    if count < cheap and (first != last or w.size == 0):
        count, limit = _list_candidates(s, first, 0), cheap
    if count > limit:
        count = keep_best(s.chosen, s.score, count, limit, s.spare)
        cutoff = s.spare[0]
    if all_is_cheaper(s, count, checks):
        admit_all(s)
        return 0
    if s.may_evict:
        _make_room(s, first, count, cutoff if cutoff > 0 else least)
    for i in range(count):
        admit(s, s.chosen[i])
    return cutoff if cutoff > last * s.l1_ratio else 0


cdef void admit_all(Solver* s) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(s.design.p):
        if s.work.position[j] < 0:
            admit(s, j)


cdef inline double _entry(const Solver* s, Py_ssize_t j, double first, double rate) noexcept nogil:
    """The l1 penalty at which the column's gradient, on its trend, meets the penalty's bound."""
    cdef double now = fabs(s.gradient[j]), slope = (s.other_gradient[j] - s.gradient[j]) * rate
    if rate == 0 or now > first * s.l1_ratio * s.factor[j]:
        return now / s.factor[j]
    cdef double at_zero = s.gradient[j] - slope * s.alpha * s.l1_ratio
    cdef double closing = s.factor[j] - slope * copysign(1, at_zero)
    return min(fabs(at_zero) / closing, first * s.l1_ratio) if closing > 0 else 0


cdef inline double _rate(const Solver* s) noexcept nogil:
    """1 / the change of l1 penalty between the two known gradients, or 0 without a trend."""
    cdef double change = (s.other_alpha - s.alpha) * s.l1_ratio
    return 1 / change if change != 0 else 0


cdef Py_ssize_t _list_candidates(Solver* s, double first, double least) noexcept nogil:
    """The columns outside that are near their bound at `first`, or past it on their trend."""
    cdef double g, rate = _rate(s), reach = (least - s.alpha * s.l1_ratio) * rate
    cdef double near = NEAR * first * s.l1_ratio
    cdef Py_ssize_t j, count = 0
    for j in range(s.design.p):
        g = s.gradient[j]
        if (
            fabs(g + reach * (s.other_gradient[j] - g)) > least * s.factor[j]
            or fabs(g) > near * s.factor[j]
        ) and s.work.position[j] < 0 and s.design.norm[j] > 0:
            s.chosen[count], s.score[count] = j, _entry(s, j, first, rate)
            count += 1
    return count


cdef int _make_room(Solver* s, double first, Py_ssize_t count, double least) except -1 nogil:
    """Evict the columns that would not be admitted now, if they are many or the set is full."""
    cdef WorkingSet* w = &s.work
    cdef double rate = _rate(s)
    cdef Py_ssize_t k, cold = 0
    least *= COLD
    for k in range(w.size):
        s.score[k] = _entry(s, w.column[k], first, rate) if w.factor[k] > 0 else INFINITY
        cold += w.coef[k] == 0 and s.score[k] < least
    if w.size + count > w.max_gram or (4 * cold > w.size and count > 0):
        _evict(s, least, w.max_gram - count)
    return 0


cdef int evict_idle(Solver* s, double alpha) except -1 nogil:
    """Before the Gram matrix is extended, evict the newcomers that are not near their bound."""
    cdef WorkingSet* w = &s.work
    cdef double least = NEAR * alpha * s.l1_ratio
    cdef Py_ssize_t k
    for k in range(w.size):
        s.score[k] = INFINITY
        if w.factor[k] > 0 and w.former[k] == 0:
            s.score[k] = fabs(w.gradient[k]) / w.factor[k]
        if k < w.n_gram:
            s.score[k] = max(s.score[k], least)
    return _evict(s, least, w.max_gram)


cdef int _evict(Solver* s, double least, Py_ssize_t room) except -1 nogil:
    """Evict the zero columns whose `s.score` is below `least`, and more if that fits the `room`."""
    cdef WorkingSet* w = &s.work
    cdef Py_ssize_t k, count = 0, needed = 0
    drop_zeros(s)
    for k in range(w.size):
        s.kept[count], s.score[count] = k, s.score[k] if w.coef[k] == 0 else INFINITY
        needed += s.score[count] == INFINITY
        count += not s.score[count] < least
    if 0 < room >= needed:
        count = keep_best(s.kept, s.score, count, room, s.spare)
    retain(s, s.kept, count)
    return 0
