# The quadratic model of a loss: a least-squares problem, in which R'R stands for the Hessian.
#
# R is diag(root), which also centres for an intercept, or for Cox diag(root) C. With A = R X and
# b = R eta + R'^-1 score, the model |b - A coef|^2 / 2 has the loss's own slope at eta, whichever
# point R was made at. So R stays frozen, and with it the Gram matrix and its factor.

from libc.math cimport fabs, sqrt

from ..common.blas cimport axpy, dot
from ..common.buffer cimport copy, fill
from .contrasts cimport contrasts, from_contrasts, from_imbalances, imbalances
from .products cimport correlate_set, gram_gradient, reweigh, residual, subtract_product, weigh_set
from .state cimport Design, Family, Solver, WorkingSet

cdef extern from "vector.h" nogil:
    ctypedef void widely_vectorised

cdef extern from *:
    # The least curvature, as a share of the row's score, which keeps b from overflowing,
    const double CURVATURE_PER_SCORE "1e-8"
    # and as a share of the average row's mass, which keeps R invertible.
    const double LEAST_CURVATURE "1e-16"


cdef inline const double* _row_scores(Solver* s) noexcept nogil:
    """R'^-1 score, times root"""
    cdef Family* f = &s.family
    if s.design.joins == NULL:
        return f.score
    imbalances(s.design.joins, f.score, f.spare, f.spare + f.n)
    return f.spare


cdef inline Py_ssize_t _rows(const Design* d) noexcept nogil:
    return d.n if d.joins == NULL else d.joins.size


cdef inline int freeze(Solver* s) except -1 nogil:
    """Make R at the eta last evaluated."""
    cdef Family* f = &s.family
    cdef Design* d = &s.design
    cdef double* root = s.newton.spare
    cdef double curvature
    cdef Py_ssize_t i
    if d.joins != NULL:
        copy(f.joins.size, f.joins.share, d.joins.share)
    cdef const double* score = _row_scores(s)
    fill(d.n, 0, root)
    for i in range(_rows(d)):
        curvature = f.curvature[i]
        if d.joins == NULL and f.joins.size > 0:
            curvature = f.weight[i] * f.y[2 * i + 1] - score[i]  # the masses bound Cox's Hessian
        if d.joins != NULL or f.weight[i] > 0:
            root[i] = sqrt(
                max(curvature, CURVATURE_PER_SCORE * fabs(score[i]), LEAST_CURVATURE * f.unit))
    s.newton.in_step = False
    return reweigh(s, root)


cdef inline int expand(Solver* s, const double* eta) except -1 nogil:
    """Make b at the `eta` last evaluated, and all that the working set holds of it."""
    cdef Design* d = &s.design
    cdef WorkingSet* w = &s.work
    cdef const double* score = _row_scores(s)
    cdef double* b = d.response
    weigh_set(s)
    if d.joins != NULL:
        contrasts(d.joins, eta, b)
        eta = b
    _respond(_rows(d), d.root, s.newton.inverse_root, eta, score, b)
    d.response_mean = dot(d.n, d.root, b) / d.weight if d.centred else 0
    axpy(d.n, -d.response_mean, d.root, b)
    d.response_square = dot(d.n, b, b)
    if s.newton.in_step:  # the gradient moves as A'b does
        axpy(w.size, -1, w.correlation, w.gradient)
        correlate_set(s, b, w.correlation)
        axpy(w.size, 1, w.correlation, w.gradient)
        return 0
    correlate_set(s, b, w.correlation)
    if w.n_gram == w.size:
        return gram_gradient(s, w.coef, w.gradient)
    residual(s, w.coef, s.newton.spare)
    return correlate_set(s, s.newton.spare, w.gradient)


cdef inline widely_vectorised _respond(
    Py_ssize_t n, const double* root, const double* inverse_root, const double* eta,
    const double* score, double* b,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        b[i] = root[i] * eta[i] + inverse_root[i] * score[i]


cdef inline widely_vectorised _unweigh(
    Design d, const double* inverse_root, double* fit, double* rest,
) noexcept nogil:
    """From fit = -A coef, make rest = root (b - A coef) and fit = mean + A coef / root."""
    cdef Py_ssize_t i
    for i in range(_rows(&d)):
        rest[i], fit[i] = (
            d.root[i] * (d.response[i] + fit[i]), d.response_mean - fit[i] * inverse_root[i])


cdef inline double predict(Solver* s, double* eta, double* theta) except? -1 nogil:
    """The model's eta at the coefficients, and theta = R'(b - A coef). Returns the intercept.

    X'theta is the model's gradient, so where the model is solved, theta is dual feasible.
    """
    cdef Design* d = &s.design
    cdef double* fit = eta if d.joins == NULL else s.newton.spare
    cdef double* rest = theta if d.joins == NULL else s.family.spare
    cdef double intercept = d.response_mean
    cdef Py_ssize_t i
    fill(d.n, 0, fit)
    subtract_product(s, s.work.coef, fit)
    _unweigh(d[0], s.newton.inverse_root, fit, rest)
    if d.joins != NULL:
        from_contrasts(d.joins, fit, eta)
        from_imbalances(d.joins, rest, theta)
    for i in range(s.work.size):
        intercept -= s.work.coef[i] * d.mean[s.work.column[i]]
    return intercept
