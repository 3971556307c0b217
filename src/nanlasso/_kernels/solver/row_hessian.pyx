"""Solves with the Hessian H = I + scale product of the n x n form, which changes little in a step.

So an earlier factor serves as the preconditioner of conjugate gradients, until they have cost as
much as a new one.
"""

from libc.math cimport INFINITY

from ..common.blas cimport axpy, dot, potrf, symv, trsv
from ..common.buffer cimport copy, fill, reserve
from ..common.watch cimport VECTOR_COST, spend
from .costs cimport rows_need_factor
from .state cimport Rows, Solver

# Each solve cuts its squared error to this share. Newton's next step mends the rest.
cdef double ACCURACY = 1e-6


cdef int solve_hessian(Solver* s, double scale, double* x) except -1 nogil:
    """x = H^-1 x, or False if H has no factor in double precision"""
    cdef Rows* k = &s.rows
    cdef Py_ssize_t i, j, n = s.design.n
    if _iterate(s, scale, x):
        return True
    for j in range(n):
        for i in range(j + 1):
            k.factor[j * n + i] = scale * k.product[j * n + i]
        k.factor[j * n + j] += 1
    spend(&s.watch, <double>n * n * n / 2)
    k.wasted = 0 if potrf(n, k.factor, n) else INFINITY
    _precondition(n, k.factor, x)
    return k.wasted == 0


cdef int _iterate(Solver* s, double scale, double* x) except -1 nogil:
    """Conjugate gradients. False, with x as it was, if a new factor is due."""
    cdef Rows* k = &s.rows
    cdef Py_ssize_t i, n = s.design.n
    cdef double* solution = reserve(&s.work.panel, 4 * n)
    cdef double* r = solution + n
    cdef double* direction = r + n
    cdef double* z = direction + n
    cdef double square, length, first = 0, last = INFINITY, work = 4.0 * VECTOR_COST * n * n
    fill(4 * n, 0, solution)
    copy(n, x, r)
    while not rows_need_factor(s):
        copy(n, r, z)
        _precondition(n, k.factor, z)
        square = dot(n, r, z)
        first = max(first, square)
        if square <= ACCURACY * first:
            copy(n, solution, x)
            return True
        for i in range(n):
            z[i] = direction[i] = z[i] + square / last * direction[i]
        symv(n, scale, k.product, n, direction, z)
        length, last = square / dot(n, direction, z), square
        axpy(n, length, direction, solution)
        axpy(n, -length, z, r)
        k.wasted += work
        spend(&s.watch, work)
    return False


cdef inline void _precondition(Py_ssize_t n, const double* R, double* x) noexcept nogil:
    trsv(True, n, R, n, x)
    trsv(False, n, R, n, x)
