"""Passes over the working set of a dense X: packed as far as it fits, and else read in panels.

A pass is a function of one panel. `_visit` gives it every panel, in parts that threads may share.
"""

from libc.math cimport sqrt
from libc.stdlib cimport free

from ..common.blas cimport axpy, dot, gemm, syrk
from ..common.buffer cimport doubles, fill, reserve
from ..common.narrow cimport add_dots_backwards, add_narrow_product, eight_dots
from ..common.watch cimport VECTOR_COST, Watch, boundary, parts_for, share, spend
from .blocked cimport subtract_columns
from .design cimport ROW_BLOCK, load
from .state cimport Design, Solver, WorkingSet

cdef extern from "vector.h" nogil:
    double sum_of(Py_ssize_t n, const double* x)

cdef enum:
    PANEL_ENTRIES = 131072
    MIN_PANEL_ROWS = 256
    LOAD_COST = 4 * VECTOR_COST  # of an entry
    PARTIAL_ENTRIES = 2500000  # the room for other parts' sums of a Gram matrix

cdef struct Panel:
    # A[row : row + n_rows, the set's columns from first to first + count]
    const double* values
    Py_ssize_t stride, row, n_rows, first, count, part

ctypedef int (*Visitor)(void* job, const Panel* panel, Watch* watch) except -1 nogil

cdef struct Pass:
    Solver* s
    Visitor visitor
    Py_ssize_t first, count, parts
    Py_ssize_t most_rows  # in a panel of packed columns
    bint by_rows  # the parts are groups of rows, or else of columns
    const double* given
    double* out
    Py_ssize_t width


cdef int _visit(Pass* job, Py_ssize_t first, Py_ssize_t end, double work) except -1 nogil:
    """These columns must all be packed, or else are all read. `work` is that for each entry."""
    job.first, job.count = first, end - first
    work *= job.s.design.n * job.count
    return share(&job.s.watch, _visit_part, job, job.parts, work) if end > first else 0


cdef int _visit_part(void* given, Py_ssize_t part, void* watch) except -1 nogil:
    cdef Pass* job = <Pass*>given
    cdef WorkingSet* w = &job.s.work
    cdef Py_ssize_t n = job.s.design.n, end = n, height = job.most_rows
    cdef Panel p = Panel(NULL, n, 0, 0, job.first, job.count, part)
    cdef double* room = NULL
    if job.by_rows:
        p.row, end = boundary(n, part, job.parts), boundary(n, part + 1, job.parts)
    else:
        p.first += boundary(job.count, part, job.parts)
        p.count = job.first + boundary(job.count, part + 1, job.parts) - p.first
    if p.count > 0 and job.first + job.count > w.n_packed:
        height = min(max(PANEL_ENTRIES // p.count, MIN_PANEL_ROWS), ROW_BLOCK, n)
        room = doubles(NULL, height * p.count)
    try:
        while p.row < end and p.count > 0:
            p.n_rows = min(height, end - p.row)
            if room == NULL:
                p.values = w.packed.values + p.first * n + p.row
            else:
                load(&job.s.design, p.row, p.n_rows, w.column + p.first, p.count, room)
                spend(<Watch*>watch, <double>LOAD_COST * p.n_rows * p.count)
                p.values, p.stride = room, p.n_rows
            job.visitor(job, &p, <Watch*>watch)
            p.row += p.n_rows
    finally:
        free(room)
    return 0


cdef Pass _plan(Solver* s, Visitor visitor, bint by_rows, double work) noexcept nogil:
    """Cox's contrasts can be read only from the first row on."""
    cdef Py_ssize_t most = s.design.n // MIN_PANEL_ROWS if by_rows else s.work.size // 16
    if by_rows and s.design.joins != NULL and s.work.n_packed < s.work.size:
        most = 1
    return Pass(s, visitor, 0, 0, parts_for(work, most), s.design.n, by_rows, NULL, NULL, 1)


cdef int pack(Solver* s) except -1 nogil:
    """Hold as many columns of A_W in contiguous memory as the cap allows."""
    cdef WorkingSet* w = &s.work
    cdef Py_ssize_t n = s.design.n, size = min(w.size, w.max_packed)
    cdef double work = <double>LOAD_COST * n * (size - w.n_packed)
    cdef Pass job = _plan(s, NULL, False, work)
    if size * n > w.packed.capacity:
        reserve(&w.packed, n * min(2 * size, w.max_packed, s.design.p))
    job.first, job.count = w.n_packed, size - w.n_packed
    share(&s.watch, _pack_part, &job, job.parts, work)
    w.n_packed = size
    return 0


cdef int _pack_part(void* given, Py_ssize_t part, void* watch) except -1 nogil:
    cdef Pass* job = <Pass*>given
    cdef WorkingSet* w = &job.s.work
    cdef Py_ssize_t n = job.s.design.n, k = job.first + job.count * part // job.parts, count
    cdef Py_ssize_t end = job.first + job.count * (part + 1) // job.parts
    while k < end:
        count = min(end - k, 1 + 128 * PANEL_ENTRIES // n)
        load(&job.s.design, 0, n, w.column + k, count, w.packed.values + k * n)
        spend(<Watch*>watch, <double>LOAD_COST * n * count)
        k += count
    return 0


cdef int _pack_if_reused(Solver* s) except -1 nogil:
    """A set of all columns is read only once, for its Gram matrix, which would not repay a copy."""
    cdef WorkingSet* w = &s.work
    if w.size <= w.max_packed and (w.size < s.design.p or 2 * w.n_packed > w.size):
        pack(s)
    return 0


cdef int extend_gram(Solver* s, Py_ssize_t old) except -1 nogil:
    """The upper triangle's columns from `old` on. Parts after the first keep sums of their own."""
    cdef WorkingSet* w = &s.work
    cdef Py_ssize_t k, part, new = w.size - old, size = new * w.size
    _pack_if_reused(s)
    cdef double work = <double>new * (2 * old + new) / w.size
    cdef Pass job = _plan(s, _add_products, True, work * w.size * s.design.n / 2)
    while job.parts > 2 and (job.parts - 1) * size > PARTIAL_ENTRIES:
        job.parts //= 2
    job.width, job.out = old, reserve(&w.panel, (job.parts - 1) * size)
    job.most_rows = min(max(MIN_PANEL_ROWS, <Py_ssize_t>(4e9 / size)), <Py_ssize_t>ROW_BLOCK)
    _visit(&job, 0, w.size, work)
    for part in range(job.parts - 1):
        for k in range(new):
            axpy(old + k + 1, 1, job.out + part * size + k * w.size,
                 w.gram.values + (old + k) * w.gram.stride)
    return 0


cdef int _add_products(void* given, const Panel* p, Watch* watch) except -1 nogil:
    """G[old, new] += A_old'A_new; G[new, new] += A_new'A_new"""
    cdef Pass* job = <Pass*>given
    cdef Py_ssize_t old = job.width, new = p.count - old
    cdef Py_ssize_t ld = p.count if p.part else job.s.work.gram.stride
    cdef double* G = job.s.work.gram.values + old * ld
    if p.part:
        G = job.out + (p.part - 1) * new * ld
    cdef const double* A = p.values + old * p.stride
    cdef double keep = p.row > boundary(job.s.design.n, p.part, job.parts)
    gemm(True, old, new, p.n_rows, p.values, p.stride, A, p.stride, keep, G, ld)
    syrk(True, new, p.n_rows, 1, A, p.stride, keep, G + old, ld)
    return spend(watch, <double>p.n_rows * new * (2 * old + new))


cdef int subtract_products(
    Solver* s, const double* coefs, Py_ssize_t width, double* out,
) except -1 nogil:
    """out -= A_W coefs; or for a `width` of WIDTH, out += A_W coefs, which are then in rows"""
    cdef WorkingSet* w = &s.work
    cdef Py_ssize_t end = w.size
    if width > 1:
        _pack_if_reused(s)
    cdef Pass job = _plan(s, _subtract_panel, True, 2.0 * VECTOR_COST * s.design.n * w.size)
    job.given, job.width, job.out = coefs, width, out
    job.most_rows = ROW_BLOCK if width > 1 else 4 * ROW_BLOCK
    if width == 1 and _reads_in_place(s):
        return _subtract_in_place(s, coefs, out)
    _visit(&job, 0, w.n_packed, 2 * VECTOR_COST)
    while width == 1 and end > w.n_packed and coefs[end - 1] == 0:
        end -= 1
    return _visit(&job, w.n_packed, end, LOAD_COST)


cdef int _subtract_panel(void* given, const Panel* p, Watch* watch) except -1 nogil:
    cdef Pass* job = <Pass*>given
    cdef const double* coefs = job.given + p.first * job.width
    if job.width == 1:
        return subtract_columns(
            p.n_rows, p.count, p.values, p.stride, coefs, job.out + p.row, watch)
    add_narrow_product(False, p.n_rows, job.width, p.count, p.values, p.stride, coefs,
                       job.out + p.row, job.s.design.n)
    return spend(watch, 2.0 * VECTOR_COST * p.n_rows * p.count)


cdef inline bint _reads_in_place(const Solver* s) noexcept nogil:
    return s.design.in_place and s.design.direct and s.work.n_packed < s.work.size


cdef int _subtract_in_place(Solver* s, const double* coef, double* out) except -1 nogil:
    cdef Design* d = &s.design
    cdef double* whole = reserve(&s.work.panel, d.p)
    cdef Py_ssize_t k
    fill(d.p, 0, whole)
    for k in range(s.work.size):
        whole[s.work.column[k]] = coef[k] * d.root[0]
    axpy(d.n, dot(d.p, d.mean, whole) / d.root[0], d.root, out)
    return subtract_columns(
        d.n, d.p, <const double*>d.values, d.column_stride, whole, out, &s.watch)


cdef int correlate_columns(Solver* s, const double* r, double* out) except -1 nogil:
    """out = A_W'r"""
    cdef WorkingSet* w = &s.work
    cdef Pass job = _plan(s, _correlate_panel, False, 2.0 * VECTOR_COST * s.design.n * w.size)
    job.given, job.out = r, out
    if _reads_in_place(s):
        return share(
            &s.watch, _correlate_in_place, &job, job.parts, 2.0 * VECTOR_COST * s.design.n * w.size)
    _visit(&job, 0, w.n_packed, 2 * VECTOR_COST)
    return _visit(&job, w.n_packed, w.size, LOAD_COST)


cdef int _correlate_in_place(void* given, Py_ssize_t part, void* watch) except -1 nogil:
    cdef Pass* job = <Pass*>given
    cdef const Design* d = &job.s.design
    cdef const WorkingSet* w = &job.s.work
    cdef const double* columns[8]
    cdef double sums[8]
    cdef double total = sum_of(d.n, job.given)
    cdef Py_ssize_t i, k, end = boundary(w.size, part + 1, job.parts)
    for k in range(boundary(w.size, part, job.parts), end, 8):
        for i in range(8):
            columns[i] = <const double*>d.values + w.column[min(k + i, end - 1)] * d.column_stride
        eight_dots(d.n, columns, job.given, sums)
        for i in range(min(end - k, 8)):
            sums[i] -= d.mean[w.column[k + i]] * total
            job.out[k + i] = d.root[0] * sums[i] if w.norm[k + i] > 0 else 0
        spend(<Watch*>watch, 2.0 * VECTOR_COST * d.n * min(end - k, 8))
    return 0


cdef int _correlate_panel(void* given, const Panel* p, Watch* watch) except -1 nogil:
    cdef Pass* job = <Pass*>given
    if p.row == 0:
        fill(p.count, 0, job.out + p.first)
    add_dots_backwards(p.count, p.n_rows, p.values, p.stride, job.given + p.row, job.out + p.first)
    return spend(watch, 2.0 * VECTOR_COST * p.n_rows * p.count)


cdef int weigh(Solver* s) except -1 nogil:
    """Find the means and norms of the columns that have none under the present weights."""
    cdef WorkingSet* w = &s.work
    cdef double work = 4.0 * VECTOR_COST * s.design.n * (w.size - w.n_weighed)
    cdef Pass job = _plan(s, _centre_packed, False, work)
    pack(s)
    _visit(&job, w.n_weighed, w.n_packed, 4 * VECTOR_COST)
    cdef Py_ssize_t k, first = max(w.n_weighed, w.n_packed)
    cdef double* offsets = reserve(&w.panel, w.size)
    fill(w.size - first, 0, offsets + first)
    fill(w.size - first, 0, w.norm + first)
    job.visitor, job.out = _add_moments, offsets
    _visit(&job, first, w.size, LOAD_COST)
    for k in range(first, w.size):
        s.design.mean[w.column[k]] += offsets[k]
        w.norm[k] = sqrt(max(w.norm[k] - s.design.weight * offsets[k] ** 2, 1e-14 * w.norm[k]))
    return 0


cdef int _centre_packed(void* given, const Panel* p, Watch* watch) except -1 nogil:
    cdef Solver* s = (<Pass*>given).s
    cdef Design* d = &s.design
    cdef Py_ssize_t k
    cdef double offset
    cdef double* x
    for k in range(p.first, p.first + p.count):
        x = s.work.packed.values + k * d.n
        offset = dot(d.n, x, d.root) / d.weight if d.centred else 0
        axpy(d.n, -offset, d.root, x)
        d.mean[s.work.column[k]] += offset
        s.work.norm[k] = sqrt(dot(d.n, x, x))
    return spend(watch, 4.0 * VECTOR_COST * d.n * p.count)


cdef int _add_moments(void* given, const Panel* p, Watch* watch) except -1 nogil:
    cdef Pass* job = <Pass*>given
    cdef Design* d = &job.s.design
    cdef Py_ssize_t k
    cdef const double* x
    for k in range(p.count):
        x = p.values + k * p.stride
        job.out[p.first + k] += dot(p.n_rows, x, d.root + p.row) / d.weight if d.centred else 0
        job.s.work.norm[p.first + k] += dot(p.n_rows, x, x)
    return spend(watch, 4.0 * VECTOR_COST * p.n_rows * p.count)
