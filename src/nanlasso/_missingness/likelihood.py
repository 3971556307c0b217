"""The likelihood of y given a row's observed entries, and its expansion as a plain regression.

Let x be the completed row and C the covariance of its missing entries. Under coefficients b, the
linear predictor has mean m = x'b + intercept and variance q = b'Cb. So, given what is observed,

    a Gaussian y   is normal, with mean m and variance v = sigma^2 + q
    a binary y     has log odds s m, for s = 1 / sqrt(1 + pi q / 8) (MacKay, 1992)

The whole of the likelihood's gradient counts, its part through q included: only then does it have
mean zero whatever y does to the missing entries (Rubin, 1976). That part needs g = Cb alone.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._solver.families import GAUSSIAN, Family
from .._util.threads import parallel_map, row_blocks
from .._util.types import Array, Indices
from ..covariates._conditional import Conditional

#: sigma^2 is at least this share of the mean squared residual, which bounds the rows' weights.
LEAST_NOISE = 0.01
NOISE_STEPS = 8
#: As evidence of a variance, a squared residual counts for at most this many. Otherwise one wild y
#: in a row with missing entries would be explained by huge coefficients.
LARGEST_SQUARE = 16.0
#: An expansion has these unpenalised columns after those of X: the intercept, and sigma^2.
EXTRA_COLUMNS = 2


class Working(NamedTuple):
    """The data of a plain regression of the same family, with no intercept of its own."""

    X: np.ndarray
    y: Array
    weights: Array
    offset: Array | None


@dataclass(frozen=True)
class Likelihood:
    """Of a Gaussian or binary y. X is the mean of `rows`, shifted and multiplied by `gain`."""

    rows: Conditional
    gain: Array
    X: Array
    y: Array
    weights: Array
    family: Family = GAUSSIAN
    #: For a binary y.
    offset: Array | None = None
    fit_intercept: bool = True
    #: Of an expansion's tables.
    dtype: type[np.floating] = np.float64

    def subset(self, index: Indices) -> "Likelihood":
        return replace(
            self,
            rows=replace(self.rows, table=self.rows.table.rows(index)),
            X=self.X[index],
            y=self.y[index],
            weights=self.weights[index],
            offset=None if self.offset is None else self.offset[index],
        )

    def at(self, coef: Array, intercept: float, train: Indices | None = None) -> "Expansion":
        """About these coefficients, which were fitted to the rows `train`, or to all."""
        g, law, table = np.zeros(self.X.shape, self.dtype), self.rows.distribution, self.rows.table

        def fill(rows: slice) -> None:
            g[rows] = law.contrast_covariances(table.rows(rows), coef * self.gain) * self.gain

        parallel_map(fill, law.blocks(len(g)) if coef.any() else ())
        return Expansion(self, coef, intercept, g, np.arange(len(g)) if train is None else train)


@dataclass(frozen=True)
class Expansion:
    """The likelihood near `coef`. Every array has all the rows, but only `train` informs sigma."""

    likelihood: Likelihood
    coef: Array
    intercept: float
    #: Each row's Cov(x, x'coef).
    g: np.ndarray
    train: Indices

    @cached_property
    def mean(self) -> Array:
        data = self.likelihood
        return data.X @ self.coef + (self.intercept + (0 if data.offset is None else data.offset))

    @cached_property
    def q(self) -> Array:
        return np.maximum(np.einsum("ij,j->i", self.g, self.coef), 0)

    @cached_property
    def noise(self) -> float:
        """sigma^2, by Fisher scoring."""
        weights, q = self.likelihood.weights[self.train], self.q[self.train]
        squares = self._squares[self.train]
        noise = max(float(np.average(squares, weights=weights)), np.finfo(np.float64).tiny)
        least = LEAST_NOISE * noise
        for _ in range(NOISE_STEPS * bool(q.any())):
            excess = np.minimum(squares, LARGEST_SQUARE * (noise + q)) - q
            found = np.average(excess, weights=weights / (1 + q / noise) ** 2)
            noise = max(float(found), noise / 3, least)
        return noise

    @cached_property
    def precision(self) -> Array:
        """Each row's 1 / v, scaled to a mean of 1."""
        relative = 1 / (1 + self.q / self.noise)
        return relative / self._average(relative)

    @cached_property
    def dispersion(self) -> float:
        """What turns the expansion's deviance into a log likelihood: the harmonic mean of v."""
        if self.likelihood.family is not GAUSSIAN:
            return 1.0
        return self.noise / self._average(1 / (1 + self.q / self.noise))

    def deviance(self) -> float:
        """-2 log likelihood for each training row, up to a constant."""
        data = self.likelihood
        if data.family is not GAUSSIAN:
            return self._average(data.family.row_deviance(data.y, attenuation(self.q) * self.mean))
        v = self.noise + self.q
        return self._average(np.log(v) + (data.y - self.mean) ** 2 / v)

    def given_y(self) -> tuple[Array, Array]:
        """Each row's a and c, in E[x | y] = x + a g and Var(x'coef | y) = q - c q^2."""
        data = self.likelihood
        if data.family is GAUSSIAN:
            v = self.noise + self.q
            return (data.y - self.mean) / v, 1 / v
        s = attenuation(self.q)
        eta = s * self.mean
        return s * data.family.score(data.y, eta), s**2 * data.family.curvature(data.y, eta)

    def working(self, index: Indices) -> Working:
        """A regression on these rows with the likelihood's gradient and Fisher information.

        Its loss is scaled so that, with no missing entries, it is the usual one.
        """
        if self.likelihood.family is GAUSSIAN:
            return self._two_rows_each(index)
        # The log odds s m, to first order: ds/db = -s^3 (pi / 8) g.
        data, p = self.likelihood, len(self.coef)
        s, m = attenuation(self.q[index]), self.mean[index]
        X = np.zeros((len(index), p + EXTRA_COLUMNS), data.dtype)
        _add_rows(X[:, :p], data.X, index, s)
        _add_rows(X[:, :p], self.g, index, -np.pi / 8 * s**3 * m)
        X[:, p] = s * data.fit_intercept
        offset = s * m - np.einsum("ij,j->i", X, np.append(self.coef, [self.intercept, 0]))
        return Working(X, data.y[index], data.weights[index], offset)

    def _two_rows_each(self, index: Indices) -> Working:
        """y on x with weight 1 / v, and q + (r^2 - v) / 2 on g with weight 2 / v^2."""
        data, n, p = self.likelihood, len(index), len(self.coef)
        v = self.noise + self.q[index]
        # The two rows share the row's own weight, and the rest is multiplied in.
        first = np.sqrt(2 * self.precision[index])
        second = first * np.sqrt(2 / v)
        X = np.zeros((2 * n, p + EXTRA_COLUMNS), data.dtype)
        _add_rows(X[:n, :p], data.X, index, first)
        _add_rows(X[n:, :p], self.g, index, second)
        X[:n, p], X[n:, p + 1] = first * data.fit_intercept, second * self.noise**0.5
        target = self.q[index] + (np.minimum(self._squares[index], LARGEST_SQUARE * v) - v) / 2
        y = np.concatenate([first * data.y[index], second * target])
        return Working(X, y, np.tile(data.weights[index] / 2, 2), None)

    @cached_property
    def _squares(self) -> Array:
        """The squared residuals, with what fitting took out of them put back."""
        n = len(self.train)
        freedom = max(n - int(np.count_nonzero(self.coef)) - self.likelihood.fit_intercept, n / 4)
        return (self.likelihood.y - self.mean) ** 2 * (n / freedom)

    def _average(self, values: Array) -> float:
        return float(np.average(values[self.train], weights=self.likelihood.weights[self.train]))


def _add_rows(out: np.ndarray, table: np.ndarray, index: Indices, factors: Array) -> None:
    """out += table[index], each row times its factor, with no copy of the table."""
    for rows in row_blocks(*out.shape):
        out[rows] += table[index[rows]] * factors[rows, None]


def attenuation(q: Array) -> Array:
    """What a variance of q in the log odds multiplies them by."""
    return (1 + np.pi / 8 * q) ** -0.5
