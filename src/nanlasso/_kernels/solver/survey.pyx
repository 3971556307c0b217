"""The first pass over X and y, which finds all that is known of A and b before any solve."""

from libc.float cimport DBL_EPSILON, DBL_MIN
from libc.math cimport fabs, isfinite, sqrt

from ..common.blas cimport axpy, dot, real
from ..common.buffer cimport fill, reserve
from ..common.watch cimport SPARSE_COST, VECTOR_COST, Watch, parts_for, share, spend
from .sparse cimport sparse_moments
from .state cimport MAX_OFFSET, SPARSE, Design, narrow

cdef extern from "vector.h" nogil:
    void column_moments_float(
        Py_ssize_t, const float*, const float*, const double*, const double*, const double*,
        Py_ssize_t, double*, double*, double*)
    void column_moments_double(
        Py_ssize_t, const double*, const double*, const double*, const double*, const double*,
        Py_ssize_t, double*, double*, double*)
    void row_moments_float(
        Py_ssize_t, const float**, const double*, const double*, const double*,
        double*, double*, double*)
    void row_moments_double(
        Py_ssize_t, const double**, const double*, const double*, const double*,
        double*, double*, double*)

cdef enum:
    COLUMN_BLOCK = 1024  # of row-major data, whose sums stay in the first-level cache


cdef struct Moments:
    const Design* design
    Py_ssize_t origin, parts


cdef int survey(
    Design* d, const double* y, const double* weight, bint centre, Watch* watch,
) except -1 nogil:
    """One pass for the means, norms and correlations. Returns 0 if they leave double precision.

    Sums are taken about one row's values, so a large mean costs no digits, and a constant column
    gets a norm of exactly 0.
    """
    cdef Py_ssize_t j, origin = _weigh_rows(d, weight)
    cdef double* offset = reserve(&d.tile, d.p)
    _centre_response(d, y, origin, centre)
    cdef bint finite = isfinite(d.response_square)
    d.centred, d.weight = centre, 1
    cdef double work = 2.0 * VECTOR_COST * d.n * d.p
    if d.kind == SPARSE:
        work = 2.0 * SPARSE_COST * d.start[d.p]
    # No column's sums depend on the parts, and narrow parts of rows would slow a single thread.
    cdef Py_ssize_t most = 1 if watch.crew == NULL else max(d.p // 256, min(d.p // 8, 2))
    cdef Moments job = Moments(d, origin if centre else -1, parts_for(work, most))
    share(watch, _survey_part, &job, job.parts, work)
    finite &= not _underflows(d.response, d.n, &d.response_square, 1)
    finite &= not _underflows(offset, d.p, d.norm, d.p)
    d.direct = not d.single
    for j in range(d.p):
        finite &= isfinite(d.norm[j]) != 0
        if centre:
            d.mean[j] += offset[j]
            d.norm[j] = max(d.norm[j] - offset[j] * offset[j], 0.0)
        d.norm[j] = sqrt(d.norm[j])
        d.direct &= d.norm[j] == 0 or fabs(d.mean[j]) <= MAX_OFFSET * d.norm[j]
    d.in_place = not d.single and d.row_stride == 1 and weight == NULL
    return finite


cdef int _survey_part(void* given, Py_ssize_t part, void* watch) except -1 nogil:
    cdef Moments* job = <Moments*>given
    cdef Design d = job.design[0]
    cdef double* offset = d.tile.values + narrow(&d, part, job.parts)
    if d.kind == SPARSE:
        return sparse_moments(&d, offset, <Watch*>watch)
    if d.single:
        return _add_moments(&d, <const float*>d.values, job.origin, offset, <Watch*>watch)
    return _add_moments(&d, <const double*>d.values, job.origin, offset, <Watch*>watch)


cdef bint _underflows(
    const double* values, Py_ssize_t n_values, const double* squares, Py_ssize_t n_squares,
) noexcept nogil:
    """Whether all the sums of squares are too small to hold their digits, yet not for zeros."""
    cdef Py_ssize_t i
    for i in range(n_squares):
        if squares[i] > DBL_MIN / DBL_EPSILON:
            return False
    for i in range(n_values):
        if values[i] != 0:
            return True
    return False


cdef Py_ssize_t _weigh_rows(Design* d, const double* weight) noexcept nogil:
    """Set `root` and `rank`, and return the heaviest row."""
    cdef Py_ssize_t i, heaviest = 0
    cdef double total = 0
    d.rank = d.n
    if weight == NULL:
        fill(d.n, 1 / sqrt(d.n), d.root)
        return 0
    for i in range(d.n):
        d.rank -= weight[i] == 0
        if weight[i] > weight[heaviest]:
            heaviest = i
    for i in range(d.n):
        d.root[i] = weight[i] / weight[heaviest]
        total += d.root[i]
    for i in range(d.n):
        d.root[i] = sqrt(d.root[i] / total)
    return heaviest


cdef void _centre_response(
    Design* d, const double* y, Py_ssize_t origin, bint centre,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double offset, shift = y[origin] if centre else 0
    for i in range(d.n):
        d.response[i] = (y[i] - shift) * d.root[i]
    offset = dot(d.n, d.response, d.root) if centre else 0
    axpy(d.n, -offset, d.root, d.response)
    d.response_mean = shift + offset
    d.response_square = dot(d.n, d.response, d.response)


cdef int _add_moments(
    Design* d, const real* X, Py_ssize_t origin, double* offset, Watch* watch,
) except -1 nogil:
    """With U = diag(root) (X - X[origin]): offset = U'root, norm = diag(U'U), correlation = U'b"""
    cdef Py_ssize_t j, first = 0, count
    for j in range(d.p):
        d.mean[j] = X[origin * d.row_stride + j * d.column_stride] if origin >= 0 else 0
        offset[j] = d.norm[j] = d.correlation[j] = 0
    if d.row_stride == 1:
        for j in range(0, d.p, 2):
            _add_two_columns(d, X, j, offset)
            spend(watch, 4.0 * VECTOR_COST * d.n)
        return 0
    while first < d.p:
        count = min(<Py_ssize_t>COLUMN_BLOCK, d.p - first)
        for j in range(0, d.n, 4):
            _add_four_rows(d, X, j, first, count, offset)
            spend(watch, 8.0 * VECTOR_COST * count)
        first += count
    return 0


cdef inline void _add_two_columns(
    Design* d, const real* X, Py_ssize_t j, double* offset,
) noexcept nogil:
    cdef const real* x = X + j * d.column_stride
    cdef Py_ssize_t next = j + 1 < d.p  # the last column may have to pair with itself
    if real is float:
        column_moments_float(
            d.n, x, x + next * d.column_stride, d.mean + j, d.root, d.response,
            next, offset + j, d.norm + j, d.correlation + j)
    else:
        column_moments_double(
            d.n, x, x + next * d.column_stride, d.mean + j, d.root, d.response,
            next, offset + j, d.norm + j, d.correlation + j)


cdef inline void _add_four_rows(
    Design* d, const real* X, Py_ssize_t row, Py_ssize_t j, Py_ssize_t count, double* offset,
) noexcept nogil:
    cdef const real* rows[4]
    cdef double root[4]
    cdef double response[4]
    cdef Py_ssize_t i, k
    for k in range(4):  # past the end, the last row stands in with no weight
        i = min(row + k, d.n - 1)
        rows[k] = X + i * d.row_stride + j
        root[k] = d.root[i] if row + k < d.n else 0
        response[k] = d.response[i]
    if real is float:
        row_moments_float(
            count, rows, d.mean + j, root, response, offset + j, d.norm + j, d.correlation + j)
    else:
        row_moments_double(
            count, rows, d.mean + j, root, response, offset + j, d.norm + j, d.correlation + j)
