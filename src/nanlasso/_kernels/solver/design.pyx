"""Reads X in place, in either order and precision, as the centred and weighted matrix A."""

from ..common.blas cimport axpy, dot, real
from ..common.buffer cimport fill, reserve
from ..common.narrow cimport add_narrow_product
from ..common.watch cimport VECTOR_COST, Watch, spend
from .contrasts cimport contrast, next_row
from .sparse cimport sparse_column_dot, sparse_correlate
from .state cimport SPARSE, Design, Joins

cdef enum:
    COLUMN_BLOCK = 1024
    TILE_ENTRIES = 32768  # stays in the second-level cache


cdef void load(
    const Design* d, Py_ssize_t row, Py_ssize_t n_rows,
    const Py_ssize_t* columns, Py_ssize_t n_columns, double* out,
) noexcept nogil:
    """out = A[row : row + n_rows, columns]. With `joins`, blocks of rows must come in order."""
    if d.joins != NULL and d.single:
        _load_contrasts(d, <const float*>d.values, row, n_rows, columns, n_columns, out)
    elif d.joins != NULL:
        _load_contrasts(d, <const double*>d.values, row, n_rows, columns, n_columns, out)
    elif d.single:
        _load(d, <const float*>d.values, row, n_rows, columns, n_columns, out)
    else:
        _load(d, <const double*>d.values, row, n_rows, columns, n_columns, out)


cdef void _load(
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
            for i in range(first, min(first + step, n_rows)):
                out[k * n_rows + i] = (x[i * stride] - mean) * root[i]
        first += step


cdef void _load_contrasts(
    const Design* d, const real* X, Py_ssize_t row, Py_ssize_t n_rows,
    const Py_ssize_t* columns, Py_ssize_t n_columns, double* out,
) noexcept nogil:
    cdef Joins t = d.joins[0]
    cdef Py_ssize_t i, k, first = row, end = max(min(row + n_rows, t.size), row)
    cdef Py_ssize_t step = n_rows if d.row_stride == 1 else 16, stride = d.row_stride
    cdef const real* x
    cdef double origin, block, earlier
    while first < end:
        for k in range(n_columns):
            x = X + columns[k] * d.column_stride
            origin, block, earlier = x[t.order[0] * stride], 0, 0
            if first > 0:
                block, earlier = d.running[2 * columns[k]], d.running[2 * columns[k] + 1]
            for i in range(first, min(first + step, end)):
                out[k * n_rows + i - row] = d.root[i] * contrast(
                    &t, i, x[next_row(&t, i) * stride] - origin, &block, &earlier)
            d.running[2 * columns[k]], d.running[2 * columns[k] + 1] = block, earlier
        first += step
    for k in range(n_columns):
        fill(row + n_rows - end, 0, out + k * n_rows + end - row)


cdef double column_dot(
    const Design* d, Py_ssize_t j, const double* r, double* room, Watch* watch,
) except? -1 nogil:
    """A_j'r, for a residual r. `room` holds a column."""
    if d.kind == SPARSE:
        return sparse_column_dot(d, j, r)
    load(d, 0, d.n, &j, 1, room)
    spend(watch, 8.0 * VECTOR_COST * d.n)
    return dot(d.n, room, r)


cdef int correlate(
    Design* d, const double* R, Py_ssize_t width, double* out, Watch* watch,
) except -1 nogil:
    """out = A'R, for R of 1 or WIDTH columns, a block of rows at a time"""
    if d.kind == SPARSE:
        return sparse_correlate(d, R, width, out, watch)
    cdef double* V = reserve(&d.weighted, min(d.n, <Py_ssize_t>ROW_BLOCK) * width)
    cdef Py_ssize_t i, t, n_rows, row = 0
    fill(d.p * width, 0, out)
    while row < d.n:
        n_rows = min(d.n - row, <Py_ssize_t>ROW_BLOCK)
        for i in range(n_rows):
            for t in range(width):
                V[i * width + t] = R[t * d.n + row + i] * d.root[row + i]
        if d.direct:
            _add_direct(d, row, n_rows, V, width, out, watch)
        elif d.single:
            _add_by_tiles(d, <const float*>d.values, row, n_rows, V, width, out, watch)
        else:
            _add_by_tiles(d, <const double*>d.values, row, n_rows, V, width, out, watch)
        row += n_rows
    return 0


cdef int _add_direct(
    Design* d, Py_ssize_t row, Py_ssize_t n_rows, const double* V, Py_ssize_t k, double* out,
    Watch* watch,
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
            d.column_stride if by_column else d.row_stride, V, out + first, d.p)
        spend(watch, 2.0 * n_rows * count * (VECTOR_COST + k // 2))
        first += count
    for t in range(k):
        total = 0
        for i in range(n_rows):
            total += V[i * k + t]
        axpy(d.p, -total, d.mean, out + t * d.p)
    return 0


cdef int _add_by_tiles(
    Design* d, const real* X, Py_ssize_t row, Py_ssize_t n_rows, const double* V, Py_ssize_t k,
    double* out, Watch* watch,
) except -1 nogil:
    """out += (X - mean)'V, through centred float64 tiles laid out as X is"""
    cdef bint by_column = d.row_stride == 1
    cdef Py_ssize_t width = min(d.p, TILE_ENTRIES // n_rows // 8 * 8 if by_column else COLUMN_BLOCK)
    cdef Py_ssize_t height = n_rows if by_column else TILE_ENTRIES // width
    cdef double* tile = reserve(&d.tile, TILE_ENTRIES)
    cdef Py_ssize_t top, left, rows, columns
    for top in range((n_rows + height - 1) // height):
        rows = min(height, n_rows - top * height)
        for left in range((d.p + width - 1) // width):
            columns = min(width, d.p - left * width)
            _centre_tile(d, X, row + top * height, rows, left * width, columns, tile)
            add_narrow_product(by_column, columns, k, rows, tile, rows if by_column else columns,
                               V + top * height * k, out + left * width, d.p)
            spend(watch, 2.0 * rows * columns * (k + VECTOR_COST))
    return 0


cdef inline void _centre_tile(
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
