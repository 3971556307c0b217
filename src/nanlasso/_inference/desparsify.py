"""One Newton step from the pilot along each column's own direction, with sandwich errors."""

from dataclasses import dataclass

import numpy as np

from .._missingness.evidence import critical_value
from .._util.moments import reciprocal
from .._util.types import Array, Indices, Mask
from .design import Design
from .directions import find_directions
from .equations import Equations
from .likelihood import TINY
from .model_error import corrections
from .pilot import CHANCE_ENTRIES, Pilot, pseudo_inverse

#: Residuals are restored by (1 - H)^(-1/2), as in HC2, or after a search, which fits noise better
#: than chance does, by (1 - H)^-1, as in HC3. Power series stay finite where H reaches 1.
LEVERAGE_SERIES = {False: (1 / 2, 3 / 8, 5 / 16, 35 / 128), True: (1, 1, 1, 1)}
#: With fewer degrees of freedom than this, one row or cluster alone decides the estimate.
LEAST_FREEDOM = 0.5
#: Under separation the residuals vanish, and the sandwich falls below this share of the model's
#: own variance.
SEPARATED = 0.01
#: No column passes the search's threshold by this many standard errors by chance.
BEYOND_DOUBT = 1.0
#: An estimate this many standard errors from 0 is taken to show an effect.
CLEAR = 3.0


@dataclass(frozen=True)
class Desparsified:
    """In standardised units, with an entry or a column for each target."""

    estimate: Array
    #: Each independent unit's part in the error of the estimate.
    influence: Array
    #: Satterthwaite's degrees of freedom, and 0 for a column that is not identified.
    freedom: Array

    @property
    def errors(self) -> Array:
        return np.where(self.freedom > 0, np.linalg.norm(self.influence, axis=0), np.inf)


def desparsify(design: Design, pilot: Pilot, wanted: Indices) -> Desparsified:
    targets = np.union1d(wanted, pilot.support)
    members = np.searchsorted(targets, pilot.support)
    directions, equations = find_directions(design, pilot, targets), pilot.equations
    full = equations.likelihood.full
    parts = (
        list(map(directions.of, equations.sources)) if full else [directions.of_observed(design)]
    )
    instruments = equations.instruments(parts)
    jacobian = _Jacobian(targets, members)
    for left, right in zip(instruments.parts, equations.slopes, strict=True):
        jacobian.add(left, right)
    scores = instruments.scores
    for correction in corrections(design, pilot, directions, instruments.parts[0]):
        scores += correction.scores
        if correction.slopes is not None:
            jacobian.add(*correction.slopes)

    Z, steps = jacobian.solve(instruments.parts[0]), jacobian.solve(scores)
    estimate = pilot.coef[targets] + steps.sum(axis=0)
    steps += Z * _absorbed(design, equations.on(pilot.support), pilot.searched)[:, None]
    steps -= steps.mean(axis=0)
    influence = design.by_cluster(steps)
    sandwich = np.einsum("ij,ij->j", influence, influence)
    nominal, freedom = _nominal(design, equations, Z)
    freedom = np.minimum(freedom, len(Z) - len(members) - 1)
    lost = directions.unidentified | (freedom < LEAST_FREEDOM) | ~np.isfinite(estimate + sandwich)
    lost |= _separated(design, equations, sandwich, nominal)
    clear = members[estimate[members] ** 2 > CLEAR**2 * sandwich[members]]
    lost |= _never_beside(design, targets[clear])[targets]
    if pilot.searched:
        # With few events for its columns, Cox's sandwich falls short of the model's own variance.
        cox = equations.likelihood.family.name == "cox"
        gain = np.maximum(nominal / (sandwich + TINY), 1) if cox else np.ones(len(targets))
        gain[members] *= _search_cost(design, estimate[members], sandwich[members])
        influence *= np.sqrt(gain)
    at = np.searchsorted(targets, wanted)
    return Desparsified(estimate[at], influence.take(at, axis=1), np.where(lost, 0, freedom)[at])


def _nominal(design: Design, equations: Equations, Z: Array) -> tuple[Array, Array]:
    """The variances if the model's own were right, and the number of units that they rest on."""
    weights, squares = equations.likelihood.weights, Z**2
    variances = equations.terms.curvature / weights
    total = (variances * weights**2) @ squares
    if equations.likelihood.family.name == "cox":
        variances = -np.expm1(-variances)  # however long a row is at risk, it has one event
    squares *= (variances * weights**2)[:, None]
    shares = design.by_cluster(squares)
    shares /= shares.sum(axis=0) + TINY
    return total, reciprocal(np.einsum("ij,ij->j", shares, shares), 0.0) - 1


def _separated(design: Design, equations: Equations, sandwich: Array, nominal: Array) -> Mask:
    """The targets whose likelihood has no maximum."""
    likelihood = equations.likelihood
    if likelihood.family.name == "gaussian":
        return np.zeros(len(sandwich), np.bool_)
    sides = np.abs(equations.terms.score) < likelihood.weights / 2
    perfect = likelihood.family.name == "binomial" and sides.all() and not design.missing.any()
    return (sandwich < SEPARATED * nominal) | perfect


def _never_beside(design: Design, effects: Indices) -> Mask:
    """The columns that share no row with one of `effects`, which could thus confound them."""
    apart = np.zeros(design.X.shape[1], np.bool_)
    for k in effects[design.missing[:, effects].any(axis=0)]:
        apart |= design.missing[~design.missing[:, k]].all(axis=0)
    return apart


def _search_cost(design: Design, estimates: Array, variances: Array) -> float:
    """The factor on the variances of the selected columns, for the noise that the search fitted.

    A column that entered by chance took about log p rows' worth out of the residuals, and none out
    of the other estimates' errors. Any that is not far past the threshold may
    have.
    """
    n, p = design.X.shape
    doubtful = estimates**2 < (critical_value(CHANCE_ENTRIES, p) + BEYOND_DOUBT) ** 2 * variances
    return float(1 + np.count_nonzero(doubtful) * np.log(p) / n)


class _Jacobian:
    """The diagonal, and the rows and columns of the support: all that a step needs."""

    def __init__(self, targets: Indices, members: Indices) -> None:
        self.targets, self.members = targets, members
        self.diagonal = np.zeros(len(targets))
        self.rows = np.zeros((len(members), len(targets)))
        self.columns = np.zeros((len(targets), len(members)))

    def add(self, left: Array, right: Array) -> None:
        right = right.take(self.targets, axis=1)
        self.diagonal += np.einsum("ij,ij->j", left, right)
        self.rows += left.take(self.members, axis=1).T @ right
        self.columns += left.T @ right.take(self.members, axis=1)

    def solve(self, scores: Array) -> Array:
        """For each row, the step in each target when it and the support are free to move."""
        inverse = np.linalg.pinv(self.columns[self.members], 1e-14)
        leak = self.columns @ inverse
        slopes = self.diagonal - np.einsum("ij,ji->i", leak, self.rows)
        own = scores.take(self.members, axis=1)
        steps = scores - own @ leak.T
        steps *= np.divide(1, slopes, out=np.zeros_like(slopes), where=np.abs(slopes) > 1e-150)
        steps[:, self.members] = own @ inverse.T
        return steps


def _absorbed(design: Design, equations: Equations, searched: bool) -> Array:
    """What fitting the support took from each row's score (Bell and McCaffrey, 2002)."""
    weights = equations.terms.curvature
    X = np.column_stack([np.ones(len(weights)), equations.X])
    spread = X @ pseudo_inverse(X.T @ (weights[:, None] * X))
    term, total = equations.terms.score, np.zeros(len(weights))
    for coefficient in LEVERAGE_SERIES[searched]:
        sums = design.by_cluster(X * term[:, None])
        sums = sums if design.clusters is None else sums[design.clusters]
        term = weights * np.einsum("ij,ij->i", spread, sums)
        total += coefficient * term
    return total
