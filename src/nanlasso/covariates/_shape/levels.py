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
from ..._util.threads import BLOCK_ENTRIES, even_blocks
from ..._util.types import Array, Indices
from ..._util.validation import require
from .._fitted.average import Average
from .._fitted.base import Distribution
from .._fitted.gaussian import FittedGaussian
from .._fitted.staged import Staged
from .._laws.dense import DenseLaw
from .blocks import MOST_INVERTED, covariance_blocks
from .copula import Copula
from .transform import KNOTS

#: A row costs the cube of a factor's contrasts. One with more keeps its linear probabilities.
MOST_CONTRASTS = 32
#: A table too wide for inverses takes a solve for each indicator. With more indicators than this
#: that costs over twenty imputations, and all its factors keep their linear probabilities.
MOST_SOLVED = 128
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

    def distances(self, means: Array, covariances: Array) -> Array:
        """Each level's squared Mahalanobis distance from each row's means, in the contrasts."""
        contrasts = self.contrasts
        errors = contrasts.T @ (self.indicators.T - means[..., None])
        reduced = contrasts.T @ covariances @ contrasts + 1e-9 * np.eye(self.n_contrasts)
        return np.sum(errors * np.linalg.solve(reduced, errors), axis=1)


def categoricals(schema: Schema) -> tuple[Categorical, ...]:
    spans = schema.spans if schema.categories else []
    return tuple(
        Categorical(span.start, len(column.levels), column.ordered)
        for column, span in spans
        if column.levels and len(column.levels) > 1
    )


def affordable(factors: tuple[Categorical, ...], n_features: int) -> tuple[Categorical, ...]:
    """Those of the factors whose levels get discriminant analysis."""
    factors = tuple(factor for factor in factors if factor.n_contrasts <= MOST_CONTRASTS)
    n_indicators = sum(factor.indicators.shape[1] for factor in factors)
    return factors if n_features <= MOST_INVERTED or n_indicators <= MOST_SOLVED else ()


def with_levels(model: Distribution, factors: tuple[Categorical, ...]) -> Distribution:
    """The model, with probabilities for these factors' levels wherever it is not a mixture."""
    factors = affordable(factors, model.n_features)
    if not factors or isinstance(model, Levels):
        return model
    parts = (model.first, model.second) if isinstance(model, Average) else (model,)
    if isinstance(model, Copula) or all(isinstance(part, FittedGaussian) for part in parts):
        return Levels(model, factors)
    return model.map_parts(lambda part: with_levels(part, factors))


@dataclass(frozen=True, eq=False)
class Levels(Staged):
    """`rest`, with each missing level settled first. Factors are independent given the row."""

    factors: tuple[Categorical, ...]
    #: Gives the probabilities, if not `rest`. Its transform must be linear in the indicators.
    judge: Copula | None = None

    def validate(self) -> None:
        require(self._gaussian.n_features == self.n_features, "levels")
        for factor in self.factors:
            require(0 < factor.n_contrasts <= MOST_CONTRASTS, "levels")
            require(len(factor.offsets) in (0, factor.n_levels), "levels")
            require(np.isfinite([factor.gain, *factor.offsets]).all(), "levels")
            require(factor.n_levels <= self.n_features + 1, "levels")
            require(0 <= factor.start < factor.span.stop <= self.n_features, "levels")

    def blocks(self, n_rows: int) -> list[slice]:
        entries = sum(factor.n_levels**2 for factor in self.factors)
        return max(
            self.rest.blocks(n_rows), even_blocks(n_rows, entries, 8 * BLOCK_ENTRIES), key=len
        )

    def settled_moments(self, block: Table, coef: Array | None) -> tuple[Array, Array]:
        means, seconds = np.array(block.values, np.float64), np.zeros(block.values.shape)
        for factor, rows, chances in self.chances(block):
            means[rows, factor.span] = mean = chances @ factor.indicators
            if coef is None:
                seconds[rows, factor.span] = np.sqrt(mean * (1 - mean).clip(0))
            else:
                own = coef[factor.span]
                seconds[rows, factor.span] = mean * (own - (mean @ own)[:, None])
        return means, seconds

    def settled_draw(self, block: Table, rng: np.random.Generator) -> Array:
        out = np.array(block.values, np.float64)
        for factor, rows, chances in self.chances(block):
            out[rows, factor.span] = factor.indicators[drawn_levels(chances, rng)]
        return out

    def chances(self, block: Table) -> list[tuple[Categorical, Indices, Array]]:
        """For each factor that is missing from some rows, those rows and its levels' chances."""
        lacking = np.array(
            [np.isnan(block.values[:, each.span]).all(axis=1) for each in self.factors]
        )
        rows, factors = np.flatnonzero(lacking.any(axis=0)), np.flatnonzero(lacking.any(axis=1))
        if not len(rows):
            return []
        means, covariances = self._moments(block.values[rows], factors)
        found = []
        for k, own in zip(factors, covariances, strict=True):
            factor, which = self.factors[k], lacking[k, rows]
            marginal = self._marginal[0][:, factor.span], self._marginal[1][k]
            logs = factor.distances(*marginal) - factor.distances(
                means[which, factor.span], own[which]
            )
            logs = logs / 2 + np.log(np.maximum(level_chances(marginal[0]), 1e-4))
            logs = factor.gain * logs + (factor.offsets or 0)
            odds = np.exp(logs - logs.max(axis=1, keepdims=True))
            found.append((factor, rows[which], odds / odds.sum(axis=1, keepdims=True)))
        return found

    @cached_property
    def _copula(self) -> Copula | None:
        return self.judge or (self.rest if isinstance(self.rest, Copula) else None)

    @cached_property
    def _gaussian(self) -> FittedGaussian:
        """A dense one if there is one, and free of bounds, as Bayes' rule needs the plain means."""
        gaussians = (self._copula.latent if self._copula else self.rest).gaussians()
        return replace(max(gaussians, key=lambda each: isinstance(each.law, DenseLaw)), bounds=None)

    @cached_property
    def _marginal(self) -> tuple[Array, list[Array]]:
        return self._moments(np.full((1, self.n_features), np.nan), np.arange(len(self.factors)))

    def _moments(self, X: np.ndarray, factors: Indices) -> tuple[Array, list[Array]]:
        """The Gaussian's conditional means, and its covariances of these factors' indicators."""
        copula, spans = self._copula, [self.factors[k].span for k in factors]
        table = Table(copula.transform.latent(X) if copula else X, Schema(self.n_features))
        means, blocks = (
            self._gaussian.completed(table),
            covariance_blocks(self._gaussian, table, spans),
        )
        if not copula:
            return means, blocks
        slopes = np.ptp(copula.transform.values, axis=1) / np.ptp(KNOTS)
        scaled = [
            own * np.outer(slopes[span], slopes[span])
            for own, span in zip(blocks, spans, strict=True)
        ]
        return copula.transform.original(means), scaled


def level_chances(indicators: Array) -> Array:
    """Each level's probability, from the means of its factor's indicators."""
    return np.hstack([1 - indicators, indicators]) if indicators.shape[1] == 1 else indicators


def drawn_levels(chances: Array, rng: np.random.Generator) -> np.ndarray:
    cumulative = np.cumsum(chances, axis=1)
    return np.sum(cumulative < rng.random((len(chances), 1)) * cumulative[:, -1:], axis=1)
