"""Checks solutions on the working set against all other columns, many at a time in one pass."""

from libc.math cimport fabs

from ..common.blas cimport gemm
from ..common.buffer cimport copy, fill, reserve
from ..common.watch cimport spend
from .design cimport add_correlations
from .gap cimport rounding
from .state cimport Solver, WorkingSet
from .working_set cimport panel


cdef Py_ssize_t check(
    Solver* s, const double* alphas, const double* coefs, Py_ssize_t count,
) except -1 nogil:
    """How many of the solutions, the columns of `coefs`, come before the first violated one.

    The solver resumes from that one, or else from the last.
    """
    cdef WorkingSet* w = &s.work
    cdef Py_ssize_t j, passed = 0, p = s.design.p
    cdef const double* explained = _explain(s, coefs, count)
    while passed < count and not _is_violated(s, alphas[passed], explained + passed * p):
        passed += 1
    cdef Py_ssize_t resume = min(passed, count - 1), other = count - 1 if resume < count - 1 else 0
    for j in range(p):
        s.gradient[j] = s.design.correlation[j] - explained[resume * p + j]
        s.other_gradient[j] = s.design.correlation[j] - explained[other * p + j]
    s.alpha, s.other_alpha = alphas[resume], alphas[other]
    copy(w.size, coefs + resume * w.size, w.coef)
    for j in range(w.size):
        w.gradient[j] = s.gradient[w.column[j]]
    return passed


cdef bint _is_violated(const Solver* s, double alpha, const double* explained) noexcept nogil:
    cdef double excess, l1 = alpha * s.l1_ratio, noise = rounding(s)
    cdef Py_ssize_t j
    for j in range(s.design.p):
        excess = fabs(s.design.correlation[j] - explained[j]) - l1 * s.factor[j]
        if excess > 0 and s.work.position[j] < 0 and excess > noise * s.design.norm[j] > 0:
            return True
    return False


cdef const double* _explain(Solver* s, const double* coefs, Py_ssize_t count) except NULL nogil:
    """A'A_W coefs; as (A'A_U) coefs_U if the columns in use, U, are fewer than the solutions"""
    cdef Py_ssize_t i, t, size = s.work.size, p = s.design.p, used = _list_used(s, coefs, count)
    cdef double* out = reserve(&s.gradients, p * (count + min(used, count)) + 2 * size * count)
    if used == 0:
        fill(p * count, 0, out)
    elif used >= count:
        _correlate(s, coefs, count, out)
    if not 0 < used < count:
        return out
    cdef double* cross = out + p * count
    cdef double* picks = cross + p * used
    cdef double* used_coefs = picks + size * used
    fill(size * used, 0, picks)
    for i in range(used):
        picks[i * size + s.chosen[i]] = 1
        for t in range(count):
            used_coefs[t * used + i] = coefs[t * size + s.chosen[i]]
    _correlate(s, picks, used, cross)
    gemm(False, p, count, used, cross, p, used_coefs, used, 0, out, p)
    return out


cdef Py_ssize_t _list_used(Solver* s, const double* coefs, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t k, t, used = 0
    for k in range(s.work.size):
        for t in range(count - 1, -1, -1):
            if coefs[t * s.work.size + k] != 0:
                s.chosen[used] = k
                used += 1
                break
    return used


cdef int _correlate(Solver* s, const double* B, Py_ssize_t count, double* out) except -1 nogil:
    """out = A'(A_W B), a block of rows at a time"""
    cdef Py_ssize_t row = 0, n_rows, stride, size = s.work.size
    cdef const double* A
    cdef double* fitted
    fill(s.design.p * count, 0, out)
    while row < s.design.n:
        A = panel(s, row, &n_rows, &stride)
        fitted = reserve(&s.fitted, n_rows * count)
        gemm(False, n_rows, count, size, A, stride, B, size, 0, fitted, n_rows)
        spend(&s.watch, 2.0 * n_rows * size * count)
        add_correlations(&s.design, row, n_rows, fitted, count, out, &s.watch)
        row += n_rows
    return 0
