"""X in compressed sparse columns, centred implicitly as in glmnet (Friedman et al., 2010).

A packed column is A_k = S_k - shift_k root, where S_k is sparse and shift_k is the column's mean.
Where that would cancel many digits the column is nearly full, so S_k is centred and shift_k is 0.
"""

from libc.math cimport fabs, sqrt
from libc.string cimport memset

from ..common.blas cimport axpy, dot
from ..common.buffer cimport reserve, resized
from ..common.narrow cimport WIDTH
from ..common.watch cimport SPARSE_COST, VECTOR_COST, Watch, parts_for, share, spend
from .state cimport MAX_OFFSET, SQUARED, Design, Solver, WorkingSet, narrow

cdef extern from "vector.h" nogil:
    void sparse_four_dots(Py_ssize_t, const double*, const int*, const double*, double*)


cdef inline Py_ssize_t _stored(const Design* d, Py_ssize_t j) noexcept nogil:
    return d.start[j + 1] - d.start[j]


cdef inline bint _is_offset(const Design* d, Py_ssize_t j) noexcept nogil:
    return 2 * _stored(d, j) > d.rank and fabs(d.mean[j]) > MAX_OFFSET * d.norm[j]


cdef inline bint _packs_centred(const Solver* s, Py_ssize_t j) noexcept nogil:
    """A Newton model's weight may gather on a few rows, in which a full column hardly varies."""
    if s.family.kind != SQUARED:
        return 2 * _stored(&s.design, j) > s.design.rank
    return _is_offset(&s.design, j)


cdef int sparse_moments(Design* d, double* offset, Watch* watch) except -1 nogil:
    """With U = diag(root) (X - mean): offset = U'root, norm = diag(U'U), correlation = U'b

    `mean` is set to one of the column's values if no row with weight is absent, and else to 0.
    """
    cdef const double* X = <const double*>d.values
    cdef double u, total, square, cross, origin
    cdef Py_ssize_t e, j
    for j in range(d.p):
        origin = _origin(d, j) if d.centred and _stored(d, j) >= d.rank else 0
        total = square = cross = 0
        for e in range(d.start[j], d.start[j + 1]):
            u = (X[e] - origin) * d.root[d.rows[e]]
            total += u * d.root[d.rows[e]]
            square += u * u
            cross += u * d.response[d.rows[e]]
        d.mean[j], offset[j], d.norm[j], d.correlation[j] = origin, total, square, cross
        spend(watch, 2.0 * SPARSE_COST * (_stored(d, j) + 1))
    return 0


cdef double _origin(const Design* d, Py_ssize_t j) noexcept nogil:
    """The value in the heaviest row, if every row with weight has one"""
    cdef Py_ssize_t e, heaviest = d.start[j], count = 0
    for e in range(d.start[j], d.start[j + 1]):
        count += d.root[d.rows[e]] > 0
        if d.root[d.rows[e]] > d.root[d.rows[heaviest]]:
            heaviest = e
    return (<const double*>d.values)[heaviest] if count == d.rank else 0


cdef struct Correlation:
    const Design* design
    const double* R
    double* out
    Py_ssize_t width, parts


cdef int sparse_correlate(
    Design* d, const double* R, Py_ssize_t width, double* out, Watch* watch,
) except -1 nogil:
    """out = A'R, for R of 1 or WIDTH columns"""
    cdef double* V = reserve(&d.weighted, (d.n + 1) * width)
    cdef double work = <double>SPARSE_COST * d.start[d.p]
    cdef Correlation job = Correlation(d, R, out, width, max(min(d.p // 64, 32), 1))
    cdef Py_ssize_t i, t
    for t in range(width):
        V[d.n * width + t] = dot(d.n, d.root, R + t * d.n)
        for i in range(d.n):
            V[i * width + t] = R[t * d.n + i] * d.root[i]
    return share(watch, _correlate_part, &job, job.parts, work)


cdef int _correlate_part(void* given, Py_ssize_t part, void* watch) except -1 nogil:
    """V holds root R by rows, and then its totals."""
    cdef Correlation* job = <Correlation*>given
    cdef Design d = job.design[0]
    cdef double* out = job.out + narrow(&d, part, job.parts)
    cdef const double* X = <const double*>d.values
    cdef const double* V = d.weighted.values
    cdef double sums[WIDTH]
    cdef Py_ssize_t j, t, stride = job.design.p
    for j in range(d.p):
        if _is_offset(&d, j):
            for t in range(job.width):
                out[t * stride + j] = sparse_column_dot(&d, j, job.R + t * d.n)
        elif job.width == 1:
            out[j] = sparse_dot(_stored(&d, j), X + d.start[j], d.rows + d.start[j], V)
            out[j] -= d.mean[j] * V[d.n]
        else:
            sparse_four_dots(_stored(&d, j), X + d.start[j], d.rows + d.start[j], V, sums)
            for t in range(WIDTH):
                out[t * stride + j] = sums[t] - d.mean[j] * V[d.n * WIDTH + t]
    return spend(<Watch*>watch, SPARSE_COST * (d.start[d.p] - d.start[0] + 4.0 * d.p))


cdef double sparse_column_dot(const Design* d, Py_ssize_t j, const double* r) noexcept nogil:
    """A_j'r, for a residual r, which is orthogonal to root if X is centred"""
    cdef const double* X = <const double*>d.values
    cdef Py_ssize_t i, e = d.start[j]
    cdef double total = 0
    if _is_offset(d, j):
        for i in range(d.n):
            total += (_value_in(d, j, i, &e) - d.mean[j]) * d.root[i] * r[i]
        return total
    for e in range(d.start[j], d.start[j + 1]):
        total += X[e] * d.root[d.rows[e]] * r[d.rows[e]]
    return total


cdef inline double _value_in(
    const Design* d, Py_ssize_t j, Py_ssize_t i, Py_ssize_t* e,
) noexcept nogil:
    """X[i, j], for each row in turn. `e` follows the column's entries."""
    if e[0] == d.start[j + 1] or d.rows[e[0]] != i:
        return 0
    e[0] += 1
    return (<const double*>d.values)[e[0] - 1]


cdef int sparse_pack(Solver* s) except -1 nogil:
    """Pack the columns of the working set that are not packed yet."""
    cdef WorkingSet* w = &s.work
    cdef Design* d = &s.design
    cdef Py_ssize_t k, needed = w.start[w.n_packed]
    for k in range(w.n_packed, w.size):
        needed += d.n if _packs_centred(s, w.column[k]) else _stored(d, w.column[k])
    if needed >= w.packed.capacity:
        w.rows = <int*>resized(w.rows, (needed + needed // 2 + 1) * sizeof(int))
        reserve(&w.packed, needed + needed // 2 + 1)
    spend(&s.watch, 2.0 * SPARSE_COST * (needed - w.start[w.n_packed]))
    for k in range(w.n_packed, w.size):
        _pack_column(d, w, k, _packs_centred(s, w.column[k]))
    w.n_packed = w.size
    return 0


cdef void _pack_column(const Design* d, WorkingSet* w, Py_ssize_t k, bint centred) noexcept nogil:
    cdef Py_ssize_t i, j = w.column[k], e = d.start[j], end = w.start[k]
    if centred:
        for i in range(d.n):
            w.rows[end + i] = <int>i
            w.packed.values[end + i] = (_value_in(d, j, i, &e) - d.mean[j]) * d.root[i]
        w.shift[k], w.start[k + 1] = 0, end + d.n
        return
    for e in range(d.start[j], d.start[j + 1]):
        w.rows[end] = d.rows[e]
        w.packed.values[end] = (<const double*>d.values)[e] * d.root[d.rows[e]]
        end += d.root[d.rows[e]] > 0
    w.shift[k], w.start[k + 1] = d.mean[j], end


cdef int sparse_weigh(Solver* s) except -1 nogil:
    """Find the means and norms of the columns that have none under the present weights."""
    cdef WorkingSet* w = &s.work
    cdef Design* d = &s.design
    cdef double mean, square
    cdef Py_ssize_t e, k
    sparse_pack(s)
    for k in range(w.n_weighed, w.size):
        mean, square = stored_dot(w, k, d.root) / d.weight if d.centred else 0, 0
        for e in range(w.start[k], w.start[k + 1]):
            square += w.packed.values[e] * w.packed.values[e]
        d.mean[w.column[k]] += mean - w.shift[k]
        w.shift[k], w.norm[k] = mean, sqrt(max(square - d.weight * mean * mean, 1e-14 * square))
    return 0


cdef struct SetCorrelation:
    const WorkingSet* work
    const double* r
    double* out
    Py_ssize_t parts


cdef int sparse_correlate_set(Solver* s, const double* r, double* out) except -1 nogil:
    """out = A_W'r"""
    cdef WorkingSet* w = &s.work
    sparse_pack(s)
    cdef double work = <double>SPARSE_COST * w.start[w.size]
    cdef SetCorrelation job = SetCorrelation(w, r, out, parts_for(work, w.size // 16))
    share(&s.watch, _correlate_set_part, &job, job.parts, work)
    axpy(w.size, -dot(s.design.n, s.design.root, r), w.shift, out)
    return 0


cdef int _correlate_set_part(void* given, Py_ssize_t part, void* watch) except -1 nogil:
    """The parts take turns, since the fullest columns tend to lie together."""
    cdef SetCorrelation* job = <SetCorrelation*>given
    cdef const WorkingSet* w = job.work
    cdef Py_ssize_t k, first = 16 * part
    while first < w.size:
        for k in range(first, min(first + 16, w.size)):
            job.out[k] = stored_dot(w, k, job.r)
        first += 16 * job.parts
    return spend(<Watch*>watch, SPARSE_COST * (w.start[w.size] + 4.0 * w.size) / job.parts)


cdef int sparse_subtract_product(Solver* s, const double* coef, double* out) except -1 nogil:
    """out -= A_W coef"""
    cdef WorkingSet* w = &s.work
    cdef double shift = 0, entries = 0
    cdef Py_ssize_t k
    sparse_pack(s)
    for k in range(w.size):
        if coef[k] != 0:
            subtract_stored(w, k, coef[k], out)
            shift += coef[k] * w.shift[k]
            entries += w.start[k + 1] - w.start[k] + 4
    axpy(s.design.n, shift, s.design.root, out)
    return spend(&s.watch, SPARSE_COST * entries + 2.0 * VECTOR_COST * s.design.n)


cdef int sparse_gram(Solver* s, Py_ssize_t old) except -1 nogil:
    """The lower triangle's rows of S'S - weight shift shift', from `old` on (Gustavson, 1978)"""
    cdef WorkingSet* w = &s.work
    cdef Py_ssize_t e, f, i, j, k, n = s.design.n
    cdef double* column
    cdef double value, work
    sparse_pack(s)
    cdef Py_ssize_t count = w.start[w.size] - w.start[old]
    # The new columns by rows. Each takes its own entries off the front, so no pair is met twice.
    cdef double* values = reserve(&w.panel, 2 * count + 2 * n + 1)
    cdef Py_ssize_t* positions = <Py_ssize_t*>(values + count)
    cdef Py_ssize_t* first = positions + count
    cdef Py_ssize_t* end = first + n + 1
    _by_rows(w, old, n, first, end, positions, values)
    for k in range(w.size):
        column, work = w.gram.values + k * w.gram.stride, w.size - max(k, old)
        for j in range(max(k, old), w.size):
            column[j] = -s.design.weight * w.shift[k] * w.shift[j]
        for e in range(w.start[k], w.start[k + 1]):
            i, value = w.rows[e], w.packed.values[e]
            for f in range(first[i], end[i]):
                column[positions[f]] += value * values[f]
            work += end[i] - first[i] + 4
            first[i] += k >= old
        column[k] = w.norm[k] * w.norm[k]
        spend(&s.watch, SPARSE_COST * work)
    return 0


cdef void _by_rows(
    const WorkingSet* w, Py_ssize_t old, Py_ssize_t n, Py_ssize_t* first, Py_ssize_t* end,
    Py_ssize_t* positions, double* values,
) noexcept nogil:
    cdef Py_ssize_t e, i, k
    memset(first, 0, (n + 1) * sizeof(Py_ssize_t))
    for e in range(w.start[old], w.start[w.size]):
        first[w.rows[e] + 1] += 1
    for i in range(n):
        first[i + 1] += first[i]
        end[i] = first[i]
    for k in range(old, w.size):
        for e in range(w.start[k], w.start[k + 1]):
            i = w.rows[e]
            positions[end[i]], values[end[i]] = k, w.packed.values[e]
            end[i] += 1
