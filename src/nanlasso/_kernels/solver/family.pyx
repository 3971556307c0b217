"""Each loss f(eta): its value, its slope and curvature, and a bound on its Bregman divergence.

For a dual point theta, that divergence is f(eta) + f*(-theta) + eta'theta. Each loss here is a
choice between outcomes, in which `mass` is the weight times an outcome's expected count. theta
stands for other masses, weight y - theta, and the divergence is their Kullback-Leibler one.
"""

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, fabs

from ..common.buffer cimport doubles, fill
from ..common.watch cimport Watch, boundary, parts_for, share, spend
from .costs cimport EXPONENTIAL_COST
from .cox cimport cox_divergence, cox_loss, evaluate_cox, list_joins
from .entropy cimport LARGEST_FALL, MASS_ROUNDING, entropy, second_order
from .state cimport BINOMIAL, BRESLOW, EFRON, Family

cdef extern from "vector.h" nogil:
    ctypedef void widely_vectorised
    double exp_less(double x, double less)
    double logarithm(double x)
    double sum_of(Py_ssize_t n, const double* x)

cdef enum:
    BLOCK = 512  # rows, whose terms stay in the first-level cache
    MAX_PARTS = 8

cdef struct Block:
    # Some rows of a binomial or Poisson loss
    const Family* family
    Py_ssize_t first, n
    const double* y
    const double* weight
    const double* offset
    const double* eta
    const double* theta

ctypedef double (*Summand)(Block rows) noexcept nogil

cdef struct Sum:
    Summand summand
    const Family* family
    const double* eta
    const double* theta
    Py_ssize_t parts
    double[MAX_PARTS] totals

cdef struct Row:
    # `mass` and `other` are those of y = 1 and y = 0. A count has only the first.
    double score, curvature, mass, other

cdef double NO_OFFSET[BLOCK]


cdef int open_family(
    Family* f, int kind, Py_ssize_t n, const double* y, const double* weight, const double* offset,
    const Py_ssize_t* order, Py_ssize_t n_ordered,
) except -1 nogil:
    """For Cox, y holds rows of time and event, and `order` the rows with weight by falling time.

    Within a time the deaths are last. `weight` and `offset` may be NULL.
    """
    cdef Py_ssize_t i
    cdef double total = 0, largest = 0, others = 0
    cdef bint cox = kind == BRESLOW or kind == EFRON
    f.kind, f.n, f.y, f.offset = kind, n, y, offset
    f.weight = doubles(NULL, (10 if cox else 3) * n)
    fill((10 if cox else 3) * n, 0, f.weight)
    f.score, f.curvature = f.weight + n, f.weight + 2 * n
    for i in range(n):
        f.weight[i] = 1 if weight == NULL else weight[i]
        largest = max(largest, f.weight[i])
    for i in range(n):
        f.weight[i] /= largest
        total += f.weight[i]
    for i in range(n):
        f.weight[i] /= total
        f.unit += f.weight[i] * (y[2 * i + 1] if cox else y[i]) / n
        others += 0 if cox else f.weight[i] * (1 - y[i]) / n
    if kind == BINOMIAL:
        f.unit = min(f.unit, others)
    if cox:
        f.mass, f.keep, f.spare = f.weight + 3 * n, f.weight + 4 * n, f.weight + 5 * n
        f.joins.share, f.deaths = f.weight + 8 * n, f.weight + 9 * n
        list_joins(f, order, n_ordered)
    return 0


cdef int evaluate(Family* f, const double* eta, Watch* watch) except -1 nogil:
    """Set the score and the curvature. No `eta` includes the offset."""
    if f.joins.size == 0:
        _sum(_evaluate, f, eta, eta, watch)
        return 0
    evaluate_cox(f, eta)
    return spend(watch, 4.0 * EXPONENTIAL_COST * f.n)


cdef double loss(Family* f, const double* eta, Watch* watch) except? -1 nogil:
    """Half the weighted mean deviance. What `evaluate` has set is lost."""
    if f.joins.size == 0:
        return _sum(_loss, f, eta, eta, watch)
    spend(watch, 4.0 * EXPONENTIAL_COST * f.n)
    return cox_loss(f, eta)


cdef double divergence(
    Family* f, const double* eta, const double* theta, Watch* watch,
) except? -1 nogil:
    """A bound on it, or infinity if theta is not feasible. What `evaluate` has set is lost."""
    if f.joins.size == 0:
        return _sum(_divergence, f, eta, theta, watch)
    spend(watch, 6.0 * EXPONENTIAL_COST * f.n)
    return cox_divergence(f, eta, theta)


cdef double _sum(
    Summand summand, const Family* f, const double* eta, const double* theta, Watch* watch,
) except? -1 nogil:
    """Over all blocks of rows, in parts that threads may share"""
    cdef double work = <double>EXPONENTIAL_COST * f.n
    cdef Sum job
    job.summand, job.family, job.eta, job.theta = summand, f, eta, theta
    job.parts = parts_for(work, min(f.n // BLOCK, <Py_ssize_t>MAX_PARTS))
    share(watch, _sum_part, &job, job.parts, work)
    return sum_of(job.parts, job.totals)


cdef int _sum_part(void* given, Py_ssize_t part, void* watch) except -1 nogil:
    cdef Sum* job = <Sum*>given
    cdef const Family* f = job.family
    cdef const double* offset = NO_OFFSET
    cdef Py_ssize_t first = boundary(f.n, part, job.parts), end = boundary(f.n, part + 1, job.parts)
    cdef Py_ssize_t i = first
    cdef double total = 0
    while i < end:
        if f.offset != NULL:
            offset = f.offset + i
        total += job.summand(Block(
            f, i, min(end - i, <Py_ssize_t>BLOCK), f.y + i, f.weight + i,
            offset, job.eta + i, job.theta + i))
        i += BLOCK
    job.totals[part] = total
    return spend(<Watch*>watch, <double>EXPONENTIAL_COST * (end - first))


cdef inline Row _binomial(Block b, Py_ssize_t i) noexcept nogil:
    """Both masses have full precision, however near 0 or 1 the probability is."""
    cdef double odds = exp_less(b.eta[i] + b.offset[i], 0), keep = 1 / (1 + odds)
    cdef double other = b.weight[i] * keep, mass = other * odds
    return Row(b.y[i] * other - (1 - b.y[i]) * mass, mass * keep, mass, other)


cdef inline Row _poisson(Block b, Py_ssize_t i) noexcept nogil:
    cdef double mass = b.weight[i] * exp_less(b.eta[i] + b.offset[i], 0)
    return Row(b.weight[i] * b.y[i] - mass, mass, mass, 0)


cdef double _evaluate(Block b) noexcept nogil:
    _derivatives(b, b.family.score + b.first, b.family.curvature + b.first)
    return 0


cdef widely_vectorised _derivatives(Block b, double* score, double* curvature) noexcept nogil:
    cdef Py_ssize_t i
    cdef Row row
    if b.family.kind == BINOMIAL:
        for i in range(b.n):
            row = _binomial(b, i)
            score[i], curvature[i] = row.score, row.curvature
    else:
        for i in range(b.n):
            row = _poisson(b, i)
            score[i], curvature[i] = row.score, row.curvature


cdef double _loss(Block b) noexcept nogil:
    cdef double[BLOCK] terms
    _losses(b, terms)
    return sum_of(b.n, terms)


cdef widely_vectorised _losses(Block b, double* terms) noexcept nogil:
    """log(1 + exp x) - y x; or exp x for a count of 0, and else y (exp z - 1 - z), z = x - log y"""
    cdef Py_ssize_t i
    cdef double x, counted, y
    if b.family.kind == BINOMIAL:
        for i in range(b.n):
            x = b.eta[i] + b.offset[i]
            terms[i] = logarithm(1 + exp_less(-fabs(x), 0)) + ((x + fabs(x)) / 2 - b.y[i] * x)
            terms[i] *= b.weight[i]
    else:
        for i in range(b.n):
            terms[i] = b.y[i] >= DBL_MIN
        for i in range(b.n):
            counted = terms[i]
            y = b.y[i] + (1 - counted)
            x = b.eta[i] + b.offset[i] - logarithm(y)
            terms[i] = b.weight[i] * y * (exp_less(x, counted) - counted * x)


cdef double _divergence(Block b) noexcept nogil:
    """The bound of second order, and the true divergence in the few rows where that is void"""
    cdef double[BLOCK] score, curvature, terms
    cdef Py_ssize_t i
    _derivatives(b, score, curvature)
    _second_orders(b, score, curvature, terms)
    cdef double total = sum_of(b.n, terms)
    if total < INFINITY:
        return total
    for i in range(b.n):
        if not terms[i] < INFINITY:
            terms[i] = _row_divergence(b, i)
            if terms[i] == INFINITY:
                return INFINITY
    return sum_of(b.n, terms)


cdef widely_vectorised _second_orders(
    Block b, const double* score, const double* curvature, double* terms,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(b.n):
        terms[i] = 0 if fabs(score[i] - b.theta[i]) <= LARGEST_FALL * curvature[i] else INFINITY
    for i in range(b.n):
        terms[i] += second_order(curvature[i] + DBL_MIN, score[i] - b.theta[i])


cdef double _row_divergence(Block b, Py_ssize_t i) noexcept nogil:
    cdef bint binary = b.family.kind == BINOMIAL
    cdef Row row = _binomial(b, i) if binary else _poisson(b, i)
    cdef double change = row.score - b.theta[i], noise = MASS_ROUNDING * b.family.unit
    return entropy(row.mass, change, noise) + (entropy(row.other, -change, noise) if binary else 0)
