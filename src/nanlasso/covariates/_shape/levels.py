"""Probabilities for a missing level, as linear discriminant analysis gives them.

Imputing indicators as numbers masks the middle levels (Hastie, Tibshirani and Friedman 2009,
section 4.2). But the same Gaussian says how likely the rest of the row is under each level:

    P(level | observed) ~ P(level) N(e; conditional moments) / N(e; marginal moments),

where e is the level's indicators. That is Bayes' rule, with the covariance pooled over levels.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..._inputs.parsed import Table
from ..._inputs.schema import Schema
from ..._util.types import Array, Mask
from ..._util.validation import require
from .._fitted.base import Distribution
from .._fitted.gaussian import FittedGaussian
from .._fitted.staged import Staged
from .copula import Copula

#: Each contrast between levels costs a solve. A factor with more keeps its linear probabilities.
MOST_CONTRASTS = 24
#: An ordered factor's levels differ in the other columns along a polynomial of this degree.
ORDERED_CONTRASTS = 3


@dataclass(frozen=True)
class Categorical:
    """A column of `n_levels`, whose indicators begin at feature `start`."""

    start: int
    n_levels: int
    ordered: bool
    #: The log odds are multiplied by `gain`, and then each level's offset, if any, is added.
    gain: float = 1.0
    offsets: tuple[float, ...] = ()

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.indicators.shape[1])

    @cached_property
    def indicators(self) -> Array:
        """A row for each level. Of two levels, only the second has an indicator."""
        return np.eye(self.n_levels)[:, int(self.n_levels == 2) :]

    @property
    def n_contrasts(self) -> int:
        return min(self.n_levels - 1, ORDERED_CONTRASTS if self.ordered else self.n_levels)

    @cached_property
    def contrasts(self) -> Array:
        """Orthonormal columns that sum to 0 over the levels, the smoothest first."""
        places = (np.arange(self.n_levels) + 0.5) / self.n_levels
        degrees = np.arange(self.n_contrasts + 1)
        basis = (
            np.vander(places, len(degrees), True)
            if self.ordered
            else np.cos(np.pi * np.outer(places, degrees))
        )
        return self.indicators.T @ np.linalg.qr(basis)[0][:, 1:]


def categoricals(schema: Schema) -> tuple[Categorical, ...]:
    spans = schema.spans if schema.categories else []
    return tuple(
        Categorical(span.start, len(column.levels), column.ordered)
        for column, span in spans
        if column.levels and len(column.levels) > 1
    )


def with_levels(model: Distribution, factors: tuple[Categorical, ...]) -> Distribution:
    """The model, with each of its Gaussians giving probabilities for these factors' levels."""
    factors = tuple(factor for factor in factors if factor.n_contrasts <= MOST_CONTRASTS)

    def wrapped(gaussian: FittedGaussian) -> Distribution:
        if gaussian.bounds is not None:  # Bayes' rule needs the indicators' plain means
            bounds = gaussian.bounds.copy()
            for factor in factors:
                bounds[:, factor.span] = [[-np.inf], [np.inf]]
            gaussian = replace(gaussian, bounds=bounds)
        return Levels(gaussian, factors)

    return model.map_gaussians(wrapped) if factors else model


@dataclass(frozen=True, eq=False)
class Levels(Staged):
    """`rest`, with each missing level settled first. Factors are independent given the row."""

    factors: tuple[Categorical, ...]
    #: Gives the probabilities in place of `rest`, as the means of its latent indicators.
    judge: Copula | None = None

    def validate(self) -> None:
        require(self.judge is None or self.judge.n_features == self.n_features, "levels")
        for factor in self.factors:
            require(0 < factor.n_contrasts <= MOST_CONTRASTS, "levels")
            require(len(factor.offsets) in (0, factor.n_levels), "levels")
            require(np.isfinite([factor.gain, *factor.offsets]).all(), "levels")
            require(factor.n_levels <= self.n_features + 1, "levels")
            require(0 <= factor.start < factor.span.stop <= self.n_features, "levels")

    def settled_moments(self, block: Table, coef: Array | None) -> tuple[Array, Array]:
        means, seconds = np.array(block.values, np.float64), np.zeros(block.values.shape)
        for factor, rows, chances in self._chances(block):
            means[rows, factor.span] = mean = chances @ factor.indicators
            if coef is None:
                seconds[rows, factor.span] = np.sqrt(mean * (1 - mean).clip(0))
            else:
                own = coef[factor.span]
                seconds[rows, factor.span] = mean * (own - (mean @ own)[:, None])
        return means, seconds

    def settled_draw(self, block: Table, rng: np.random.Generator) -> Array:
        out = np.array(block.values, np.float64)
        for factor, rows, chances in self._chances(block):
            out[rows, factor.span] = factor.indicators[drawn_levels(chances, rng)]
        return out

    def _chances(self, block: Table) -> list[tuple[Categorical, Mask, Array]]:
        """For each factor that is missing from some rows, those rows and its levels' chances."""
        found, judged = [], self._judged(block)
        for factor in self.factors:
            rows = np.isnan(block.values[:, factor.span]).all(axis=1)
            if judged is not None:
                found.append((factor, rows, level_chances(judged[rows, factor.span]).clip(0, 1)))
            elif rows.any():
                # A last row with nothing observed gives the marginal moments.
                values = np.vstack([block.values[rows], np.full(self.n_features, np.nan)])
                found.append((factor, rows, self._posterior(factor, Table(values, block.schema))))
        return found

    def _judged(self, block: Table) -> Array | None:
        if self.judge is None:
            return None
        Z = self.judge.transform.latent(block.values)
        rows = np.isnan(Z[:, [factor.start for factor in self.factors]]).any(axis=1)
        if rows.any():
            Z[rows] = self.judge.latent.completed(Table(Z[rows], block.schema))
        return Z

    def _posterior(self, factor: Categorical, table: Table) -> Array:
        contrasts, span = factor.contrasts, factor.span
        means = self.rest.completed(table)[:, span]
        coefs = np.zeros((factor.n_contrasts, self.n_features))
        coefs[:, span] = contrasts.T
        covariances = np.stack(
            [self.rest.contrast_covariances(table, coef)[:, span] @ contrasts for coef in coefs], 1
        )
        errors = (factor.indicators - means[:, None]) @ contrasts
        precisions = np.linalg.inv(covariances + 1e-9 * np.eye(factor.n_contrasts))
        distances = np.sum(errors @ precisions * errors, axis=2)
        prior = np.maximum(level_chances(means[-1:]), 1e-4)
        logs = np.log(prior) - (distances[:-1] - distances[-1]) / 2
        logs = factor.gain * logs + (factor.offsets or 0)
        odds = np.exp(logs - logs.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


def level_chances(indicators: Array) -> Array:
    """Each level's probability, from the means of its factor's indicators."""
    return np.hstack([1 - indicators, indicators]) if indicators.shape[1] == 1 else indicators


def drawn_levels(chances: Array, rng: np.random.Generator) -> np.ndarray:
    cumulative = np.cumsum(chances, axis=1)
    return np.sum(cumulative < rng.random((len(chances), 1)) * cumulative[:, -1:], axis=1)
