"""The kernels for other Cython modules to cimport. `cython_api.pxd` documents them."""

from cpython.buffer cimport PyBUF_READ
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.limits cimport INT_MAX
from libc.math cimport INFINITY, isfinite, isinf, isnan
from libc.stdlib cimport free, malloc, qsort
from libc.string cimport memcpy

from ._kernels.gaussian cimport precision as conditional
from ._kernels.gaussian.blanket cimport search_blanket

import traceback

import numpy as np

from ._inputs.sparse import read_sparse
from ._inputs.tables import read_weights
from ._solver.families import Binomial, Cox, Gaussian, Poisson
from ._solver.outcomes import read_offset
from ._solver.problem import NotFiniteError, Problem, SeparationError, Settings

cdef enum:
    BLOCK_ENTRIES = 1 << 17

cdef struct Matrix:
    Py_ssize_t n, p
    const double* values
    bint column_major
    const Py_ssize_t* indptr  # NULL if X is dense
    const Py_ssize_t* indices


cdef int lasso(
    Py_ssize_t n, Py_ssize_t p, const double* X, bint column_major, const double* y,
    double alpha, bint fit_intercept, double tol, double* coef, double* intercept, double* gap,
) noexcept nogil:
    return glm_lasso(
        n, p, X, column_major, GAUSSIAN, y, NULL, NULL, alpha, fit_intercept, tol,
        coef, intercept, gap)


cdef int sqrt_lasso(
    Py_ssize_t n, Py_ssize_t p, const double* X, bint column_major, const double* y,
    double alpha, bint fit_intercept, double tol, double* coef, double* intercept, double* gap,
    double* sigma,
) noexcept nogil:
    if sigma == NULL:
        return INVALID_ARGUMENT
    return solve(
        Matrix(n, p, X, column_major, NULL, NULL), GAUSSIAN, y, NULL, NULL, alpha, fit_intercept,
        tol, coef, intercept, gap, sigma)


cdef int glm_lasso(
    Py_ssize_t n, Py_ssize_t p, const double* X, bint column_major, int family, const double* y,
    const double* weight, const double* offset, double alpha, bint fit_intercept, double tol,
    double* coef, double* intercept, double* gap,
) noexcept nogil:
    return solve(
        Matrix(n, p, X, column_major, NULL, NULL), family, y, weight, offset, alpha, fit_intercept,
        tol, coef, intercept, gap, NULL)


cdef int sparse_glm_lasso(
    Py_ssize_t n, Py_ssize_t p, const Py_ssize_t* indptr, const Py_ssize_t* indices,
    const double* values, int family, const double* y, const double* weight, const double* offset,
    double alpha, bint fit_intercept, double tol, double* coef, double* intercept, double* gap,
) noexcept nogil:
    if indptr == NULL or indices == NULL:
        return INVALID_ARGUMENT
    return solve(
        Matrix(n, p, values, True, indptr, indices), family, y, weight, offset, alpha,
        fit_intercept, tol, coef, intercept, gap, NULL)


cdef int sparse_sqrt_lasso(
    Py_ssize_t n, Py_ssize_t p, const Py_ssize_t* indptr, const Py_ssize_t* indices,
    const double* values, const double* y, double alpha, bint fit_intercept, double tol,
    double* coef, double* intercept, double* gap, double* sigma,
) noexcept nogil:
    if indptr == NULL or indices == NULL or sigma == NULL:
        return INVALID_ARGUMENT
    return solve(
        Matrix(n, p, values, True, indptr, indices), GAUSSIAN, y, NULL, NULL, alpha, fit_intercept,
        tol, coef, intercept, gap, sigma)


cdef int solve(
    Matrix X, int family, const double* y, const double* weight, const double* offset,
    double alpha, bint fit_intercept, double tol, double* coef, double* intercept, double* gap,
    double* sigma,
) noexcept with gil:
    """The square-root LASSO if `sigma` is not NULL. `Problem` releases the GIL for its kernels."""
    cdef const double[::1] solution
    if not (0 < X.n <= INT_MAX and 0 < X.p <= INT_MAX and 0 <= alpha < INFINITY and 0 <= tol):
        return INVALID_ARGUMENT
    if X.values == NULL or y == NULL or coef == NULL or intercept == NULL or gap == NULL:
        return INVALID_ARGUMENT
    try:
        try:
            problem = open_problem(X, family, y, weight, offset, fit_intercept, tol)
        except ValueError as error:
            return NOT_FINITE if isinstance(error, NotFiniteError) else INVALID_ARGUMENT
        if sigma == NULL:
            found = problem.solve(alpha)
        else:
            found = problem.solve_sqrt(alpha)
            sigma[0] = found.sigma
        solution, intercept[0], gap[0] = found.coef, found.intercept, found.gap
        memcpy(coef, &solution[0], X.p * sizeof(double))
        return OK if found.converged else NOT_CONVERGED
    except SeparationError:
        return NO_OPTIMUM
    except MemoryError:
        return OUT_OF_MEMORY
    except (KeyboardInterrupt, SystemExit):
        return INTERRUPTED
    except BaseException:
        traceback.print_exc()
        return FAILED


cdef object open_problem(
    Matrix X, int family, const double* y, const double* weight, const double* offset,
    bint fit_intercept, double tol,
):
    if not GAUSSIAN <= family <= COX_BRESLOW:
        raise ValueError
    loss = (Gaussian(), Binomial(), Poisson(), Cox("efron"), Cox("breslow"))[family]
    outcome = view(y, X.n) if family < COX_EFRON else view(y, 2 * X.n).reshape(X.n, 2)
    if family != GAUSSIAN and not np.isfinite(outcome).all():
        raise NotFiniteError
    if X.indptr == NULL:
        table = view(X.values, X.n * X.p).reshape((X.n, X.p), order="F" if X.column_major else "C")
    else:
        from scipy.sparse import csc_array

        stored = view(X.values, X.indptr[X.p]), view(X.indices, X.indptr[X.p], np.intp)
        table = read_sparse(csc_array((*stored, view(X.indptr, X.p + 1, np.intp)), (X.n, X.p)))
    return Problem.on_data(
        table, loss.read(outcome, None, X.n).values, read_weights(view(weight, X.n), None, X.n),
        fit_intercept, Settings(tol=tol, family=loss), read_offset(view(offset, X.n), None, X.n))


cdef object view(const void* values, Py_ssize_t size, dtype=np.float64):
    if values == NULL:
        return None
    size *= np.dtype(dtype).itemsize
    return np.frombuffer(PyMemoryView_FromMemory(<char*>values, size, PyBUF_READ), dtype)


cdef int markov_blanket(
    Py_ssize_t p, const Py_ssize_t* indptr, const Py_ssize_t* indices,
    const unsigned char* observed, Py_ssize_t node, unsigned char* seen,
    Py_ssize_t* blanket, Py_ssize_t* size,
) noexcept nogil:
    cdef Py_ssize_t k, reached
    if not 0 <= node < p:
        return INVALID_ARGUMENT
    reached, size[0] = search_blanket(indptr, indices, observed, node, p, seen, blanket), 0
    for k in range(1, reached):
        if observed[blanket[k]]:
            blanket[size[0]] = blanket[k]
            size[0] += 1
    qsort(blanket, size[0], sizeof(Py_ssize_t), compare)
    return OK


cdef int compare(const void* a, const void* b) noexcept nogil:
    cdef Py_ssize_t left = (<const Py_ssize_t*>a)[0], right = (<const Py_ssize_t*>b)[0]
    return (left > right) - (left < right)


cdef int impute_rows(
    Py_ssize_t n, Py_ssize_t p, const Py_ssize_t* indptr, const Py_ssize_t* indices,
    const double* precision, const double* mean, double* X,
) noexcept nogil:
    cdef Py_ssize_t step, start = 0
    cdef double* Z
    cdef int status = OK
    if n < 0 or not 0 < p <= INT_MAX:
        return INVALID_ARGUMENT
    if not has_positive_diagonal(p, indptr, indices, precision):
        return NOT_POSITIVE_DEFINITE
    step = max(min(BLOCK_ENTRIES // p, n), 1)
    Z = <double*>malloc(step * p * sizeof(double))
    if Z == NULL:
        return OUT_OF_MEMORY
    while start < n and status == OK:
        status = impute_block(
            min(step, n - start), p, indptr, indices, precision, mean, X + start * p, Z)
        start += step
    free(Z)
    return status


cdef bint has_positive_diagonal(
    Py_ssize_t p, const Py_ssize_t* indptr, const Py_ssize_t* indices, const double* values,
) noexcept nogil:
    cdef Py_ssize_t j, edge, count = 0
    for j in range(p):
        for edge in range(indptr[j], indptr[j + 1]):
            count += indices[edge] == j and values[edge] > 0
    return count == p


cdef int impute_block(
    Py_ssize_t n, Py_ssize_t p, const Py_ssize_t* indptr, const Py_ssize_t* indices,
    const double* precision, const double* mean, double* X, double* Z,
) noexcept nogil:
    """Z is room for the centred rows, so that the observed entries of X keep every bit."""
    cdef Py_ssize_t i, j
    cdef int status
    for i in range(n):
        for j in range(p):
            if isinf(X[i * p + j]):
                return NOT_FINITE
            Z[i * p + j] = X[i * p + j] - (0 if mean == NULL else mean[j])
    status = conditional.impute_rows(n, p, indptr, indices, precision, Z)
    if status != conditional.SOLVED:
        return OUT_OF_MEMORY if status == conditional.OUT_OF_MEMORY else NOT_POSITIVE_DEFINITE
    for i in range(n):
        for j in range(p):
            if isnan(X[i * p + j]):
                X[i * p + j] = Z[i * p + j] + (0 if mean == NULL else mean[j])
                if not isfinite(X[i * p + j]):
                    return NOT_FINITE
    return OK
