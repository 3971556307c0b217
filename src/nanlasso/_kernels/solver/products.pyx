"""Products with A_W, the columns of the working set, however X is stored."""

from ..common.blas cimport dot
from ..common.buffer cimport copy, fill, grow, reserve
from ..common.narrow cimport WIDTH
from ..common.watch cimport VECTOR_COST, spend
from . cimport dense_set as dense
from .blocked cimport subtract_columns
from .costs cimport whole_x_is_quicker
from .design cimport correlate, load, subtract_whole
from .sparse cimport (
    sparse_correlate_set, sparse_gram, sparse_pack, sparse_subtract_product, sparse_weigh,
)
from .state cimport DENSE, SPARSE, Column, Design, Solver, WorkingSet

cdef extern from "vector.h" nogil:
    void multiply(Py_ssize_t n, const double* a, double* x)


cdef int prepare_columns(Solver* s) except -1 nogil:
    """Make `column_at` quick."""
    if s.design.kind == SPARSE:
        return sparse_pack(s)
    return 0 if s.design.in_place else dense.pack(s)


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
        dense.extend_gram(s, w.n_gram)
        _mirror(w.gram.values, 1, w.gram.stride, w.n_gram, w.size)
    w.n_gram = w.size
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
    return subtract_columns(w.size, w.size, w.gram.values, w.gram.stride, coef, gradient, &s.watch)


cdef int residual(Solver* s, const double* coef, double* out) except -1 nogil:
    """out = b - A_W coef"""
    copy(s.design.n, s.design.response, out)
    return subtract_product(s, coef, out)


cdef int subtract_product(Solver* s, const double* coef, double* out) except -1 nogil:
    """out -= A_W coef"""
    cdef Py_ssize_t k
    cdef double* whole
    if s.design.kind == SPARSE:
        return sparse_subtract_product(s, coef, out)
    if not whole_x_is_quicker(s):
        return dense.subtract_products(s, coef, 1, out)
    whole = reserve(&s.work.panel, s.design.p)
    fill(s.design.p, 0, whole)
    for k in range(s.work.size):
        whole[s.work.column[k]] = coef[k]
    return subtract_whole(&s.design, whole, out, &s.watch)


cdef int correlate_set(Solver* s, const double* r, double* out) except -1 nogil:
    """out = A_W'r"""
    cdef Py_ssize_t k
    cdef double* whole
    if s.design.kind == SPARSE:
        return sparse_correlate_set(s, r, out)
    if not whole_x_is_quicker(s):
        return dense.correlate_columns(s, r, out)
    whole = reserve(&s.work.panel, s.design.p)
    correlate(&s.design, r, 1, whole, &s.watch)
    for k in range(s.work.size):
        out[k] = whole[s.work.column[k]] if s.work.norm[k] > 0 else 0
    return 0


cdef int residuals(Solver* s, const double** coefs, double* out) except -1 nogil:
    """The residuals of WIDTH solutions, in one pass over a dense A_W"""
    cdef Py_ssize_t k, t, n = s.design.n
    cdef double* V = reserve(&s.iterates, s.work.size * WIDTH)
    for t in range(WIDTH):
        copy(n, s.design.response, out + t * n)
        if s.design.kind == SPARSE:
            sparse_subtract_product(s, coefs[t], out + t * n)
        for k in range(s.work.size):
            V[k * WIDTH + t] = -coefs[t][k]
    return 0 if s.design.kind == SPARSE else dense.subtract_products(s, V, WIDTH, out)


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
    s.rows.valid = False
    return spend(&s.watch, 2.0 * VECTOR_COST * n * w.n_packed)


cdef int weigh_set(Solver* s) except -1 nogil:
    """Find the means and norms of the columns that have none under the present weights."""
    cdef WorkingSet* w = &s.work
    cdef Design* d = &s.design
    cdef Py_ssize_t k, first = w.n_weighed
    if d.kind == SPARSE:
        sparse_weigh(s)
    else:
        dense.weigh(s)
    for k in range(first, w.size):
        if w.norm[k] == 0 or d.norm[w.column[k]] == 0:
            w.norm[k] = w.coef[k] = 0
    w.n_weighed = w.size
    return 0
