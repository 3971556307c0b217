"""Checks solutions on the working set against all other columns, many at a time in one pass."""

from libc.float cimport DBL_MIN
from libc.math cimport fabs, sqrt

from ..common.buffer cimport copy, fill, reserve
from ..common.narrow cimport WIDTH
from .anchors cimport Anchors, choose_anchors, estimate
from .design cimport column_dot, correlate
from .gap cimport rounding
from .products cimport prepare_columns, residual, residuals
from .state cimport Batch, Solver, WorkingSet
from .working_set cimport support_size

# The anchors lie close enough to tell each gradient to within this share of its bound.
cdef double DOUBT = 0.2


cdef int check(Solver* s, double alpha) except -1 nogil:
    """Update every column's gradient, and say whether the present solution holds for them all."""
    cdef Batch batch = Batch(1, &alpha, s.work.coef, s.work.gradient, NULL, s.newton.dual, NULL)
    return check_batch(s, &batch)


cdef Py_ssize_t check_batch(Solver* s, const Batch* batch) except -1 nogil:
    """How many solutions hold, before the first that fails or seems to.

    The solver resumes from the anchor before that one, or else from the last.
    """
    cdef Anchors a
    cdef Py_ssize_t first, last = -1, passed = 0, n_suspects
    choose_anchors(s, batch, _slack(s) if batch.size > WIDTH else 0, &a)
    while last < passed < batch.size:
        first, last = max(last, 0), _next_pass(s, batch, &a, passed)
        n_suspects = _list_suspects(s, batch, &a, first, last)
        while passed <= last and _holds(s, batch, &a, passed, n_suspects):
            passed += 1
        _resume(s, batch, &a, a.before[min(passed, last)], last)
    return passed


cdef double _slack(const Solver* s) noexcept nogil:
    """The |e| / alpha at which some column's doubt reaches DOUBT."""
    cdef double reach = 0
    cdef Py_ssize_t j
    for j in range(s.design.p):
        if s.design.norm[j] > reach * s.factor[j] and s.work.position[j] < 0:
            reach = s.design.norm[j] / s.factor[j]
    return DOUBT * s.l1_ratio / reach


cdef Py_ssize_t _next_pass(Solver* s, const Batch* batch, Anchors* a, Py_ssize_t t) except -1 nogil:
    """Find the gradients at up to WIDTH anchors from t on, and return the last of them."""
    cdef Py_ssize_t chosen[WIDTH]
    cdef double* out = reserve(&s.gradients, s.design.p * WIDTH)
    cdef Py_ssize_t k, last = t, count = 0
    while count < WIDTH and t < batch.size:
        last = a.after[t]
        a.gradient[last] = out + count * s.design.p
        for k in range(count, WIDTH):
            chosen[k] = last
        t, count = last + 1, count + 1
    _gradients(s, batch, chosen, 1 if count == 1 else WIDTH, out)
    return last


cdef int _gradients(
    Solver* s, const Batch* batch, const Py_ssize_t* chosen, Py_ssize_t width, double* out,
) except -1 nogil:
    """out = A'R, for the residuals of the chosen solutions"""
    cdef Py_ssize_t k, n = s.design.n
    cdef double* R = reserve(&s.residuals, n * width)
    cdef const double* coefs[WIDTH]
    for k in range(width):
        coefs[k] = batch.coefs + chosen[k] * s.work.size
    if batch.residuals != NULL:
        for k in range(width):
            copy(n, batch.residuals + chosen[k] * n, R + k * n)
    elif coefs[0] == s.work.coef and support_size(s) == 0:
        copy(s.design.p, s.design.correlation, out)
        return 0
    elif width == 1:
        prepare_columns(s)
        residual(s, coefs[0], R)
    else:
        residuals(s, coefs, R)
    return correlate(s.data, R, width, out, &s.watch)


cdef Py_ssize_t _list_suspects(
    Solver* s, const Batch* batch, const Anchors* a, Py_ssize_t first, Py_ssize_t last,
) noexcept nogil:
    """The columns outside W that could pass their bound between the anchors `first` and `last`.

    |estimate| / alpha is largest at an anchor.
    """
    cdef Py_ssize_t j, t, count = 0, p = s.design.p
    cdef double scale, stray = 0
    cdef double* top = s.score
    fill(p, 0, top)
    for t in range(first, last + 1):
        scale = 1 / max(batch.alphas[t] * s.l1_ratio, DBL_MIN)
        stray = max(stray, a.stray[t] * scale)
        if a.before[t] == t:
            for j in range(p):
                top[j] = max(top[j], fabs(a.gradient[t][j]) * scale)
    for j in range(p):
        if top[j] + stray * s.design.norm[j] > s.factor[j] and s.work.position[j] < 0:
            s.chosen[count] = j
            count += s.design.norm[j] > 0
    return count


cdef int _holds(
    Solver* s, const Batch* batch, const Anchors* a, Py_ssize_t t, Py_ssize_t n_suspects,
) except -1 nogil:
    """Whether solution t leaves the suspects within their bounds. Only the doubtful are read."""
    cdef double excess, l1 = batch.alphas[t] * s.l1_ratio
    cdef double noise = rounding(s) * sqrt(s.design.weight)
    cdef const double* r = s.residuals.values
    cdef Py_ssize_t i, j, count = 0
    for i in range(n_suspects):
        j = s.kept[count] = s.chosen[i]
        excess = fabs(estimate(a, t, j)) - l1 * s.factor[j] - noise * s.design.norm[j]
        if excess > 0:
            return False
        count += excess + a.stray[t] * s.design.norm[j] > 0
    if batch.residuals != NULL:
        r = batch.residuals + t * s.design.n
    elif count > 0:
        residual(s, batch.coefs + t * s.work.size, s.residuals.values)
    for i in range(count):
        j = s.kept[i]
        excess = fabs(column_dot(s.data, j, r, s.work.loaded, &s.watch)) - l1 * s.factor[j]
        if excess > noise * s.design.norm[j]:
            return False
    return True


cdef void _resume(
    Solver* s, const Batch* batch, Anchors* a, Py_ssize_t t, Py_ssize_t last,
) noexcept nogil:
    """Go back to anchor t. The trend is to the last anchor, or from the one before if t is that."""
    cdef WorkingSet* w = &s.work
    cdef Py_ssize_t k, other = last if t < last else a.before[max(last - 1, 0)]
    copy(s.design.p, a.gradient[other], s.other_gradient)
    copy(s.design.p, a.gradient[t], s.gradient)
    a.gradient[t] = s.gradient  # which outlasts the next pass
    w.alpha = s.alpha = batch.alphas[t]
    w.other_alpha = s.other_alpha = batch.alphas[other]
    copy(w.size, batch.coefs + t * w.size, w.coef)
    for k in range(w.size):
        w.gradient[k] = s.gradient[w.column[k]]
        w.other_gradient[k] = s.other_gradient[w.column[k]]
