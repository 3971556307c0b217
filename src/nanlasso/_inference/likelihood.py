"""Each row's log likelihood of y given its observed entries, and the derivatives of that.

Given those entries, the linear predictor is taken to be normal with mean m and variance q, so
l(m, q) = log E p(y | eta). The heat equation, dl/dq = (l'' + l'^2) / 2, turns the first four
derivatives in m into all that a Newton step needs.
"""

from dataclasses import dataclass, replace

import numpy as np

from .._solver.families import Cox, Family
from .._solver.risk_sets import RiskSets
from .._util.quadrature import normal_nodes
from .._util.types import Array

#: Nodes of the Gauss-Hermite rule, which is centred on each row's mode (Liu and Pierce, 1994).
N_NODES = 11
#: The intercept, the noise and the baseline hazard are iterated until they move less than this.
SETTLED, MOST_STEPS = 1e-4, 50
#: The noise in y is at least this share of the residuals' variance, so no row takes all the weight.
LEAST_NOISE = 0.03
TINY = 1e-300


@dataclass(frozen=True)
class Terms:
    """Derivatives of the rows' log likelihoods, times the rows' weights.

    With x the completed row and c = Cov(x, eta), a row's score is `score` x + `spread_score` c.
    """

    #: dl/dm, and 2 dl/dq
    score: Array
    spread_score: Array
    #: The slopes, with their signs changed, of `score` in m and in q / 2, and of `spread_score`.
    curvature: Array
    cross: Array
    spread_curvature: Array
    #: What `curvature` would be if eta were known.
    complete_curvature: Array


@dataclass(frozen=True)
class Likelihood:
    """The outcome, and its parameters other than the coefficients."""

    family: Family
    y: Array
    weights: Array
    offset: Array | float
    #: Whether the whole likelihood is used, as missing entries that depend on y require. If not,
    #: only y's mean or hazard must be right, and not its spread.
    full: bool = False
    #: The intercept, or for Cox each row's log cumulative baseline hazard.
    base: Array | float = 0.0
    #: The variance of a Gaussian y, given the whole row.
    noise: float = 1.0

    def started(self) -> "Likelihood":
        """A Poisson intercept can be far from 0, so it starts at the null model's."""
        if self.family.name != "poisson":
            return self
        top = np.max(self.offset)
        exposure = self.weights * np.exp(self.offset - top)
        return replace(self, base=np.log(self.weights @ self.y / exposure.sum()) - top)

    def terms(self, m: Array, q: Array) -> Terms:
        eta, name = m + self.offset + self.base, self.family.name
        zero = np.zeros(len(m))
        if name == "gaussian":
            precision = 1 / (self.noise + q)
            k1, k2, k3, k4 = (self.y - eta) * precision, -precision, zero, zero
            complete = zero + 1 / self.noise
        elif name == "poisson" and not self.full:
            mean = self.family.mean(eta + q / 2)
            share = self.weights / (1 + mean * np.expm1(np.minimum(q, 50)))
            weight = share * mean
            return Terms(share * (self.y - mean), zero, weight, weight, zero, weight)
        else:
            k1, k2, k3, k4, complete = self._by_quadrature(eta, q)
        cross = zero if name == "gaussian" and not self.full else -(k3 + 2 * k1 * k2)
        bend = -(k4 + 2 * k2**2 + 4 * k1 * k3 + 4 * k1**2 * k2)
        parts = k1, k2 + k1**2, np.maximum(-k2, 0), cross, bend, complete
        return Terms(*(self.weights * part for part in parts))

    def log_density(self, m: Array) -> Array:
        """log p(y | the whole row), less its greatest value over all rows of X."""
        eta = m + self.offset + self.base
        if self.family.name == "cox":
            return self.y[:, 1] * (eta + 1) - self.family.mean(eta)
        return -self.family.row_deviance(self.y, eta) / (2 * self.noise)

    def refitted(self, m: Array, q: Array) -> "Likelihood":
        """With the intercept and noise, or the baseline hazard, that suit these predictors."""
        current = self
        for _ in range(MOST_STEPS):
            current, moved = current._improved(m, q)
            if moved < SETTLED:
                break
        return current

    def _improved(self, m: Array, q: Array) -> tuple["Likelihood", float]:
        terms = self.terms(m, q)
        if isinstance(self.family, Cox):
            risk = self._log_risk(terms) if np.ndim(self.base) else m + self.offset
            expected = self.family.curvature(self.y, risk, self.weights)
            base = np.where(expected > 0, np.log(expected + TINY) - risk, np.log(TINY))
            return replace(self, base=base), float(np.abs(base - self.base).max())
        step = float(terms.score.sum() / max(terms.curvature.sum(), TINY))
        if self.family.name != "gaussian":
            return replace(self, base=self.base + np.clip(step, -2, 2)), abs(step)
        squares = (self.y - m - self.offset - self.base - step) ** 2
        least = max(LEAST_NOISE * np.average(squares, weights=self.weights), 1e-60)
        noise = max(np.average(squares - q, weights=terms.curvature**2 / self.weights), least)
        return replace(self, base=self.base + step, noise=noise), abs(noise / self.noise - 1)

    def _log_risk(self, terms: Terms) -> Array:
        """log E[exp(eta) | the row's time and event]"""
        return np.log(terms.complete_curvature / self.weights + TINY) - self.base

    def risk_sets(self, terms: Terms) -> RiskSets:
        assert isinstance(self.family, Cox)
        return RiskSets(self.y, self._log_risk(terms), self.weights, self.family.ties == "efron")

    def _by_quadrature(self, eta: Array, q: Array) -> Array:
        """The four derivatives in m, and the mean of the complete curvature given y."""
        y = self.y[:, 1] if self.y.ndim == 2 else self.y
        out = np.array(self._slopes(y, eta))[[0, 1, 2, 3, 1]]
        if len(rows := np.flatnonzero(q > 0)):
            y, eta, q = y[rows, None], eta[rows, None], q[rows, None]
            nodes, shares = self._posterior(y, eta, q)
            g1, g2, g3, g4 = self._slopes(y, nodes)

            def mean(values: Array) -> Array:
                return np.einsum("ij,ij->i", shares, values)

            k1, bend = mean(g1), mean(g2)
            g1 = g1 - k1[:, None]
            square = g1 * g1
            k2 = bend + mean(square)
            k3 = mean(g3 + g1 * (3 * g2 + square))
            k4 = mean(g4 + 4 * g1 * g3 + 3 * g2 * g2 + square * (6 * g2 + square)) - 3 * k2**2
            out[:, rows] = k1, k2, k3, k4, bend
        out[4] *= -1
        return out

    def _posterior(self, y: Array, m: Array, q: Array) -> tuple[Array, Array]:
        """Nodes for eta given y, and their probabilities."""
        mode = m
        for _ in range(MOST_STEPS):
            g1, g2, _, _ = self._slopes(y, mode)
            step = np.clip((q * g1 - (mode - m)) / (1 - q * g2), -1, 1)
            mode = mode + step
            if np.abs(step).max() < 0.05:
                break
        points, masses = normal_nodes(N_NODES)
        log_weights = np.log(masses) + points**2 / 2  # for a plain integral
        nodes = mode + np.sqrt(q / (1 - q * g2)) * points
        binary = self.family.name == "binomial"
        cumulant = np.logaddexp(0, nodes) if binary else self.family.mean(nodes)
        logs = log_weights + y * nodes - cumulant - (nodes - m) ** 2 / (2 * q)
        shares = np.exp(logs - logs.max(axis=1, keepdims=True))
        return nodes, shares / shares.sum(axis=1, keepdims=True)

    def _slopes(self, y: Array, eta: Array) -> tuple[Array, Array, Array, Array]:
        """The derivatives of log p(y | eta). Given its baseline, Cox's event is a Poisson count."""
        mean = self.family.mean(eta)
        if self.family.name != "binomial":
            return y - mean, -mean, -mean, -mean
        variance = mean * (1 - mean)
        return y - mean, -variance, variance * (2 * mean - 1), variance * (6 * variance - 1)
