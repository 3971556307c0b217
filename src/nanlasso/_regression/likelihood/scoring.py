"""Maximising the penalised likelihood by Fisher scoring. Each step is one LASSO."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..._missingness.likelihood import EXTRA_COLUMNS, Expansion, Likelihood
from ..._solver.families import GAUSSIAN
from ..._solver.problem import Settings
from ..._solver.results import Solution
from ..._util.progress import track
from ..._util.rows import random_indices
from ..._util.threads import row_blocks
from ..._util.types import Array, Indices
from ..samples import GramSample, RowSample

#: With this many rows a column, a fold has next to no say in where the likelihood is expanded.
TALL = 20
#: A tall table's pilot uses that many rows, or this many if more.
PILOT_ROWS = 5000
#: The pilot's penalty falls by this factor a step, at most this many times, while each new
#: coefficient gains this much deviance. A sparser pilot would hide the law's bias from the
#: correction of its means.
PILOT_FACTOR, PILOT_STEPS, PILOT_GAIN = 2.0, 14, 1.7
#: It also stops where a binary y has this share of its null deviance left. The classes are then
#: nearly separated, and an expansion further on would misjudge the whole of the path before it.
SEPARATED = 0.25
#: Scoring stops at a step of this many standard errors, in the mean over the coefficients.
SETTLED, MOST_STEPS = 0.2, 12
#: Those are of at most this many rows, as the covariates' law is learned from a sample too.
ENOUGH_ROWS = 20_000
#: A step is cut or stretched by the secant rule, within these multiples.
STEP_LIMITS = 0.2, 2.5
#: Near separation a step can overshoot wildly. One that raises a binary y's penalised deviance by
#: this factor is quartered, at most this many times.
OVERSHOT, MOST_CUTS = 1.02, 5


@dataclass(frozen=True)
class Step:
    """An expansion as a sample for the solver. Its solutions end with the `EXTRA_COLUMNS`."""

    expansion: Expansion

    @cached_property
    def sample(self) -> RowSample | GramSample:
        """Of the training rows."""
        train = self.expansion.train
        return self.products(train) if self.by_products else self.rows(train)

    @property
    def by_products(self) -> bool:
        data = self.expansion.likelihood
        return data.family is GAUSSIAN and is_tall(data)

    def rows(self, index: Indices) -> RowSample:
        X, y, weights, offset = self.expansion.working(index)
        family = self.expansion.likelihood.family
        return RowSample(X, y, weights, np.arange(len(X)), False, family, offset)

    def products(self, index: Indices) -> GramSample:
        width = len(self.expansion.coef)
        first, *others = row_blocks(len(index), width, max(1 << 16, 256 * width))
        return sum(
            (self.rows(index[rows]).products() for rows in others),
            self.rows(index[first]).products(),
        )

    def length(self, move: Array) -> float:
        """The squared length of a move of the coefficients, in standard errors."""
        expansion, used = self.expansion, np.flatnonzero(move)
        if isinstance(sample := self.sample, GramSample):
            square = move[used] @ sample.matrix[np.ix_(used, used)] @ move[used]
        else:
            # A binary y has a variance of at most 1/4.
            curvature = 1 if sample.family is GAUSSIAN else 0.25
            square = curvature * sample.weights @ (sample.X[:, used] @ move[used]) ** 2
        return float(
            square / sample.weight * min(len(expansion.train), ENOUGH_ROWS) / expansion.dispersion
        )


def is_tall(likelihood: Likelihood) -> bool:
    n, p = likelihood.X.shape
    return n >= TALL * p


def widened(settings: Settings, n_features: int) -> Settings:
    """With no penalty on an expansion's extra columns."""
    factor = np.ones(n_features) if settings.penalty_factor is None else settings.penalty_factor
    return replace(settings, penalty_factor=np.pad(factor, (0, EXTRA_COLUMNS)))


def step_at(likelihood: Likelihood, point: Array, train: Indices | None = None) -> Step:
    """`point` holds the coefficients and then the extra columns' own."""
    return Step(likelihood.at(point[:-EXTRA_COLUMNS], float(point[-EXTRA_COLUMNS]), train))


def first_step(likelihood: Likelihood) -> Step:
    """At zero, where the expansion is the plain regression."""
    point = np.zeros(likelihood.X.shape[1] + EXTRA_COLUMNS)
    if likelihood.family is GAUSSIAN and likelihood.fit_intercept:
        point[-EXTRA_COLUMNS] = np.average(likelihood.y, weights=likelihood.weights)
    return step_at(likelihood, point)


def pilot(likelihood: Likelihood, settings: Settings) -> tuple[Step, float]:
    """A step near the solution at a reasonable penalty, which an information criterion picks."""
    n, p = likelihood.X.shape
    size = min(n, max(TALL * p, PILOT_ROWS))
    some = likelihood if size == n else likelihood.subset(random_indices(n, size))
    if some is not likelihood and np.ptp(some.y) == 0:
        some, size = likelihood, n
    step = first_step(some)
    alpha = float(step.sample.problem(settings).grid(1)[0]) / PILOT_FACTOR
    best = np.inf
    least = -np.inf if some.family is GAUSSIAN else SEPARATED * _null_deviance(some)
    for _ in range(PILOT_STEPS):
        found = step.sample.problem(settings).solve(alpha / PILOT_FACTOR)
        count = np.count_nonzero(found.coef)
        if count > size / 2 and best < np.inf:
            break
        following = step_at(some, found.coef)
        cost = PILOT_GAIN * count / max(size - count, 1)
        if (criterion := following.expansion.deviance() + cost) >= best:
            break
        step, alpha, best = following, found.alpha, criterion
        if criterion - cost < least:
            break
    if some is likelihood:
        return step, alpha
    point = settle(step, alpha, settings)[1].coef
    return step_at(likelihood, point), alpha * (size / n) ** 0.5


def _null_deviance(binary: Likelihood) -> float:
    share = np.average(binary.y, weights=binary.weights)
    return float(-2 * (share * np.log(share) + (1 - share) * np.log1p(-share)))


def settle(
    step: Step, alpha: float, settings: Settings, in_sigmas: bool = False
) -> tuple[Step, Solution]:
    """The last step, and its solution, which is then the penalised likelihood's own.

    With `in_sigmas` the penalty is `alpha` times the noise, as in the square-root LASSO.
    """
    last_move, stride = None, 1.0
    for count in track(range(MOST_STEPS), "likelihood"):
        expansion = step.expansion
        unit = expansion.dispersion**0.5 if in_sigmas else 1.0
        found = step.sample.problem(settings).solve(alpha * unit)
        point = np.append(expansion.coef, [expansion.intercept, 0])
        move = np.append((found.coef - point)[:-1], 0)
        small = step.length(move) <= SETTLED**2 * max(int(np.count_nonzero(found.coef)), 1)
        if small or count == MOST_STEPS - 1:
            break
        if last_move is not None:
            # The stride that would have brought the last move's direction to rest.
            slowing = 1 - move @ last_move / (last_move @ last_move)
            stride = float(np.clip(stride / slowing, *STEP_LIMITS)) if slowing > 0 else 1.0
        last_move = move
        target = np.where(found.coef != 0, point + stride * move, 0)
        step = _towards(expansion, target, alpha, settings)
    return step, found


def _towards(start: Expansion, target: Array, alpha: float, settings: Settings) -> Step:
    """The step at `target`, or at a point on the way if that is clearly worse than `start`."""
    assert settings.penalty_factor is not None
    factors, mix = settings.penalty_factor[:-EXTRA_COLUMNS], settings.l1_ratio

    def objective(at: Expansion) -> float:
        penalty = factors @ (2 * mix * np.abs(at.coef) + (1 - mix) * at.coef**2)
        return float(at.deviance() + alpha * penalty)

    likelihood, point = start.likelihood, np.append(start.coef, [start.intercept, 0])
    step = step_at(likelihood, target)
    for cuts in range(1, 1 + MOST_CUTS * (likelihood.family is not GAUSSIAN)):
        if objective(step.expansion) <= OVERSHOT * objective(start):
            break
        step = step_at(likelihood, point + (target - point) / 4**cuts)
    return step
