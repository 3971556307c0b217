"""Another library's module, which calls nanlasso without the GIL."""

from nanlasso cimport cython_api as api

STATUSES = {
    api.OK: "ok",
    api.NOT_CONVERGED: "not converged",
    api.INVALID_ARGUMENT: "invalid argument",
    api.NOT_FINITE: "not finite",
    api.NOT_POSITIVE_DEFINITE: "not positive definite",
    api.OUT_OF_MEMORY: "out of memory",
    api.INTERRUPTED: "interrupted",
    api.FAILED: "failed",
    api.NO_OPTIMUM: "no optimum",
}


def solve(
    const double[:, :] X, const double[::1] y, double alpha, double[::1] coef, bint sqrt,
    bint fit_intercept=True, double tol=1e-10,
):
    cdef Py_ssize_t n = X.shape[0], p = X.shape[1]
    cdef bint column_major = X.is_f_contig()
    cdef double intercept = 0, gap = 0, sigma = 0
    cdef int status
    with nogil:
        if sqrt:
            status = api.sqrt_lasso(
                n, p, &X[0, 0], column_major, &y[0], alpha, fit_intercept, tol,
                &coef[0], &intercept, &gap, &sigma)
        else:
            status = api.lasso(
                n, p, &X[0, 0], column_major, &y[0], alpha, fit_intercept, tol,
                &coef[0], &intercept, &gap)
    return STATUSES[status], intercept, gap, sigma


def solve_glm(
    const double[:, ::1] X, int family, const double[::1] y, const double[::1] weight,
    double alpha, double[::1] coef,
):
    cdef double intercept = 0, gap = 0
    cdef int status
    with nogil:
        status = api.glm_lasso(
            X.shape[0], X.shape[1], &X[0, 0], False, family, &y[0], &weight[0], &weight[0],
            alpha, True, 1e-10, &coef[0], &intercept, &gap)
    return STATUSES[status], intercept


def solve_sparse(
    Py_ssize_t n, const Py_ssize_t[::1] indptr, const Py_ssize_t[::1] indices,
    const double[::1] values, int family, const double[::1] y, double alpha, double[::1] coef,
):
    """A negative family asks for the square-root LASSO."""
    cdef double intercept = 0, gap = 0, sigma = 0
    cdef int status
    with nogil:
        if family < 0:
            status = api.sparse_sqrt_lasso(
                n, coef.shape[0], &indptr[0], &indices[0], &values[0], &y[0], alpha, True, 1e-10,
                &coef[0], &intercept, &gap, &sigma)
        else:
            status = api.sparse_glm_lasso(
                n, coef.shape[0], &indptr[0], &indices[0], &values[0], family, &y[0], NULL, NULL,
                alpha, True, 1e-10, &coef[0], &intercept, &gap)
    return STATUSES[status], intercept


def blanket(
    const Py_ssize_t[::1] indptr, const Py_ssize_t[::1] indices, const unsigned char[::1] observed,
    Py_ssize_t node, unsigned char[::1] seen, Py_ssize_t[::1] found,
):
    cdef Py_ssize_t size = 0
    cdef int status
    with nogil:
        status = api.markov_blanket(
            seen.shape[0], &indptr[0], &indices[0], &observed[0], node, &seen[0], &found[0], &size)
    return STATUSES[status], size


def impute(
    const Py_ssize_t[::1] indptr, const Py_ssize_t[::1] indices, const double[::1] precision,
    const double[::1] mean, double[:, ::1] X,
):
    cdef const double* centre = NULL if mean is None else &mean[0]
    cdef int status
    with nogil:
        status = api.impute_rows(
            X.shape[0], X.shape[1], &indptr[0], &indices[0], &precision[0], centre, &X[0, 0])
    return STATUSES[status]
