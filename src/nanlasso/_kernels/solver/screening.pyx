"""Chooses which columns join the working set, and which leave it."""

from libc.math cimport fabs

from ..common.watch cimport VECTOR_COST
from .cholesky cimport drop_zeros
from .ranking cimport keep_best
from .state cimport Solver, WorkingSet
from .working_set cimport admit, retain

# A column joins once its gradient is expected to reach this share of its penalty.
cdef double NEAR = 0.9
# It may leave when it is below this share of what a newcomer needs.
cdef double COLD = 0.7

cdef enum:
    FIRST_SIZE = 48


cdef double widen(
    Solver* s, double first, double last, Py_ssize_t checks, bint may_evict,
) except -1 nogil:
    """Admit the columns most likely to matter at the penalties from `first` down to `last`.

    `checks` penalties are still to be checked. Returns the score, |gradient| / factor, at which
    the list was cut short, or 0 if it was not.
    """
    cdef WorkingSet* w = &s.work
    cdef double least = NEAR * last * s.l1_ratio if w.size > 0 else 0
    cdef double cutoff = 0
    cdef Py_ssize_t i, limit = _growth(s), count = _list_candidates(s, first, last, least)
    if _all_is_cheaper(s, min(count, limit), checks):
        admit_all(s)
        return 0
    if count > limit:
        count = keep_best(s.chosen, s.score, count, limit, s.spare)
        cutoff = s.spare[0]
    if may_evict:
        _make_room(s, first, last, count, max(least, cutoff))
    for i in range(count):
        admit(s, s.chosen[i])
    return cutoff if cutoff > last * s.l1_ratio else 0


cdef void admit_all(Solver* s) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(s.design.p):
        if s.work.position[j] < 0:
            admit(s, j)


cdef Py_ssize_t _growth(const Solver* s) noexcept nogil:
    """As many newcomers as add about one pass over X to the Gram matrix's cost, within limits."""
    cdef Py_ssize_t size = s.work.size, room = s.work.max_gram - size
    cdef Py_ssize_t count = min(max(VECTOR_COST * s.design.p // (size + 1), size // 2), 2 * size)
    if room >= 0:
        count = min(count, max(room, size // 10))
    return max(count, <Py_ssize_t>FIRST_SIZE)


cdef bint _all_is_cheaper(const Solver* s, Py_ssize_t count, Py_ssize_t checks) noexcept nogil:
    """Whether the rest of the Gram matrix costs less than the checks that it would save."""
    cdef double p = s.design.p, size = s.work.size + count
    cdef double check = 2 * p * (2 * VECTOR_COST + min(<double>checks, size))
    return p <= s.work.max_gram and p * p - size * size <= check


cdef inline double _expected(
    const Solver* s, Py_ssize_t j, double shrink, double reach,
) noexcept nogil:
    """The larger of |gradient| now and on its trend, each on the scale of the last penalty."""
    cdef double g = s.gradient[j]
    return max(fabs(g) * shrink, fabs(g + reach * (s.other_gradient[j] - g)))


cdef inline double _reach(const Solver* s, double last) noexcept nogil:
    return 0 if s.other_alpha == s.alpha else (last - s.alpha) / (s.other_alpha - s.alpha)


cdef Py_ssize_t _list_candidates(Solver* s, double first, double last, double least) noexcept nogil:
    cdef double size, shrink = last / first if first > 0 else 1, reach = _reach(s, last)
    cdef Py_ssize_t j, count = 0
    for j in range(s.design.p):
        size = _expected(s, j, shrink, reach)
        if size > least * s.factor[j] and s.work.position[j] < 0 and s.design.norm[j] > 0:
            s.chosen[count], s.score[count] = j, size / s.factor[j]
            count += 1
    return count


cdef int _make_room(
    Solver* s, double first, double last, Py_ssize_t count, double least,
) except -1 nogil:
    """Evict cold columns if they are many, and all that a newcomer beats if the set is full."""
    cdef WorkingSet* w = &s.work
    cdef double shrink = last / first if first > 0 else 1, reach = _reach(s, last)
    cdef Py_ssize_t k, cold = 0
    for k in range(w.size):
        s.score[k] = _expected(s, w.column[k], shrink, reach)
        cold += w.coef[k] == 0 and s.score[k] < COLD * least * w.factor[k]
    if w.size + count > w.max_gram:
        evict(s, s.score, least, 0)
    elif 4 * cold > w.size and count > 0:
        evict(s, s.score, COLD * least, 0)
    return 0


cdef int evict(Solver* s, const double* scores, double least, Py_ssize_t start) except -1 nogil:
    """Evict the zero columns, from position `start` on, with |score| < least factor."""
    cdef WorkingSet* w = &s.work
    cdef Py_ssize_t k, count = 0
    drop_zeros(s)
    for k in range(w.size):
        if k < start or w.coef[k] != 0 or fabs(scores[k]) >= least * w.factor[k]:
            s.kept[count] = k
            count += 1
    retain(s, s.kept, count)
    return 0
