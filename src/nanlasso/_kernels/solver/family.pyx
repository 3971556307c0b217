"""Each loss f(eta): its value, its slope and curvature, and a bound on its Bregman divergence.

For a dual point theta, that divergence is f(eta) + f*(-theta) + eta'theta. Each loss here is a
choice between outcomes, in which `mass` is the weight times an outcome's expected count. theta
stands for other masses, weight y - theta, and the divergence is their Kullback-Leibler one.
"""

from libc.math cimport INFINITY, exp, expm1, fabs, log, log1p

from ..common.buffer cimport doubles, fill, indices
from .contrasts cimport closes, imbalances, next_row
from .state cimport BINOMIAL, BRESLOW, EFRON, POISSON, Family, Joins

cdef extern from "vector.h" nogil:
    ctypedef void vectorised
    void exponentials(Py_ssize_t n, double* x)

# The rounding of a mass, as a share of the average row's.
cdef double MASS_ROUNDING = 1e-13
# A dual point may take this share of a mass away. If it leaves some of each, an optimum exists.
cdef double LARGEST_FALL = 0.9
# Risks are relative to a recent largest one, and within exp(RISK_RANGE) of it.
cdef double RISK_RANGE = 200


cdef int open_family(
    Family* f, int kind, Py_ssize_t n, const double* y, const double* weight, const double* offset,
    const Py_ssize_t* order, Py_ssize_t n_ordered,
) except -1 nogil:
    """For Cox, y holds rows of time and event, and `order` the rows with weight by falling time.

    Within a time the deaths are last. `weight` and `offset` may be NULL.
    """
    cdef Py_ssize_t i
    cdef double total = 0, largest = 0
    cdef bint cox = kind == BRESLOW or kind == EFRON
    f.kind, f.n, f.y, f.offset = kind, n, y, offset
    f.weight = doubles(NULL, (10 if cox else 6) * n)
    fill((10 if cox else 6) * n, 0, f.weight)
    f.score, f.curvature, f.mass = f.weight + n, f.weight + 2 * n, f.weight + 3 * n
    f.keep, f.spare = f.weight + 4 * n, f.weight + 5 * n
    for i in range(n):
        f.weight[i] = 1 if weight == NULL else weight[i]
        largest = max(largest, f.weight[i])
    for i in range(n):
        f.weight[i] /= largest
        total += f.weight[i]
    for i in range(n):
        f.weight[i] /= total
        f.unit += f.weight[i] * (y[2 * i + 1] if cox else y[i] if kind == POISSON else 1) / n
    if cox:
        f.joins.share, f.deaths = f.weight + 8 * n, f.weight + 9 * n
        _list_joins(f, order, n_ordered)
    return 0


cdef int _list_joins(Family* f, const Py_ssize_t* order, Py_ssize_t size) except -1 nogil:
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


cdef void evaluate(Family* f, const double* eta) noexcept nogil:
    """Set the score, the curvature and the masses. `eta` leaves out the offset."""
    if f.kind == BINOMIAL:
        _evaluate_binomial(f, eta)
    elif f.kind == POISSON:
        _evaluate_poisson(f, eta)
    else:
        _share_risks(f, eta, False)
        _pass_masses(f)


cdef vectorised _evaluate_binomial(Family* f, const double* eta) noexcept nogil:
    """mass = weight mu, and keep = 1 - mu to full precision"""
    cdef Py_ssize_t i
    for i in range(f.n):
        f.spare[i] = _at(f, eta, i)
    exponentials(f.n, f.spare)
    for i in range(f.n):
        f.keep[i] = 1 / (1 + f.spare[i])
    for i in range(f.n):
        f.mass[i] = f.weight[i] * f.spare[i] * f.keep[i]
    for i in range(f.n):
        f.curvature[i] = f.mass[i] * f.keep[i]
    for i in range(f.n):
        f.score[i] = f.y[i] * f.weight[i] * f.keep[i] - (1 - f.y[i]) * f.mass[i]


cdef vectorised _evaluate_poisson(Family* f, const double* eta) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(f.n):
        f.spare[i] = _at(f, eta, i)
    exponentials(f.n, f.spare)
    for i in range(f.n):
        f.curvature[i] = f.weight[i] * f.spare[i]
    for i in range(f.n):
        f.score[i] = f.weight[i] * f.y[i] - f.curvature[i]


cdef void _relative_risks(
    const Family* f, const double* eta, double* risks, double* origins,
) noexcept nogil:
    """exp(eta - origin) by falling time, where the origin follows the largest eta so far"""
    cdef double origin = _at(f, eta, f.joins.order[0]), x
    cdef Py_ssize_t i
    for i in range(f.joins.size):
        x = _at(f, eta, f.joins.order[i])
        if x > origin + RISK_RANGE:
            origin = x
        risks[i], origins[i] = max(x - origin, -RISK_RANGE), origin
    exponentials(f.joins.size, risks)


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
        total += log((earlier / _counted(&f.joins, i, term) + block) / f.deaths[i])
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


cdef double loss(Family* f, const double* eta) noexcept nogil:
    """Half the weighted mean deviance. What `evaluate` has set is lost."""
    cdef double total = 0, x, y
    cdef Py_ssize_t i
    if f.kind != BINOMIAL and f.kind != POISSON:
        return _share_risks(f, eta, True)
    for i in range(f.n):
        if f.weight[i] == 0:
            continue
        x, y = _at(f, eta, i), f.y[i]
        if f.kind == BINOMIAL:
            total += f.weight[i] * (log(1 + exp(-fabs(x))) + (max(x, 0.0) - y * x))
        elif y == 0:
            total += f.weight[i] * exp(x)
        else:
            x -= log(y)
            total += f.weight[i] * y * (expm1(x) - x)
    return total


cdef double divergence(Family* f, const double* theta) noexcept nogil:
    """A bound on the divergence at the eta last evaluated. Infinite if theta is not feasible."""
    cdef double total = 0, noise = MASS_ROUNDING * f.unit, change
    cdef Py_ssize_t i
    if f.kind != BINOMIAL and f.kind != POISSON:
        return _cox_divergence(f, theta, noise)
    for i in range(f.n):
        change = f.score[i] - theta[i]
        if fabs(change) < LARGEST_FALL * f.curvature[i]:
            total += _second_order(f.curvature[i], change)
        elif f.kind == POISSON:
            total += _entropy(f.curvature[i], change, noise)
        else:
            total += _entropy(f.mass[i], change, noise)
            total += _entropy(f.weight[i] * f.keep[i], -change, noise)
    return total


cdef double _cox_divergence(Family* f, const double* theta, double noise) noexcept nogil:
    """By the chain rule it is a sum over the joins, of the divergence of each choice."""
    cdef Joins* t = &f.joins
    cdef double* changes = f.spare + f.n
    cdef double* arrivals = f.spare + 2 * f.n
    cdef double total = 0, variance, mass
    cdef Py_ssize_t i
    for i in range(f.n):
        f.spare[i] = f.score[i] - theta[i]
    imbalances(t, f.spare, changes, arrivals)
    for i in range(t.size):
        mass = max(f.mass[i] + arrivals[i], 0.0)
        variance = f.curvature[i] + (mass - f.mass[i]) * t.share[i] * f.keep[i]
        if fabs(changes[i]) < LARGEST_FALL * variance:
            total += _second_order(variance, changes[i])
        elif t.terms[i] > 1:
            total += _entropy(max(variance, 0.0), -fabs(changes[i]), noise)
        else:
            mass += f.deaths[i]
            total += _entropy(mass * t.share[i], changes[i], noise)
            total += _entropy(mass * f.keep[i], -changes[i], noise)
    return total


cdef inline double _second_order(double variance, double change) noexcept nogil:
    """(1 + u) log(1 + u) - u <= u^2 / (2 - |u|), for each mass's |u| <= |change| / variance"""
    return change * change / (2 * variance - fabs(change))


cdef double _entropy(double mass, double change, double noise) noexcept nogil:
    """(mass + change) log(1 + change / mass) - change, with changes within rounding taken as 0"""
    if fabs(change) <= noise:
        return fabs(change)
    if not (mass > 0 and change >= -LARGEST_FALL * mass):
        return INFINITY
    return (mass + change) * log1p(change / mass) - change
