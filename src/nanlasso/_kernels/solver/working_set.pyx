"""The working set W: its members, their packed columns and their Gram matrix."""

from ..common.blas cimport axpy, gemm, syrk
from ..common.buffer cimport copy, grow, reserve
from ..common.narrow cimport WIDTH, add_narrow_product
from ..common.watch cimport VECTOR_COST, spend
from .design cimport ROW_BLOCK, load
from .state cimport Column, Design, Solver, WorkingSet

cdef extern from "vector.h" nogil:
    void subtract_four(Py_ssize_t n, const double* a, const double** x, double* y)

cdef enum:
    PANEL_ENTRIES = 131072
    MIN_PANEL_ROWS = 256


cdef void admit(Solver* s, Py_ssize_t column) noexcept nogil:
    """Add a column with coefficient 0, and the gradient that it had at the last check."""
    cdef WorkingSet* w = &s.work
    cdef Py_ssize_t k = w.size
    w.column[k] = column
    w.position[column] = k
    w.coef[k] = 0
    w.gradient[k] = s.gradient[column]
    w.other_gradient[k] = s.other_gradient[column]
    w.correlation[k] = s.design.correlation[column]
    w.norm[k] = s.design.norm[column]
    w.factor[k] = s.factor[column]
    w.size += 1


cdef void retain(Solver* s, const Py_ssize_t* kept, Py_ssize_t count) noexcept nogil:
    """Evict all but the ascending positions `kept`, among which are the Cholesky members."""
    cdef WorkingSet* w = &s.work
    cdef Py_ssize_t k, old, n = s.design.n, n_packed = 0
    for k in range(s.cholesky.size):
        s.cholesky.member[k] = w.column[s.cholesky.member[k]]
    for k in range(w.size):
        w.position[w.column[k]] = -1
    for k in range(count):
        old = kept[k]
        w.column[k] = w.column[old]
        w.position[w.column[k]] = k
        w.coef[k] = w.coef[old]
        w.gradient[k] = w.gradient[old]
        w.other_gradient[k] = w.other_gradient[old]
        w.correlation[k] = w.correlation[old]
        w.norm[k] = w.norm[old]
        w.factor[k] = w.factor[old]
        if old < w.n_packed:
            copy(n, w.packed.values + old * n, w.packed.values + k * n)
            n_packed += 1
    for k in range(s.cholesky.size):
        s.cholesky.member[k] = w.position[s.cholesky.member[k]]
    _retain_gram(w, kept, count)
    w.size, w.n_packed = count, n_packed


cdef void _retain_gram(WorkingSet* w, const Py_ssize_t* kept, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, j, stride = w.gram.stride
    while count > 0 and kept[count - 1] >= w.n_gram:
        count -= 1
    if count < w.n_gram:
        for j in range(count):
            for i in range(count):
                w.gram.values[j * stride + i] = w.gram.values[kept[j] * stride + kept[i]]
    w.n_gram = count


cdef Py_ssize_t support_size(const Solver* s) noexcept nogil:
    cdef Py_ssize_t k, count = 0
    for k in range(s.work.size):
        count += s.work.coef[k] != 0
    return count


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
    n_rows[0] = min(max(PANEL_ENTRIES // w.size, MIN_PANEL_ROWS), ROW_BLOCK, n - row)
    stride[0] = n_rows[0]
    load(&s.design, row, n_rows[0], w.column, w.size, reserve(&w.panel, n_rows[0] * w.size))
    return w.panel.values


cdef int complete_gram(Solver* s) except -1 nogil:
    """Extend G = A_W'A_W to the columns admitted since the last call."""
    cdef WorkingSet* w = &s.work
    cdef Py_ssize_t old = w.n_gram, new = w.size - w.n_gram, row = 0, n_rows, stride, ld
    cdef const double* A
    cdef double* G
    cdef double keep
    if new == 0:
        return 0
    grow(&w.gram, old, w.size, min(w.max_gram, s.design.p))
    G, ld = w.gram.values + old * w.gram.stride, w.gram.stride
    while row < s.design.n:
        A = _panel(s, row, &n_rows, &stride)
        n_rows = min(n_rows, max(MIN_PANEL_ROWS, <Py_ssize_t>(4e9 / new / w.size)))
        keep = row > 0
        # G[old, new] += A_old'A_new; G[new, new] += A_new'A_new
        gemm(True, old, new, n_rows, A, stride, A + old * stride, stride, keep, G, ld)
        syrk(True, new, n_rows, 1, A + old * stride, stride, keep, G + old, ld)
        spend(&s.watch, <double>n_rows * new * (2 * old + new))
        row += n_rows
    _mirror(w.gram.values, ld, old, w.size)
    w.n_gram = w.size
    return 0


cdef void _mirror(double* G, Py_ssize_t ld, Py_ssize_t first, Py_ssize_t size) noexcept nogil:
    """Copy the upper triangle's columns from `first` on to the rows of the lower one."""
    cdef Py_ssize_t i, j, last
    while first < size:
        last = min(first + 16, size)
        for i in range(last):
            for j in range(max(first, i + 1), last):
                G[i * ld + j] = G[j * ld + i]
        first = last


cdef int gram_gradient(Solver* s, const double* coef, double* gradient) except -1 nogil:
    """gradient = A_W'b - G coef"""
    cdef WorkingSet* w = &s.work
    copy(w.size, w.correlation, gradient)
    return _subtract(s, w.size, w.size, w.gram.values, w.gram.stride, coef, gradient)


cdef int residual(Solver* s, const double* coef, double* out) except -1 nogil:
    """out = b - A_W coef"""
    cdef Py_ssize_t k, n = s.design.n
    cdef Column x
    copy(n, s.design.response, out)
    _subtract(s, n, s.work.n_packed, s.work.packed.values, n, coef, out)
    for k in range(s.work.n_packed, s.work.size):
        if coef[k] != 0:
            x = column_at(s, k, 0)
            step_and_dot(n, coef[k], x, x, out)
            spend(&s.watch, 2.0 * VECTOR_COST * n)
    return 0


cdef int residuals(Solver* s, const double** coefs, double* out) except -1 nogil:
    """The same for WIDTH solutions, in one pass over A_W"""
    cdef Py_ssize_t k, t, n_rows, stride, row = 0, n = s.design.n, size = s.work.size
    cdef double* V = reserve(&s.iterates, size * WIDTH)
    cdef const double* A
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
