"""One Newton step from the pilot along each column's own direction, with sandwich errors."""

from dataclasses import dataclass

import numpy as np

from .._util.types import Array, Indices
from .design import Design
from .directions import find_directions
from .equations import Equations
from .likelihood import TINY
from .model_error import corrections
from .pilot import Pilot

#: Residuals are restored by (1 - H)^(-1/2), as in HC2, or after a search, which fits noise better
#: than chance does, by (1 - H)^-1, as in HC3. Power series stay finite where H reaches 1.
LEVERAGE_SERIES = {False: (1 / 2, 3 / 8, 5 / 16, 35 / 128), True: (1, 1, 1, 1)}
#: With fewer degrees of freedom than this, one row or cluster alone decides the estimate.
LEAST_FREEDOM = 0.5
#: Under separation the residuals vanish, and the sandwich falls below this share of the model's
#: own variance.
SEPARATED = 0.01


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
    influence = design.by_cluster(steps - steps.mean(axis=0))
    # The units' shares in the variance, if the model's own variances were right.
    shares = design.by_cluster(
        Z**2 * (equations.terms.curvature * equations.likelihood.weights)[:, None]
    )
    total = shares.sum(axis=0)
    freedom = 1 / np.maximum(((shares / (total + TINY)) ** 2).sum(axis=0), TINY) - 1
    freedom = np.minimum(freedom, len(design.X) - len(members) - 1)
    lost = (
        directions.unidentified | (freedom < LEAST_FREEDOM) | (total == 0) | ~np.isfinite(estimate)
    )
    if equations.likelihood.family.name != "gaussian":
        lost |= (influence**2).sum(axis=0) < SEPARATED * total
    if equations.likelihood.family.name == "binomial":  # every row on its own side of a half
        lost |= (
            np.abs(equations.terms.score) < equations.likelihood.weights / 2
        ).all() & ~design.missing.any()
    at = np.searchsorted(targets, wanted)
    return Desparsified(estimate[at], influence[:, at], np.where(lost, 0, freedom)[at])


class _Jacobian:
    """The diagonal, and the rows and columns of the support: all that a step needs."""

    def __init__(self, targets: Indices, members: Indices) -> None:
        self.targets, self.members = targets, members
        self.diagonal = np.zeros(len(targets))
        self.rows = np.zeros((len(members), len(targets)))
        self.columns = np.zeros((len(targets), len(members)))

    def add(self, left: Array, right: Array) -> None:
        right = right[:, self.targets]
        self.diagonal += np.einsum("ij,ij->j", left, right)
        self.rows += left[:, self.members].T @ right
        self.columns += left.T @ right[:, self.members]

    def solve(self, scores: Array) -> Array:
        """For each row, the step in each target when it and the support are free to move."""
        inverse = np.linalg.pinv(self.columns[self.members], 1e-14)
        leak = self.columns @ inverse
        slopes = self.diagonal - np.einsum("ij,ji->i", leak, self.rows)
        own = scores[:, self.members]
        steps = scores - own @ leak.T
        steps *= np.divide(1, slopes, out=np.zeros_like(slopes), where=np.abs(slopes) > 1e-150)
        steps[:, self.members] = own @ inverse.T
        return steps


def _absorbed(design: Design, equations: Equations, searched: bool) -> Array:
    """What fitting the support took from each row's score (Bell and McCaffrey, 2002)."""
    weights = equations.terms.curvature
    X = np.column_stack([np.ones(len(weights)), equations.X])
    spread = X @ np.linalg.pinv(X.T @ (weights[:, None] * X), 1e-14, hermitian=True)
    term, total = equations.terms.score, np.zeros(len(weights))
    for coefficient in LEVERAGE_SERIES[searched]:
        sums = design.by_cluster(X * term[:, None])
        sums = sums if design.clusters is None else sums[design.clusters]
        term = weights * np.einsum("ij,ij->i", spread, sums)
        total += coefficient * term
    return total
