"""Cox's partial likelihood, in passes over the joins that build its risk sets (contrasts.pxd)."""

from libc.math cimport exp, fabs

from ..common.buffer cimport indices
from .contrasts cimport closes, imbalances, next_row
from .entropy cimport LARGEST_FALL, MASS_ROUNDING, entropy, second_order
from .state cimport EFRON, Family, Joins

cdef extern from "vector.h" nogil:
    ctypedef void widely_vectorised
    double exp_less(double x, double less)
    double logarithm(double x)

# Risks are relative to a recent largest one, and within exp(RISK_RANGE) of it.
cdef double RISK_RANGE = 200


cdef int list_joins(Family* f, const Py_ssize_t* order, Py_ssize_t size) except -1 nogil:
    cdef Joins* t = &f.joins
    cdef const double* y = f.y
    cdef Py_ssize_t i, row, tied = 0
    cdef double weight = 0
    while size > 1 and y[2 * order[size - 1] + 1] == 0:
        size -= 1  # censored before the first death
    t.size, t.order, t.terms = size, order, indices(NULL, size + f.n)
    t.place = t.terms + size
    for i in range(f.n):
        t.place[i] = -1
    for i in range(size):
        row = order[i]
        t.place[next_row(t, i)] = i
        if y[2 * row + 1] != 0:
            tied, weight = tied + 1, weight + f.weight[row]
        if tied and i + 1 < size and y[2 * order[i + 1]] == y[2 * row]:
            t.terms[i] = -1
        else:
            t.terms[i], f.deaths[i] = tied if f.kind == EFRON else min(tied, 1), weight
            tied, weight = 0, 0
    return 0


cdef inline double _at(const Family* f, const double* eta, Py_ssize_t i) noexcept nogil:
    return eta[i] if f.offset == NULL else eta[i] + f.offset[i]


cdef void evaluate_cox(Family* f, const double* eta) noexcept nogil:
    _share_risks(f, eta, False)
    _pass_masses(f)


cdef double cox_loss(Family* f, const double* eta) noexcept nogil:
    return _share_risks(f, eta, True)


cdef widely_vectorised _relative_risks(
    const Family* f, const double* eta, double* risks, double* origins,
) noexcept nogil:
    """exp(eta - origin) by falling time, where the origin follows the largest eta so far"""
    cdef Py_ssize_t i, end = 0, size = f.joins.size
    cdef double origin
    for i in range(size):
        risks[i] = _at(f, eta, f.joins.order[i])
    while end < size:
        origin = risks[end]
        while end < size and not risks[end] > origin + RISK_RANGE:
            origins[end] = origin
            end += 1
    for i in range(size):
        risks[i] = max(risks[i] - origins[i], -RISK_RANGE)
    for i in range(size):
        risks[i] = exp_less(risks[i], 0)


cdef double _share_risks(Family* f, const double* eta, bint with_loss) noexcept nogil:
    """Set each join's `share` of the risk, and `keep` = 1 - share. Returns the loss if asked."""
    cdef Joins* t = &f.joins
    cdef double* origins = f.spare + f.n
    cdef double earlier = 0, block = 0, total = 0, risk, scale
    cdef Py_ssize_t i, row
    _relative_risks(f, eta, f.spare, origins)
    for i in range(t.size):
        row = t.order[i]
        if i > 0 and origins[i] != origins[i - 1]:
            scale = exp(origins[i - 1] - origins[i])
            earlier, block = earlier * scale, block * scale
        risk = f.weight[row] * f.spare[i]
        if i > 0 and not closes(t, i - 1):
            t.share[i - 1], f.keep[i - 1] = risk / (block + risk), block / (block + risk)
        block += risk
        if with_loss:
            total -= f.weight[row] * f.y[2 * row + 1] * _at(f, eta, row)
        if closes(t, i):
            scale = 1 / (earlier + block)
            t.share[i], f.keep[i] = block * scale, earlier * scale
            if with_loss and t.terms[i] > 0:
                total += _loss_of_deaths(f, i, earlier, block) + f.deaths[i] * origins[i]
            earlier, block = earlier + block, 0
    return total


cdef inline double _counted(const Joins* t, Py_ssize_t i, Py_ssize_t term) noexcept nogil:
    """The share of the tied deaths' risk in one of their terms (Efron, 1977)"""
    return 1 - <double>term / t.terms[i]


cdef double _loss_of_deaths(
    const Family* f, Py_ssize_t i, double earlier, double block,
) noexcept nogil:
    """The mean log of the terms' risks, above its least, times the deaths' weight"""
    cdef double total = 0
    cdef Py_ssize_t term
    for term in range(f.joins.terms[i]):
        total += logarithm((earlier / _counted(&f.joins, i, term) + block) / f.deaths[i])
    return total * f.deaths[i] / f.joins.terms[i]


cdef inline double _odds_scale(const Family* f, Py_ssize_t i, Py_ssize_t term) noexcept nogil:
    """In this term the block is chosen with probability counted x share x this"""
    return 1 / (f.keep[i] + _counted(&f.joins, i, term) * f.joins.share[i])


cdef void _pass_masses(Family* f) noexcept nogil:
    """Each death's weight flows down the joins, by their shares, to the rows that might have died.

    `mass` is what reaches a join from outside it.
    """
    cdef Joins* t = &f.joins
    cdef double earlier = 0, block = 0, scale, share, weight
    cdef Py_ssize_t i, term, row
    for i in range(t.size - 1, -1, -1):
        f.mass[i] = earlier if closes(t, i) else block
        f.curvature[i] = f.mass[i] * t.share[i] * f.keep[i]
        if 0 <= t.terms[i] <= 1:  # one term, or none, follows the shares as they are
            earlier += f.deaths[i]
            block, earlier = earlier * t.share[i], earlier * f.keep[i]
            f.curvature[i] = block * f.keep[i]
        elif closes(t, i):
            block, earlier = earlier * t.share[i], earlier * f.keep[i]
            for term in range(t.terms[i]):
                scale, weight = _odds_scale(f, i, term), f.deaths[i] / t.terms[i]
                share = _counted(t, i, term) * t.share[i] * scale
                block += weight * share
                earlier += weight * f.keep[i] * scale
                f.curvature[i] += weight * share * f.keep[i] * scale
        else:
            row = t.order[i + 1]
            f.score[row] = f.weight[row] * f.y[2 * row + 1] - block * t.share[i]
            block *= f.keep[i]
        row = t.order[i]
        f.score[row] = f.weight[row] * f.y[2 * row + 1] - block


cdef double cox_divergence(Family* f, const double* eta, const double* theta) noexcept nogil:
    """By the chain rule it is a sum over the joins, of the divergence of each choice."""
    cdef Joins* t = &f.joins
    cdef double* changes = f.spare + f.n
    cdef double* arrivals = f.spare + 2 * f.n
    cdef double total = 0, noise = MASS_ROUNDING * f.unit, variance, mass
    cdef Py_ssize_t i
    evaluate_cox(f, eta)
    for i in range(f.n):
        f.spare[i] = f.score[i] - theta[i]
    imbalances(t, f.spare, changes, arrivals)
    for i in range(t.size):
        mass = max(f.mass[i] + arrivals[i], 0.0)
        variance = f.curvature[i] + (mass - f.mass[i]) * t.share[i] * f.keep[i]
        if fabs(changes[i]) < LARGEST_FALL * variance:
            total += second_order(variance, changes[i])
        elif t.terms[i] > 1:
            total += entropy(max(variance, 0.0), -fabs(changes[i]), noise)
        else:
            mass += f.deaths[i]
            total += entropy(mass * t.share[i], changes[i], noise)
            total += entropy(mass * f.keep[i], -changes[i], noise)
    return total
