"""Products with A_W, the columns of the working set: packed if they fit, and else read from X."""

from libc.math cimport sqrt

from ..common.blas cimport axpy, dot, gemm, syrk
from ..common.buffer cimport copy, fill, grow, reserve
from ..common.narrow cimport WIDTH, add_narrow_product
from ..common.watch cimport VECTOR_COST, spend
from .design cimport ROW_BLOCK, load
from .sparse cimport (
    sparse_correlate_set, sparse_gram, sparse_pack, sparse_subtract_product, sparse_weigh,
)
from .state cimport DENSE, SPARSE, Column, Design, Solver, WorkingSet

cdef extern from "vector.h" nogil:
    void subtract_four(Py_ssize_t n, const double* a, const double** x, double* y)
    void multiply(Py_ssize_t n, const double* a, double* x)

cdef enum:
    PANEL_ENTRIES = 131072
    MIN_PANEL_ROWS = 256
    PANEL_COLUMNS = 256


cdef int _pack(Solver* s) except -1 nogil:
    """Hold as many columns of A_W in contiguous memory as the cap allows."""
    cdef WorkingSet* w = &s.work
    cdef Py_ssize_t n = s.design.n, size = min(w.size, w.max_packed), count
    if size * n > w.packed.capacity:
        reserve(&w.packed, n * min(2 * size, w.max_packed, s.design.p))
    while w.n_packed < size:
        count = min(size - w.n_packed, 1 + 128 * PANEL_ENTRIES // n)
        load(&s.design, 0, n, w.column + w.n_packed, count, w.packed.values + w.n_packed * n)
        w.n_packed += count
        spend(&s.watch, 4.0 * VECTOR_COST * n * count)
    return 0


cdef int prepare_columns(Solver* s) except -1 nogil:
    """Make `column_at` quick."""
    if s.design.kind == SPARSE:
        return sparse_pack(s)
    return 0 if s.design.in_place else _pack(s)


cdef Column column_at(Solver* s, Py_ssize_t k, bint slot) noexcept nogil:
    """Column k of A_W, valid until the next call with the same slot."""
    cdef WorkingSet* w = &s.work
    cdef Design* d = &s.design
    cdef Py_ssize_t j = w.column[k]
    if k < w.n_packed:
        return Column(w.packed.values + k * d.n, 0, 1)
    if d.in_place:
        return Column(<const double*>d.values + j * d.column_stride, d.mean[j], d.root[0])
    load(d, 0, d.n, &j, 1, w.loaded + slot * d.n)
    s.watch.work += 16.0 * VECTOR_COST * d.n
    return Column(w.loaded + slot * d.n, 0, 1)


cdef const double* _panel(
    Solver* s, Py_ssize_t row, Py_ssize_t* n_rows, Py_ssize_t* stride,
) except NULL nogil:
    """The next `n_rows` rows of A_W from `row` on, valid until the next call."""
    cdef WorkingSet* w = &s.work
    cdef Py_ssize_t n = s.design.n
    # A set of all columns is read only once, for its Gram matrix, which would not repay a copy.
    if w.size <= w.max_packed and (w.size < s.design.p or 2 * w.n_packed > w.size):
        _pack(s)
    if w.n_packed == w.size:
        n_rows[0], stride[0] = min(<Py_ssize_t>ROW_BLOCK, n - row), n
        return w.packed.values + row
    n_rows[0] = stride[0] = _load_panel(s, row, w.column, w.size)
    return w.panel.values


cdef Py_ssize_t _load_panel(
    Solver* s, Py_ssize_t row, const Py_ssize_t* columns, Py_ssize_t count,
) except -1 nogil:
    """Read these columns from `row` on into `panel`, and return how many rows that is."""
    cdef Py_ssize_t n_rows = max(PANEL_ENTRIES // count, MIN_PANEL_ROWS)
    n_rows = min(n_rows, ROW_BLOCK, s.design.n - row)
    load(&s.design, row, n_rows, columns, count, reserve(&s.work.panel, n_rows * count))
    spend(&s.watch, 4.0 * VECTOR_COST * n_rows * count)
    return n_rows


cdef int complete_gram(Solver* s) except -1 nogil:
    """Extend G = A_W'A_W to the columns admitted since the last call."""
    cdef WorkingSet* w = &s.work
    if w.n_gram == w.size:
        return 0
    grow(&w.gram, w.n_gram, w.size, min(w.max_gram, s.design.p))
    if s.design.kind == SPARSE:
        sparse_gram(s, w.n_gram)
        _mirror(w.gram.values, w.gram.stride, 1, w.n_gram, w.size)
    else:
        _dense_gram(s, w.n_gram)
        _mirror(w.gram.values, 1, w.gram.stride, w.n_gram, w.size)
    w.n_gram = w.size
    return 0


cdef int _dense_gram(Solver* s, Py_ssize_t old) except -1 nogil:
    """The upper triangle's columns from `old` on"""
    cdef WorkingSet* w = &s.work
    cdef Py_ssize_t new = w.size - old, ld = w.gram.stride, row = 0, n_rows, stride
    cdef double* G = w.gram.values + old * ld
    cdef const double* A
    cdef double keep
    while row < s.design.n:
        A = _panel(s, row, &n_rows, &stride)
        if w.n_packed == w.size:
            n_rows = min(n_rows, max(MIN_PANEL_ROWS, <Py_ssize_t>(4e9 / new / w.size)))
        keep = row > 0
        # G[old, new] += A_old'A_new; G[new, new] += A_new'A_new
        gemm(True, old, new, n_rows, A, stride, A + old * stride, stride, keep, G, ld)
        syrk(True, new, n_rows, 1, A + old * stride, stride, keep, G + old, ld)
        spend(&s.watch, <double>n_rows * new * (2 * old + new))
        row += n_rows
    return 0


cdef inline void _mirror(
    double* G, Py_ssize_t down, Py_ssize_t across, Py_ssize_t first, Py_ssize_t size,
) noexcept nogil:
    """G[j, i] = G[i, j] for i < j and j from `first` on, where i and j have these two strides"""
    cdef Py_ssize_t i, j, last
    while first < size:
        last = min(first + 16, size)
        for i in range(last):
            for j in range(max(first, i + 1), last):
                G[j * down + i * across] = G[i * down + j * across]
        first = last


cdef int gram_gradient(Solver* s, const double* coef, double* gradient) except -1 nogil:
    """gradient = A_W'b - G coef"""
    cdef WorkingSet* w = &s.work
    copy(w.size, w.correlation, gradient)
    return _subtract(s, w.size, w.size, w.gram.values, w.gram.stride, coef, gradient)


cdef int residual(Solver* s, const double* coef, double* out) except -1 nogil:
    """out = b - A_W coef"""
    copy(s.design.n, s.design.response, out)
    return subtract_product(s, coef, out)


cdef int subtract_product(Solver* s, const double* coef, double* out) except -1 nogil:
    """out -= A_W coef"""
    cdef WorkingSet* w = &s.work
    cdef Py_ssize_t k, row, n_rows, count = 0, n = s.design.n
    cdef Py_ssize_t columns[PANEL_COLUMNS]
    cdef double weights[PANEL_COLUMNS]
    cdef Column x
    if s.design.kind == SPARSE:
        return sparse_subtract_product(s, coef, out)
    _subtract(s, n, w.n_packed, w.packed.values, n, coef, out)
    for k in range(w.n_packed, w.size):
        if coef[k] != 0 and s.design.in_place:
            x = column_at(s, k, 0)
            step_and_dot(n, coef[k], x, x, out)
            spend(&s.watch, 2.0 * VECTOR_COST * n)
        elif coef[k] != 0:
            columns[count], weights[count], count = w.column[k], coef[k], count + 1
        if count == PANEL_COLUMNS or (count > 0 and k == w.size - 1):
            row = 0
            while row < n:
                n_rows = _load_panel(s, row, columns, count)
                _subtract(s, n_rows, count, w.panel.values, n_rows, weights, out + row)
                row += n_rows
            count = 0
    return 0


cdef int correlate_set(Solver* s, const double* r, double* out) except -1 nogil:
    """out = A_W'r"""
    cdef WorkingSet* w = &s.work
    cdef Py_ssize_t row, n_rows, count, k = w.n_packed, n = s.design.n
    cdef Column x
    if s.design.kind == SPARSE:
        return sparse_correlate_set(s, r, out)
    if k > 0:
        gemm(True, k, 1, n, w.packed.values, n, r, n, 0, out, k)
    while k < w.size:
        row, count = 0, 1 if s.design.in_place else min(w.size - k, <Py_ssize_t>PANEL_COLUMNS)
        if s.design.in_place:
            x = column_at(s, k, 0)
            out[k], row = step_and_dot(n, 0, x, x, <double*>r), n
        while row < n:
            n_rows = _load_panel(s, row, w.column + k, count)
            gemm(True, count, 1, n_rows, w.panel.values, n_rows, r + row, n,
                 row > 0, out + k, count)
            row += n_rows
        k += count
    return spend(&s.watch, 2.0 * VECTOR_COST * n * w.size)


cdef int residuals(Solver* s, const double** coefs, double* out) except -1 nogil:
    """The same for WIDTH solutions, in one pass over A_W"""
    cdef Py_ssize_t k, t, n_rows, stride, row = 0, n = s.design.n, size = s.work.size
    cdef double* V = reserve(&s.iterates, size * WIDTH)
    cdef const double* A
    if s.design.kind == SPARSE:
        for t in range(WIDTH):
            residual(s, coefs[t], out + t * n)
        return 0
    for t in range(WIDTH):
        copy(n, s.design.response, out + t * n)
        for k in range(size):
            V[k * WIDTH + t] = -coefs[t][k]
    while row < n and size > 0:
        A = _panel(s, row, &n_rows, &stride)
        add_narrow_product(False, n_rows, WIDTH, size, A, stride, V, out + row, n)
        spend(&s.watch, 2.0 * VECTOR_COST * n_rows * size)
        row += n_rows
    return 0


cdef int _subtract(
    Solver* s, Py_ssize_t n_rows, Py_ssize_t n_columns, const double* M, Py_ssize_t stride,
    const double* coef, double* out,
) except -1 nogil:
    """out -= M coef, reading only the columns that have a coefficient"""
    cdef const double* columns[4]
    cdef double weights[4]
    cdef Py_ssize_t k, held = 0, count = 0
    for k in range(n_columns):
        if coef[k] != 0:
            columns[held], weights[held] = M + k * stride, coef[k]
            held, count = (held + 1) % 4, count + 1
            if held == 0:
                subtract_four(n_rows, weights, columns, out)
    for k in range(held):
        axpy(n_rows, -weights[k], columns[k], out)
    return spend(&s.watch, 2.0 * VECTOR_COST * n_rows * count)


cdef int reweigh(Solver* s, const double* root) except -1 nogil:
    """Give the rows of A new weights, which voids the Gram matrix, its factor and the norms."""
    cdef WorkingSet* w = &s.work
    cdef Design* d = &s.design
    cdef double* inverse = s.newton.inverse_root
    cdef Py_ssize_t i, k, n = d.n
    if d.kind != DENSE or d.joins != NULL:
        w.n_packed = 0
    for i in range(n):
        inverse[i] *= root[i]
    for k in range(w.n_packed):
        multiply(n, inverse, w.packed.values + k * n)
    for i in range(n):
        inverse[i] = (root[i] > 0) / (root[i] + (root[i] == 0))
    copy(n, root, d.root)
    d.weight = dot(n, root, root)
    w.n_gram = w.n_weighed = s.cholesky.size = 0
    return spend(&s.watch, 2.0 * VECTOR_COST * n * w.n_packed)


cdef int weigh_set(Solver* s) except -1 nogil:
    """Find the means and norms of the columns that have none under the present weights."""
    cdef WorkingSet* w = &s.work
    cdef Design* d = &s.design
    cdef Py_ssize_t k, first = w.n_weighed
    if d.kind == SPARSE:
        sparse_weigh(s)
    else:
        _pack(s)
        for k in range(first, w.n_packed):
            _weigh_packed(s, k)
        k = max(first, w.n_packed)
        while k < w.size:
            _weigh_unpacked(s, k, min(w.size - k, <Py_ssize_t>PANEL_COLUMNS))
            k += PANEL_COLUMNS
    for k in range(first, w.size):
        if w.norm[k] == 0 or d.norm[w.column[k]] == 0:
            w.norm[k] = w.coef[k] = 0
    w.n_weighed = w.size
    return 0


cdef int _weigh_packed(Solver* s, Py_ssize_t k) except -1 nogil:
    cdef Design* d = &s.design
    cdef double* x = s.work.packed.values + k * d.n
    cdef double offset = dot(d.n, x, d.root) / d.weight if d.centred else 0
    axpy(d.n, -offset, d.root, x)
    d.mean[s.work.column[k]] += offset
    s.work.norm[k] = sqrt(dot(d.n, x, x))
    return spend(&s.watch, 4.0 * VECTOR_COST * d.n)


cdef int _weigh_unpacked(Solver* s, Py_ssize_t first, Py_ssize_t count) except -1 nogil:
    cdef WorkingSet* w = &s.work
    cdef Design* d = &s.design
    cdef double offsets[PANEL_COLUMNS]
    cdef double* squares = w.norm + first
    cdef const double* x
    cdef Py_ssize_t k, n_rows, row = 0
    fill(count, 0, offsets)
    fill(count, 0, squares)
    while row < d.n:
        n_rows = _load_panel(s, row, w.column + first, count)
        for k in range(count):
            x = w.panel.values + k * n_rows
            offsets[k] += dot(n_rows, x, d.root + row) / d.weight if d.centred else 0
            squares[k] += dot(n_rows, x, x)
        row += n_rows
    for k in range(count):
        d.mean[w.column[first + k]] += offsets[k]
        squares[k] = sqrt(max(squares[k] - d.weight * offsets[k] ** 2, 1e-14 * squares[k]))
    return 0
