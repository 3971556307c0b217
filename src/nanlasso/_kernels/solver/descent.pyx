"""Coordinate descent on the working set, with Anderson extrapolation (Bertrand and Massias, 2021).

It keeps one vector in step with the coefficients: the gradient if the Gram matrix is at hand, and
the residual otherwise.
"""

from libc.math cimport INFINITY, copysign, fabs

from ..common.blas cimport axpy, dot, potrf, syrk, trsv
from ..common.buffer cimport copy, fill, reserve
from ..common.watch cimport VECTOR_COST, spend
from .gap cimport penalty, residual_square
from .state cimport Solver, WorkingSet
from .working_set cimport column_at, gram_gradient, pack, residual


cdef int start_descent(Solver* s, Descent* d, double alpha) except -1 nogil:
    cdef WorkingSet* w = &s.work
    d.alpha = alpha
    d.on_gram = w.n_gram == w.size
    d.length = w.size if d.on_gram else s.design.n
    d.state = reserve(&s.iterates, 2 * d.length + SWEEPS * w.size)
    d.trial = d.state + d.length
    d.moves = d.trial + d.length
    if not d.on_gram:
        pack(s)
    return _evaluate(s, d, w.coef, d.state)


cdef int _evaluate(Solver* s, const Descent* d, const double* coef, double* state) except -1 nogil:
    return gram_gradient(s, coef, state) if d.on_gram else residual(s, coef, state)


cdef int cycle(Solver* s, Descent* d, Py_ssize_t sweeps) except -1 nogil:
    """Sweep the active and violating columns, extrapolate, and update the gradient."""
    cdef WorkingSet* w = &s.work
    cdef Py_ssize_t k
    d.count = 0
    for k in range(w.size):
        if w.norm[k] > 0 and (
            w.coef[k] != 0 or fabs(w.gradient[k]) > d.alpha * s.l1_ratio * w.factor[k]
        ):
            s.chosen[d.count] = k
            d.count += 1
    for k in range(sweeps):
        _sweep(s, d, d.moves + k * d.count)
    if sweeps == SWEEPS and d.count > 0:
        _extrapolate(s, d)
    for k in range(w.size):
        w.gradient[k] = d.state[k] if d.on_gram else dot(d.length, column_at(s, k), d.state)
    s.n_iter += sweeps
    return spend(&s.watch, 2.0 * VECTOR_COST * w.size * (1 if d.on_gram else d.length))


cdef int _sweep(Solver* s, Descent* d, double* moves) except -1 nogil:
    """coef_k = soft(g_k + |A_k|^2 coef_k, l1 factor_k) / (|A_k|^2 + l2 factor_k), for each k"""
    cdef WorkingSet* w = &s.work
    cdef double l1 = d.alpha * s.l1_ratio, l2 = d.alpha - l1, square, pull, new
    cdef const double* column
    cdef Py_ssize_t i, k
    for i in range(d.count):
        k = s.chosen[i]
        column = w.gram.values + k * w.gram.stride if d.on_gram else column_at(s, k)
        square = w.norm[k] * w.norm[k]
        pull = square * w.coef[k] + (d.state[k] if d.on_gram else dot(d.length, column, d.state))
        new = copysign(max(fabs(pull) - l1 * w.factor[k], 0.0), pull) / (square + l2 * w.factor[k])
        moves[i] = (new - w.coef[k]) * w.norm[k]
        if new != w.coef[k]:
            axpy(d.length, w.coef[k] - new, column, d.state)
            w.coef[k] = new
        spend(&s.watch, (2.0 if d.on_gram else 3.0) * VECTOR_COST * d.length)
    return 0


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
    _evaluate(s, d, coef, d.trial)
    if _objective(s, d, coef, d.trial) < _objective(s, d, w.coef, d.state):
        copy(w.size, coef, w.coef)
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
