"""The estimating equations of the coefficients, and their Jacobian.

A direction theta gives the equation sum_i theta's_i = 0, for the rows' scores s_i. The intercept,
the noise and the baseline hazard are profiled out, so that their errors do not move it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._solver.risk_sets import RiskSets
from .._util.threads import even_blocks, parallel_map
from .._util.types import Array, Indices
from .likelihood import MOST_STEPS, TINY, Likelihood, Terms

#: The baseline hazard's response to a direction is iterated until it moves by less than this share.
SETTLED = 1e-3


class Instruments(NamedTuple):
    """For some directions theta, a column each."""

    #: Each of the equations' `sources` times theta, less what the other parameters can absorb.
    parts: list[Array]
    #: Each row's term in the equation.
    scores: Array


@dataclass(frozen=True)
class Equations:
    """At one value of the coefficients. Everything is in standardised units."""

    likelihood: Likelihood
    terms: Terms
    #: The completed rows.
    X: Array
    #: Cov(x, eta | observed), or None for a complete table.
    covariances: Array | None
    #: For the full likelihood: draws of x - E[x | observed], whose squares sum to its covariance.
    deviations: tuple[Array, ...] = ()

    def on(self, columns: Indices) -> "Equations":
        return replace(
            self,
            X=self.X.take(columns, axis=1),
            covariances=None
            if self.covariances is None
            else self.covariances.take(columns, axis=1),
            deviations=tuple(part.take(columns, axis=1) for part in self.deviations),
        )

    @property
    def sources(self) -> list[Array]:
        """The matrices that a direction multiplies."""
        if self.covariances is None or not self.likelihood.full:
            return [self.X]
        return [self.X, self.covariances, *self.deviations]

    @cached_property
    def slopes(self) -> list[Array]:
        """The Jacobian, with its sign changed, is the sum of part' slope over the sources."""
        terms, X, c = self.terms, self.X, self.covariances
        slopes = [terms.curvature[:, None] * X]
        if c is not None:
            slopes[0] += terms.cross[:, None] * c
            if self.likelihood.full:
                slopes.append(terms.cross[:, None] * X + terms.spread_curvature[:, None] * c)
                slopes += [-terms.spread_score[:, None] * part for part in self.deviations]
        return slopes

    def instruments(self, parts: list[Array]) -> Instruments:
        """From each source times the directions."""
        terms, parts = self.terms, list(parts)
        pull = terms.curvature[:, None] * parts[0]
        if len(parts) > 1:
            pull += terms.cross[:, None] * parts[1]
        scores = np.zeros(pull.shape)
        if self.likelihood.family.name == "cox":
            sets, blocks = self.likelihood.risk_sets(terms), even_blocks(*pull.T.shape)
            found = parallel_map(lambda some: self._baseline_response(sets, pull[:, some]), blocks)
            shift, scores = map(np.hstack, zip(*found, strict=True)) if found else (0.0, scores)
        elif self.likelihood.family.name == "gaussian" and len(parts) > 1:
            # The noise is to the spread what the intercept is to the mean.
            sums = terms.curvature.sum(), terms.cross.sum(), terms.spread_curvature.sum()
            spread = terms.cross @ parts[0] + terms.spread_curvature @ parts[1]
            shift, noise = np.linalg.solve([sums[:2], sums[1:]], [pull.sum(axis=0), spread])
            parts[1] = parts[1] - noise
        else:
            shift = pull.sum(axis=0) / max(terms.curvature.sum(), TINY)
        parts[0] = parts[0] - shift
        scores += terms.score[:, None] * parts[0]
        if len(parts) > 1:
            scores += terms.spread_score[:, None] * parts[1]
        return Instruments(parts, scores)

    def jacobian(self, instruments: Instruments) -> Array:
        """A row for each direction, and a column for each of X's."""
        return np.sum([a.T @ b for a, b in zip(instruments.parts, self.slopes, strict=True)], 0)

    def _baseline_response(self, sets: RiskSets, pull: Array) -> tuple[Array, Array]:
        """The change in each row's log cumulative hazard, and the rest of the baseline's score.

        The log hazard moves by the risk set's mean of z = (pull + lost shift) / expected, where
        `lost` is the curvature that the frailty takes. With none, this is Cox's own centring.
        """
        terms = self.terms
        expected = terms.complete_curvature[:, None] + TINY
        lost = expected - terms.curvature[:, None]
        shift = np.zeros(pull.shape)
        for _ in range(MOST_STEPS):
            z = (pull + lost * shift) / expected
            before, shift = shift, sets.followed_means(z)
            if self.covariances is None or np.vdot(d := shift - before, d) <= SETTLED**2 * np.vdot(
                z, z
            ):
                break
        return shift, sets.score_residuals(z) - terms.score[:, None] * (z - shift)
