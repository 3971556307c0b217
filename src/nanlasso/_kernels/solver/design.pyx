"""Reads X in place, in either order and precision, as the centred and weighted matrix A."""

from libc.stdlib cimport free

from ..common.blas cimport axpy, dot, gemm, real
from ..common.buffer cimport doubles, fill, reserve
from ..common.narrow cimport add_narrow_product
from ..common.watch cimport VECTOR_COST, Watch, boundary, parts_for, share, spend
from .contrasts cimport contrast, next_row
from .sparse cimport sparse_column_dot, sparse_correlate
from .state cimport SPARSE, Design, Joins, narrow

cdef extern from "vector.h" nogil:
    ctypedef void vectorised

cdef enum:
    COLUMN_BLOCK = 1024
    TILE_ENTRIES = 32768  # stays in the second-level cache


cdef void load(
    const Design* d, Py_ssize_t row, Py_ssize_t n_rows,
    const Py_ssize_t* columns, Py_ssize_t n_columns, double* out,
) noexcept nogil:
    """out = A[row : row + n_rows, columns]. With `joins`, blocks of rows must come in order."""
    cdef Py_ssize_t k
    if d.start != NULL:
        for k in range(n_columns):
            _sparse_contrasts(d, columns[k], row, n_rows, out + k * n_rows)
    elif d.joins != NULL and d.single:
        _load_contrasts(d, <const float*>d.values, row, n_rows, columns, n_columns, out)
    elif d.joins != NULL:
        _load_contrasts(d, <const double*>d.values, row, n_rows, columns, n_columns, out)
    elif d.single:
        _load(d, <const float*>d.values, row, n_rows, columns, n_columns, out)
    else:
        _load(d, <const double*>d.values, row, n_rows, columns, n_columns, out)


cdef vectorised _load(
    const Design* d, const real* X, Py_ssize_t row, Py_ssize_t n_rows,
    const Py_ssize_t* columns, Py_ssize_t n_columns, double* out,
) noexcept nogil:
    # Row-major data is read a few rows at a time, so that each cache line is fetched once.
    cdef Py_ssize_t step = n_rows if d.row_stride == 1 else 16
    cdef Py_ssize_t i, k, first = 0, stride = d.row_stride
    cdef const double* root = d.root + row
    cdef const real* x
    cdef double mean
    while first < n_rows:
        for k in range(n_columns):
            x = X + row * stride + columns[k] * d.column_stride
            mean = d.mean[columns[k]]
            if stride == 1:  # the same, in a loop that can be vectorised
                for i in range(n_rows):
                    out[k * n_rows + i] = (x[i] - mean) * root[i]
            else:
                for i in range(first, min(first + step, n_rows)):
                    out[k * n_rows + i] = (x[i * stride] - mean) * root[i]
        first += step


cdef void _load_contrasts(
    const Design* d, const real* X, Py_ssize_t row, Py_ssize_t n_rows,
    const Py_ssize_t* columns, Py_ssize_t n_columns, double* out,
) noexcept nogil:
    cdef Py_ssize_t k, first = row, end = max(min(row + n_rows, d.joins.size), row)
    cdef Py_ssize_t step = n_rows if d.row_stride == 1 else 16
    while first < end:
        for k in range(0, n_columns, 4):
            _four_contrasts(d, X, first, min(first + step, end), columns + k, n_columns - k,
                            out + k * n_rows + first - row, n_rows)
        first += step
    for k in range(n_columns):
        fill(row + n_rows - end, 0, out + k * n_rows + end - row)


cdef inline void _four_contrasts(
    const Design* d, const real* X, Py_ssize_t first, Py_ssize_t end,
    const Py_ssize_t* columns, Py_ssize_t count, double* out, Py_ssize_t ld,
) noexcept nogil:
    """A running mean waits for its last value, so four columns go at once. The last may repeat."""
    cdef Joins t = d.joins[0]
    cdef const real* x[4]
    cdef double* z[4]
    cdef double origin[4]
    cdef double means[8]
    cdef Py_ssize_t c, i, j, place
    for c in range(4):
        j = columns[min(c, count - 1)]
        x[c], z[c] = X + j * d.column_stride, out + min(c, count - 1) * ld
        origin[c] = x[c][t.order[0] * d.row_stride]
        means[c] = d.running[2 * j] if first > 0 else 0
        means[4 + c] = d.running[2 * j + 1] if first > 0 else 0
    for i in range(first, end):
        place = next_row(&t, i) * d.row_stride
        for c in range(4):
            z[c][i - first] = d.root[i] * contrast(
                &t, i, x[c][place] - origin[c], means + c, means + 4 + c)
    for c in range(min(count, 4)):
        d.running[2 * columns[c]], d.running[2 * columns[c] + 1] = means[c], means[4 + c]


cdef void _sparse_contrasts(
    const Design* d, Py_ssize_t j, Py_ssize_t row, Py_ssize_t n_rows, double* out,
) noexcept nogil:
    cdef Joins t = d.joins[0]
    cdef const double* X = <const double*>d.values
    cdef double origin = 0, block = 0, earlier = 0
    cdef Py_ssize_t e, i
    fill(n_rows, 0, out)
    for e in range(d.start[j], d.start[j + 1]):
        if row <= t.place[d.rows[e]] < row + n_rows:
            out[t.place[d.rows[e]] - row] = X[e]
        if d.rows[e] == t.order[0]:
            origin = X[e]
    if row > 0:
        block, earlier = d.running[2 * j], d.running[2 * j + 1]
    for i in range(row, min(row + n_rows, t.size)):
        out[i - row] = d.root[i] * contrast(&t, i, out[i - row] - origin, &block, &earlier)
    d.running[2 * j], d.running[2 * j + 1] = block, earlier


cdef double column_dot(
    const Design* d, Py_ssize_t j, const double* r, double* room, Watch* watch,
) except? -1 nogil:
    """A_j'r, for a residual r. `room` holds a column."""
    if d.kind == SPARSE:
        return sparse_column_dot(d, j, r)
    load(d, 0, d.n, &j, 1, room)
    spend(watch, 8.0 * VECTOR_COST * d.n)
    return dot(d.n, room, r)


cdef struct Product:
    const Design* design
    const double* R
    double* out
    double* partial  # of each group of rows after the first, or NULL to split by columns
    Py_ssize_t width, parts


cdef int correlate(
    Design* d, const double* R, Py_ssize_t width, double* out, Watch* watch,
) except -1 nogil:
    """out = A'R, for R of 1 or WIDTH columns"""
    if d.kind == SPARSE:
        return sparse_correlate(d, R, width, out, watch)
    cdef double work = 2.0 * VECTOR_COST * d.n * d.p
    cdef Product job = Product(d, R, out, NULL, width, parts_for(work, max(d.n, d.p) // 64))
    cdef Py_ssize_t part, size = d.p * width
    if d.n > d.p:
        job.partial = reserve(&d.weighted, (job.parts - 1) * size)
    share(watch, _correlate_part, &job, job.parts, work)
    for part in range(job.parts - 1 if d.n > d.p else 0):
        axpy(size, 1, job.partial + part * size, out)
    return 0


cdef int _correlate_part(void* given, Py_ssize_t part, void* watch) except -1 nogil:
    """Some rows or some columns, a block of rows at a time"""
    cdef Product* job = <Product*>given
    cdef Design d = job.design[0]
    cdef Py_ssize_t i, t, n_rows, row = 0, end = d.n, width = job.width, stride = d.p
    cdef double* out = job.out
    if job.partial == NULL:
        out += narrow(&d, part, job.parts)
    else:
        row, end = boundary(d.n, part, job.parts), boundary(d.n, part + 1, job.parts)
        out = job.partial + (part - 1) * d.p * width if part else out
    for t in range(width):
        fill(d.p, 0, out + t * stride)
    cdef double* V = doubles(NULL, ROW_BLOCK * width + (0 if d.direct else TILE_ENTRIES))
    d.tile.values = V + ROW_BLOCK * width
    try:
        while row < end:
            n_rows = min(end - row, <Py_ssize_t>ROW_BLOCK)
            for t in range(width):
                for i in range(n_rows):
                    V[i * width + t] = job.R[t * d.n + row + i] * d.root[row + i]
            if d.direct:
                _add_direct(&d, row, n_rows, V, width, out, stride, <Watch*>watch)
            elif d.single:
                _add_by_tiles(
                    &d, <const float*>d.values, row, n_rows, V, width, out, stride, <Watch*>watch)
            else:
                _add_by_tiles(
                    &d, <const double*>d.values, row, n_rows, V, width, out, stride, <Watch*>watch)
            row += n_rows
    finally:
        free(V)
    return 0


cdef int _add_direct(
    Design* d, Py_ssize_t row, Py_ssize_t n_rows, const double* V, Py_ssize_t k, double* out,
    Py_ssize_t stride, Watch* watch,
) except -1 nogil:
    """out += X'V - mean 1'V"""
    cdef bint by_column = d.row_stride == 1
    cdef Py_ssize_t i, t, count, first = 0
    cdef double total
    while first < d.p:
        count = min(<Py_ssize_t>(4 * COLUMN_BLOCK), d.p - first)
        add_narrow_product(
            by_column, count, k, n_rows,
            <const double*>d.values + row * d.row_stride + first * d.column_stride,
            d.column_stride if by_column else d.row_stride, V, out + first, stride)
        spend(watch, 2.0 * n_rows * count * (VECTOR_COST + k // 2))
        first += count
    for t in range(k):
        total = 0
        for i in range(n_rows):
            total += V[i * k + t]
        axpy(d.p, -total, d.mean, out + t * stride)
    return 0


cdef int _add_by_tiles(
    Design* d, const real* X, Py_ssize_t row, Py_ssize_t n_rows, const double* V, Py_ssize_t k,
    double* out, Py_ssize_t stride, Watch* watch,
) except -1 nogil:
    """out += (X - mean)'V, through centred float64 tiles laid out as X is"""
    cdef bint by_column = d.row_stride == 1
    cdef Py_ssize_t width = min(d.p, TILE_ENTRIES // n_rows // 8 * 8 if by_column else COLUMN_BLOCK)
    cdef Py_ssize_t height = n_rows if by_column else TILE_ENTRIES // width
    cdef double* tile = d.tile.values
    cdef Py_ssize_t top, left, rows, columns
    for top in range((n_rows + height - 1) // height):
        rows = min(height, n_rows - top * height)
        for left in range((d.p + width - 1) // width):
            columns = min(width, d.p - left * width)
            _centre_tile(d, X, row + top * height, rows, left * width, columns, tile)
            add_narrow_product(by_column, columns, k, rows, tile, rows if by_column else columns,
                               V + top * height * k, out + left * width, stride)
            spend(watch, 2.0 * rows * columns * (k + VECTOR_COST))
    return 0


cdef vectorised _centre_tile(
    const Design* d, const real* X, Py_ssize_t row, Py_ssize_t n_rows,
    Py_ssize_t column, Py_ssize_t n_columns, double* tile,
) noexcept nogil:
    cdef const double* mean = d.mean + column
    cdef Py_ssize_t i, j
    X += row * d.row_stride + column * d.column_stride
    if d.row_stride == 1:
        for j in range(n_columns):
            for i in range(n_rows):
                tile[j * n_rows + i] = X[j * d.column_stride + i] - mean[j]
    else:
        for i in range(n_rows):
            for j in range(n_columns):
                tile[i * n_columns + j] = X[i * d.row_stride + j] - mean[j]


cdef int subtract_whole(
    const Design* d, const double* coef, double* out, Watch* watch,
) except -1 nogil:
    """out -= A coef, where BLAS may read X itself"""
    cdef double work = 2.0 * VECTOR_COST * d.n * d.p
    cdef Product job = Product(d, coef, out, NULL, 1, parts_for(work, d.n // 64))
    return share(watch, _subtract_part, &job, job.parts, work)


cdef int _subtract_part(void* given, Py_ssize_t part, void* watch) except -1 nogil:
    cdef Product* job = <Product*>given
    cdef const Design* d = job.design
    cdef Py_ssize_t i, n_rows, row = boundary(d.n, part, job.parts)
    cdef Py_ssize_t end = boundary(d.n, part + 1, job.parts)
    cdef bint by_column = d.row_stride == 1
    cdef double shift = dot(d.p, d.mean, job.R)
    cdef double fit[ROW_BLOCK]
    while row < end:
        n_rows = min(end - row, <Py_ssize_t>ROW_BLOCK)
        gemm(not by_column, n_rows, 1, d.p, <const double*>d.values + row * d.row_stride,
             d.column_stride if by_column else d.row_stride, job.R, d.p, 0, fit, n_rows)
        for i in range(n_rows):
            job.out[row + i] -= d.root[row + i] * (fit[i] - shift)
        spend(<Watch*>watch, 2.0 * VECTOR_COST * n_rows * d.p)
        row += n_rows
    return 0
