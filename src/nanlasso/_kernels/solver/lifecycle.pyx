"""Sets a solver up on data or on a Gram matrix, and frees it. The input must outlive the solver."""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, sqrt
from libc.stdlib cimport free
from libc.string cimport memset

from ..common.buffer cimport copy, doubles, fill, indices
from .anchors cimport MAX_BATCH
from .costs cimport MAX_BASIS, share_memory
from .family cimport evaluate
from .gap cimport residual_square, rounding
from .kkt cimport check
from .newton cimport adopt_coefs, start_newton
from .screening cimport admit_all
from .state cimport GRAM, SQUARED, Design, Family, Solver, WorkingSet
from .survey cimport survey
from .working_set cimport admit


cdef void configure(
    Solver* s, double l1_ratio, double tol, Py_ssize_t max_iter, bint descent_only,
) noexcept nogil:
    """The first call on a solver. From here on, `close` is safe."""
    memset(s, 0, sizeof(Solver))
    s.l1_ratio, s.tol, s.max_iter, s.descent_only = l1_ratio, tol, max_iter, descent_only
    s.level, s.max_span, s.data = INFINITY, MAX_BATCH, &s.design


cdef double default_memory(double input_bytes) noexcept nogil:
    """Bytes for the Gram matrix, its factor and the packed columns."""
    return 0.2 * input_bytes + 150e6


cdef int open_data(
    Solver* s, const double* y, const double* weight, const double* factor, bint centre,
    double intercept, double memory,
) except -1 nogil:
    """`s.design` must say where X is, and a likelihood's family be open. 0 for non-finite data.

    `weight` and `factor` may be NULL. `intercept` is a likelihood's best with no coefficients.
    """
    cdef Design* d = &s.design
    cdef Py_ssize_t j
    _allocate(s, d.n, d.p, factor)
    if s.family.kind != SQUARED:
        y = _null_residuals(s, intercept)
    if not survey(d, y, weight, centre, &s.watch):
        return 0
    s.at_zero = d.response_square / 2
    if s.family.kind != SQUARED:
        start_newton(s, intercept)
    share_memory(s, memory)
    _start_at_zero(s)
    for j in range(d.p):
        if s.factor[j] == 0:
            admit(s, j)
    return s.at_zero < INFINITY


cdef const double* _null_residuals(Solver* s, double intercept) except NULL nogil:
    """y - mu with no coefficients. As a response, it has the likelihood's gradient there."""
    cdef Family* f = &s.family
    cdef double* out = s.work.loaded
    cdef Py_ssize_t i
    fill(f.n, intercept, out)
    evaluate(f, out, &s.watch)
    for i in range(f.n):
        out[i] = f.score[i] / f.weight[i] if f.weight[i] > 0 else 0
    return out


cdef int open_gram(
    Solver* s, const double* gram, const double* correlation, double response_square,
    Py_ssize_t n, Py_ssize_t p, const double* factor, double memory,
) except -1 nogil:
    """Take A'A, A'b and b'b as given. Every column is in the working set from the start."""
    cdef Design* d = &s.design
    cdef Py_ssize_t j
    _allocate(s, 0, p, factor)
    d.kind, d.rank, d.weight = GRAM, n, 1
    d.response_square, s.at_zero = response_square, response_square / 2
    for j in range(p):
        d.mean[j] = 0
        d.norm[j] = sqrt(gram[j * p + j])
        d.correlation[j] = correlation[j] if d.norm[j] > 0 else 0
    s.work.gram.values, s.work.gram.stride, s.work.n_gram = <double*>gram, p, p
    s.work.max_gram, s.basis.most = <Py_ssize_t>sqrt(memory / sizeof(double)), MAX_BASIS
    _start_at_zero(s)
    admit_all(s)
    return 0


cdef int _allocate(Solver* s, Py_ssize_t n, Py_ssize_t p, const double* factor) except -1 nogil:
    """Two blocks hold every vector of fixed length. `factor` and `chosen` head them."""
    cdef WorkingSet* w = &s.work
    cdef double** vectors[19]
    cdef Py_ssize_t** lists[7]
    cdef Py_ssize_t i
    vectors[:] = [
        &s.gradient, &s.other_gradient, &s.score, &s.spare,
        &s.design.mean, &s.design.norm, &s.design.correlation, &w.earlier, &w.former,
        &w.coef, &w.gradient, &w.other_gradient, &w.correlation, &w.norm, &w.factor,
        &s.cholesky.sign, &s.cholesky.forward, &w.shift, &s.design.root,
    ]
    lists[:] = [
        &s.kept, &w.column, &w.position, &s.cholesky.member, &s.record.column, &s.record.slot,
        &w.start,
    ]
    s.factor = doubles(NULL, 19 * p + 4 * n)
    s.chosen = indices(NULL, 8 * p + 1)
    for i in range(19):
        vectors[i][0] = s.factor + (i + 1) * p
    for i in range(7):
        lists[i][0] = s.chosen + (i + 1) * p
    s.design.response = s.design.root + n
    w.loaded = s.design.response + n
    s.design.p, w.start[0] = p, 0
    for i in range(p):
        w.position[i] = s.record.slot[i] = -1
    if factor == NULL:
        fill(p, 1, s.factor)
    else:
        copy(p, factor, s.factor)
    return 0


cdef void _start_at_zero(Solver* s) noexcept nogil:
    copy(s.design.p, s.design.correlation, s.gradient)
    copy(s.design.p, s.design.correlation, s.other_gradient)


cdef int warm_start(Solver* s, const double* coef) except -1 nogil:
    """Start a solver that is open on data from these coefficients, if they fit better than zero."""
    cdef WorkingSet* w = &s.work
    cdef double at_zero = s.design.response_square
    cdef Py_ssize_t j
    if at_zero == 0:
        return 0
    for j in range(s.design.p):
        if coef[j] != 0 and s.design.norm[j] > 0:
            if w.position[j] < 0:
                admit(s, j)
            w.coef[w.position[j]] = coef[j]
    if s.family.kind != SQUARED:
        adopt_coefs(s)
        return check(s, 0)
    check(s, 0)
    if not residual_square(s, w.coef, w.gradient) + rounding(s) ** 2 / DBL_EPSILON < at_zero:
        fill(w.size, 0, w.coef)
        check(s, 0)
    return 0


cdef void close(Solver* s) noexcept nogil:
    if s.design.kind != GRAM:
        free(s.work.gram.values)
    free(s.factor)
    free(s.chosen)
    free(s.data.tile.values)
    free(s.design.weighted.values)
    free(s.newton.data.weighted.values)
    free(s.family.weight)
    free(s.family.joins.terms)
    free(s.newton.eta)
    free(s.newton.batch.values)
    free(s.work.rows)
    free(s.rows.memory.values)
    free(s.basis.vectors.values)
    free(s.basis.fit.values)
    free(s.basis.ridge.values)
    free(s.work.packed.values)
    free(s.work.panel.values)
    free(s.cholesky.lower.values)
    free(s.cholesky.block.values)
    free(s.record.coefs.values)
    free(s.iterates.values)
    free(s.batch.values)
    free(s.residuals.values)
    free(s.gradients.values)
