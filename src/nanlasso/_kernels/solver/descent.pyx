"""Coordinate descent (Friedman et al., 2007) with Anderson steps (Bertrand and Massias, 2021).

It keeps one vector in step with the coefficients: the gradient if the Gram matrix is at hand and
its columns are the shorter, and the residual otherwise.
"""

from libc.math cimport INFINITY, fabs

from ..common.blas cimport axpy, dot, potrf, syrk, trsv
from ..common.buffer cimport copy, fill, reserve
from .costs cimport BRISK, NEAR, SWEEPS, descends_on_gram, steps_together, sweeps_all
from .gap cimport penalty, residual_square
from .products cimport correlate_set, gram_gradient, prepare_columns, residual
from .state cimport Solver, WorkingSet
from .sweeps cimport MAX_BLOCK, sweep

# A rough solve may leave a gap of this share of the penalty term.
cdef double ROUGH = 0.02


cdef int start_descent(Solver* s, Descent* d, double alpha) except -1 nogil:
    cdef WorkingSet* w = &s.work
    d.alpha = alpha
    d.on_gram = descends_on_gram(s)
    d.length = w.size if d.on_gram else s.design.n
    d.state = reserve(&s.iterates, 2 * d.length + SWEEPS * w.size)
    d.trial = d.state + d.length
    d.moves = d.trial + d.length
    if not d.on_gram:
        prepare_columns(s)
        d.together = min(steps_together(s), <Py_ssize_t>MAX_BLOCK)
    return _evaluate(s, d, w.coef, d.state)


cdef int _evaluate(Solver* s, const Descent* d, const double* coef, double* state) except -1 nogil:
    return gram_gradient(s, coef, state) if d.on_gram else residual(s, coef, state)


cdef Py_ssize_t cycle(Solver* s, Descent* d, Py_ssize_t most, double target) except -1 nogil:
    """Sweep the columns that are active or near their bound, extrapolate, and update the gradient.

    Returns the number of sweeps, which ends early if the gap seems to be down to `target`, and goes
    past SWEEPS while they are brisk and leave no column out.
    """
    cdef Py_ssize_t done = 0
    cdef bint settled = False
    cdef double* moves
    _list_movers(s, d, False)
    cdef bint whole = sweeps_all(s, d.count)
    if whole:
        _list_movers(s, d, True)
    d.largest = 0
    while done < most and not settled and (done < SWEEPS or (whole and d.rate < BRISK)):
        moves = d.moves + done % SWEEPS * d.count
        sweep(s, d, moves)
        settled = _seems_settled(s, d, moves, target)
        done += 1
    if done == SWEEPS and not settled:
        _extrapolate(s, d)
    _update_gradient(s, d)
    s.n_iter += done
    return done


cdef void _list_movers(Solver* s, Descent* d, bint every) noexcept nogil:
    cdef WorkingSet* w = &s.work
    cdef double near = NEAR * d.alpha * s.l1_ratio
    cdef Py_ssize_t k
    d.count = 0
    for k in range(w.size):
        if w.norm[k] > 0 and (every or w.coef[k] != 0 or fabs(w.gradient[k]) > near * w.factor[k]):
            s.chosen[d.count] = k
            d.count += 1


cdef bint _seems_settled(Solver* s, Descent* d, const double* moves, double target) noexcept nogil:
    """The gap is about the next sweep's largest move, times sum(|A_k| |coef_k|)."""
    cdef WorkingSet* w = &s.work
    cdef double previous = d.largest, size = 0
    cdef Py_ssize_t i
    d.largest = 0
    for i in range(d.count):
        d.largest = max(d.largest, fabs(moves[i]))
        size += w.norm[s.chosen[i]] * fabs(w.coef[s.chosen[i]])
    d.rate = d.largest / previous if d.largest < previous else 1
    if target == INFINITY:
        target = ROUGH * d.alpha * penalty(s, w.coef)
    return d.rate * d.largest * size <= target


cdef int _update_gradient(Solver* s, Descent* d) except -1 nogil:
    if d.on_gram:
        copy(d.length, d.state, s.work.gradient)
        return 0
    return correlate_set(s, d.state, s.work.gradient)


cdef int _extrapolate(Solver* s, Descent* d) except -1 nogil:
    """Try the mix of the last iterates whose moves cancel best, and keep it if it is better."""
    cdef WorkingSet* w = &s.work
    cdef double* coef = s.spare
    cdef double mix[SWEEPS]
    cdef double share = 0
    cdef Py_ssize_t i, k, t
    if not _mixing_weights(d, mix):
        return 0
    # sum_t mix_t iterate_t = the last iterate - sum_t (mix_0 + ... + mix_(t-1)) move_t
    fill(d.count, 0, s.score)
    for t in range(1, SWEEPS):
        share += mix[t - 1]
        axpy(d.count, share, d.moves + t * d.count, s.score)
    fill(w.size, 0, coef)
    for i in range(d.count):
        k = s.chosen[i]
        coef[k] = w.coef[k] - s.score[i] / w.norm[k]
        if coef[k] * w.coef[k] <= 0:
            coef[k] = 0
    return try_coefs(s, d, coef)


cdef int try_coefs(Solver* s, Descent* d, const double* coef) except -1 nogil:
    """Move to these coefficients if they are better."""
    _evaluate(s, d, coef, d.trial)
    if _objective(s, d, coef, d.trial) < _objective(s, d, s.work.coef, d.state):
        copy(s.work.size, coef, s.work.coef)
        d.state, d.trial = d.trial, d.state
    return 0


cdef bint _mixing_weights(const Descent* d, double* mix) noexcept nogil:
    """Minimise |moves mix| subject to sum(mix) = 1. False if the moves are dependent."""
    cdef double products[SWEEPS * SWEEPS]
    cdef double total = 0
    cdef Py_ssize_t t
    syrk(True, SWEEPS, d.count, 1, d.moves, d.count, 0, products, SWEEPS)
    for t in range(SWEEPS):
        products[t * SWEEPS + t] *= 1 + 1e-12
        mix[t] = 1
    if not potrf(SWEEPS, products, SWEEPS):
        return False
    trsv(True, SWEEPS, products, SWEEPS, mix)
    trsv(False, SWEEPS, products, SWEEPS, mix)
    for t in range(SWEEPS):
        total += mix[t]
    for t in range(SWEEPS):
        mix[t] /= total
    return 0 < total < INFINITY


cdef double _objective(
    const Solver* s, const Descent* d, const double* coef, const double* state,
) noexcept nogil:
    cdef double fit = residual_square(s, coef, state) if d.on_gram else dot(d.length, state, state)
    return fit / 2 + d.alpha * penalty(s, coef)
