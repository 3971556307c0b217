# nanlasso's kernels, for other Cython modules. Each function may be called without the GIL, from
# any number of threads, and returns one of the statuses below. The caller owns every array.

cdef enum:
    OK = 0
    NOT_CONVERGED = 1  # the results are written, but the gap is above tol
    INVALID_ARGUMENT = 2
    NOT_FINITE = 3  # NaN in a solver's data, infinity, or overflow
    NOT_POSITIVE_DEFINITE = 4
    OUT_OF_MEMORY = 5
    INTERRUPTED = 6  # Ctrl-C, or a signal handler's exit; raise KeyboardInterrupt in turn
    FAILED = 7  # any other exception, whose traceback has gone to sys.stderr
    NO_OPTIMUM = 8  # alpha is 0, and the classes or the survival times are separated

cdef enum:  # the families
    GAUSSIAN = 0
    BINOMIAL = 1  # y is 0 or 1
    POISSON = 2
    COX_EFRON = 3  # y holds a time and then an event, 0 or 1, for each row
    COX_BRESLOW = 4


# Minimise |y - intercept - X coef|^2 / (2 n) + alpha |coef|_1.
#
# X is n x p and contiguous, in C order unless `column_major`. `coef` receives p values. `gap`
# receives the duality gap over the objective at zero coefficients, which `tol` bounds.
# The solvers take the GIL for an instant at the start, at the end, and to check for signals, and
# between the steps of the SVD that nearly dependent columns need.
cdef int lasso(
    Py_ssize_t n, Py_ssize_t p, const double* X, bint column_major, const double* y,
    double alpha, bint fit_intercept, double tol, double* coef, double* intercept, double* gap,
) noexcept nogil

# Minimise |y - intercept - X coef| / sqrt(n) + alpha |coef|_1, with the arguments of `lasso`.
# `sigma` receives the root mean square of the residual.
cdef int sqrt_lasso(
    Py_ssize_t n, Py_ssize_t p, const double* X, bint column_major, const double* y,
    double alpha, bint fit_intercept, double tol, double* coef, double* intercept, double* gap,
    double* sigma,
) noexcept nogil

# Minimise half the mean deviance of a `family`, plus alpha |coef|_1, with the arguments of `lasso`.
# `weight` and `offset` hold n values, or are NULL. Cox's intercept is 0.
cdef int glm_lasso(
    Py_ssize_t n, Py_ssize_t p, const double* X, bint column_major, int family, const double* y,
    const double* weight, const double* offset, double alpha, bint fit_intercept, double tol,
    double* coef, double* intercept, double* gap,
) noexcept nogil

# `glm_lasso` and `sqrt_lasso`, for an X in compressed sparse columns. `indptr` has p + 1 values.
cdef int sparse_glm_lasso(
    Py_ssize_t n, Py_ssize_t p, const Py_ssize_t* indptr, const Py_ssize_t* indices,
    const double* values, int family, const double* y, const double* weight, const double* offset,
    double alpha, bint fit_intercept, double tol, double* coef, double* intercept, double* gap,
) noexcept nogil
cdef int sparse_sqrt_lasso(
    Py_ssize_t n, Py_ssize_t p, const Py_ssize_t* indptr, const Py_ssize_t* indices,
    const double* values, const double* y, double alpha, bint fit_intercept, double tol,
    double* coef, double* intercept, double* gap, double* sigma,
) noexcept nogil

# The observed nodes that walks from `node` reach through missing ones.
#
# The graph on p nodes is in CSR form, with each edge in both directions; its indices are trusted.
# `blanket` has room for p nodes, and receives `size` of them in rising order. `seen` holds p
# zeros, before and after, so that a search costs only what it finds.
cdef int markov_blanket(
    Py_ssize_t p, const Py_ssize_t* indptr, const Py_ssize_t* indices,
    const unsigned char* observed, Py_ssize_t node, unsigned char* seen,
    Py_ssize_t* blanket, Py_ssize_t* size,
) noexcept nogil

# Replace each NaN of the C-ordered n x p array X by its conditional mean given the rest of its row.
#
# The rows are Gaussian, with this `mean` (NULL for zero) and a p x p precision in CSR form: both
# triangles and the diagonal, with no entry repeated; its indices are trusted. Observed entries are
# never written. After a failure, some rows may be complete already.
cdef int impute_rows(
    Py_ssize_t n, Py_ssize_t p, const Py_ssize_t* indptr, const Py_ssize_t* indices,
    const double* precision, const double* mean, double* X,
) noexcept nogil
