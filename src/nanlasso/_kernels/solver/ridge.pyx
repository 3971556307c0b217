"""Pure ridge, on a small basis V that all the penalties of a path share.

With G = A'A and F = diag(factor), the best step within V solves

    (V'GV + alpha V'FV) c = V'(gradient - alpha F coef)

and needs no product with A, since GV is kept. While the gap is too large, the slope that is left
joins V. That builds the Krylov space of G, which is the same for every alpha.
"""

from libc.math cimport INFINITY, sqrt

from ..common.blas cimport axpy, dot, gemm, potrf, trsv
from ..common.buffer cimport copy, fill, reserve
from ..common.watch cimport VECTOR_COST, spend
from .blocked cimport subtract_columns, subtract_gemm
from .costs cimport MAX_BASIS, basis_has_lost, gram_repays_basis
from .gap cimport duality_gap, penalty
from .products cimport complete_gram, correlate_set, subtract_product
from .state cimport Basis, Solver, WorkingSet

# The gap is of second order in the coefficients' error, so it is brought down to this share of
# `tol` times the penalty term. At the default `tol` they then have four digits.
cdef double CLOSER = 1e-2


cdef double solve_ridge(Solver* s, double alpha, double target, Py_ssize_t horizon) except -1 nogil:
    """Return a gap of at most `target`; or else infinity, for good. W must hold every column."""
    cdef double gap, start = s.watch.work
    while _step(s, alpha):
        gap = duality_gap(s, alpha)
        if gap <= min(target, CLOSER * s.tol * alpha * penalty(s, s.work.coef)):
            return gap
        if basis_has_lost(s, alpha, s.watch.work - start, horizon) or not _extend(s, alpha):
            break
        s.n_iter += 1
    s.basis.failed = True
    return INFINITY


cdef void _slope(const WorkingSet* w, double alpha, double* out) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(w.size):
        out[k] = w.gradient[k] - alpha * w.factor[k] * w.coef[k]


cdef int _step(Solver* s, double alpha) except -1 nogil:
    """Move to the minimum within the basis. False if rounding has made its vectors dependent."""
    cdef WorkingSet* w = &s.work
    cdef Basis* b = &s.basis
    cdef Py_ssize_t i, m = b.size, p = w.size
    cdef double c[MAX_BASIS]
    if m == 0:
        return True
    cdef double* R = reserve(&s.iterates, m * MAX_BASIS)
    for i in range(m):
        copy(i + 1, b.fit.values + i * MAX_BASIS, R + i * MAX_BASIS)
        axpy(i + 1, alpha, b.ridge.values + i * MAX_BASIS, R + i * MAX_BASIS)
    if not potrf(m, R, MAX_BASIS):
        return False
    _slope(w, alpha, s.spare)
    fill(m, 0, c)  # which gets minus the step
    subtract_gemm(True, m, 1, p, b.vectors.values, 2 * p, s.spare, p, c, m, &s.watch)
    trsv(True, m, R, MAX_BASIS, c)
    trsv(False, m, R, MAX_BASIS, c)
    subtract_columns(p, m, b.vectors.values, 2 * p, c, w.coef, &s.watch)
    subtract_columns(p, m, b.vectors.values + p, 2 * p, c, w.gradient, &s.watch)
    spend(&s.watch, 2.0 * VECTOR_COST * p * m + <double>m * m * m)
    return True


cdef int _extend(Solver* s, double alpha) except -1 nogil:
    """Add a vector v, and after it -Gv. False if there is no new direction."""
    cdef WorkingSet* w = &s.work
    cdef Basis* b = &s.basis
    cdef Py_ssize_t k, m = b.size, p = w.size
    cdef double* V = reserve(&b.vectors, 2 * p * (m + 1))
    cdef double* v = V + 2 * p * m
    _direction(s, alpha, v)
    if not _orthonormalise(s, v):
        return False
    _negative_product(s, v, v + p)
    cdef double* fit = reserve(&b.fit, MAX_BASIS * (m + 1)) + MAX_BASIS * m
    cdef double* ridge = reserve(&b.ridge, MAX_BASIS * (m + 1)) + MAX_BASIS * m
    fill(m + 1, 0, fit)
    subtract_gemm(True, m + 1, 1, p, V, 2 * p, v + p, p, fit, m + 1, &s.watch)
    for k in range(p):
        s.spare[k] = w.factor[k] * v[k]
    gemm(True, m + 1, 1, p, V, 2 * p, s.spare, p, 0, ridge, m + 1)
    b.size += 1
    spend(&s.watch, 12.0 * VECTOR_COST * p * b.size)
    return True


cdef void _direction(Solver* s, double alpha, double* v) noexcept nogil:
    """First each column without a penalty, which must be exact; then slope / diagonal."""
    cdef WorkingSet* w = &s.work
    cdef Py_ssize_t k, free = 0
    _slope(w, alpha, v)
    for k in range(w.size):
        v[k] = v[k] / (w.norm[k] * w.norm[k] + alpha * w.factor[k]) if w.norm[k] > 0 else 0
        free += w.factor[k] == 0 and w.norm[k] > 0
        if free > s.basis.size:
            fill(w.size, 0, v)
            v[k] = 1
            return


cdef bint _orthonormalise(Solver* s, double* v) noexcept nogil:
    """In the units of columns of norm 1, so that the gradient keeps its usual rounding."""
    cdef const WorkingSet* w = &s.work
    cdef const double* V = s.basis.vectors.values
    cdef Py_ssize_t k, m = s.basis.size, p = w.size
    cdef double c[MAX_BASIS]
    for _ in range(2):  # once would leave the rounding of what it took off
        for k in range(p):
            s.spare[k] = -w.norm[k] * w.norm[k] * v[k]
        if m > 0:
            gemm(True, m, 1, p, V, 2 * p, s.spare, p, 0, c, m)
            gemm(False, p, 1, m, V, 2 * p, c, m, 1, v, p)
    for k in range(p):
        s.spare[k] = w.norm[k] * v[k]
    cdef double length = sqrt(dot(p, s.spare, s.spare))
    for k in range(p):
        v[k] /= length
    return 0 < length < INFINITY


cdef int _negative_product(Solver* s, const double* v, double* out) except -1 nogil:
    """out = -Gv"""
    cdef WorkingSet* w = &s.work
    if gram_repays_basis(s):
        complete_gram(s)
    if w.n_gram == w.size:
        fill(w.size, 0, out)
        return subtract_columns(w.size, w.size, w.gram.values, w.gram.stride, v, out, &s.watch)
    cdef double* image = reserve(&s.iterates, s.design.n)
    fill(s.design.n, 0, image)
    subtract_product(s, v, image)
    return correlate_set(s, image, out)
