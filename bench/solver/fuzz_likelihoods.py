"""Degenerate logistic, Poisson and Cox problems, and an oracle for them that does not use nanlasso.

The oracle takes each loss from its definition, in extended precision. It refutes a certificate by
finding a better solution, with L-BFGS-B, and decides separation by a linear program.
"""

import numpy as np
from scipy.optimize import linprog, minimize
from solver.fuzz_oracle import Long, Oracle
from solver.fuzz_problems import Draw, objective_options, regression

LOSSES = ("binomial", "poisson", "efron", "breslow")


def likelihood_problem(draw: Draw) -> tuple[np.ndarray, np.ndarray, dict]:
    """X, y and the options of `lasso`. With no noise, y is separated."""
    rng, loss = draw.rng, draw.one_of("loss", LOSSES)
    X, signal = regression(draw)
    n, signal = len(X), (signal - signal.mean()) / (signal.std() or 1)
    eta = signal * draw.one_of("strength", (0.3, 1, 3, 30))
    noisy = eta + rng.logistic(size=n)
    if loss == "binomial":
        y = 1.0 * (noisy > np.quantile(noisy, draw.one_of("common", (0.5, 0.5, 0.9, 0.99))))
    elif loss == "poisson":
        y = 1.0 * rng.poisson(np.exp(np.minimum(eta + draw.one_of("level", (-2, 0, 3, 15)), 25)))
        y *= draw.one_of("unit", (1, 1, 1, 1e-8, 1e8))
    else:
        times = np.argsort(np.argsort(-noisy)) * draw.one_of("times", (1, 2, 5, n, n)) // n
        y = np.column_stack([times, rng.random(n) < draw.one_of("events", (0.1, 0.7, 1))])
    options = objective_options(draw, *X.shape) | {"family": loss}
    if y.ndim == 2:
        options |= {"family": "cox", "ties": loss}
    if draw.maybe("offset", 0.2):
        options["offset"] = rng.standard_normal(n) * draw.one_of("size", (1, 5))
    return X, y.astype(float), options


class LikelihoodOracle:
    """The objective in the intercept and in the coefficients of columns scaled to norm 1."""

    def __init__(self, X, y, family, ties=None, offset=None, **options):
        self.family, self.efron = family, ties == "efron"
        self.free_intercept = options["fit_intercept"] and family != "cox"
        options["fit_intercept"] |= family == "cox"
        self.squared = Oracle(X, np.arange(len(X)), **options)
        self.squared.weakest = 1e-5  # likelihoods have no SVD solver
        w = np.asarray(options.get("sample_weight", np.ones(len(X))), Long)
        self.y, self.w = y[w > 0].astype(Long), w[w > 0] / w.sum()
        self.offset = 0 if offset is None else offset[w > 0]
        self.means = self.w @ X[w > 0] * options["fit_intercept"]
        self.U = self.squared.A[w > 0] / np.sqrt(self.w)[:, None]
        factor, ratio = options.get("penalty_factor", 1), options.get("l1_ratio", 1)
        self.norms = self.squared.norms
        self.l1, self.l2 = factor * ratio / self.norms, factor * (1 - ratio) / self.norms**2
        if family == "cox":
            self._list_terms()
        level, mean = 0.0, self.w @ self.y
        if self.free_intercept and mean > 0:
            level = self._null_intercept(np.log(mean))
        self.at_zero, slope = self.loss(np.full(len(self.w), level, Long))
        self.alpha_max = float(np.abs(slope @ self.U * self.norms).max())

    def _null_intercept(self, centre):
        low, high = centre - 100, centre + 100
        for _ in range(70):
            middle = (low + high) / 2
            rises = self.loss(np.full(len(self.w), middle))[1].sum() > 0
            low, high = (low, middle) if rises else (middle, high)
        return low

    def _list_terms(self):
        """For each death: how much of each row its risk set holds, and its weight."""
        time, dead = self.y[:, 0], self.y[:, 1] > 0
        tied = (time == time[dead, None]) & dead
        rank = np.tril(tied[:, dead], -1).sum(axis=1) / tied.sum(axis=1) * self.efron
        self.counted = (time >= time[dead, None]) * (1 - tied * rank[:, None]) * self.w
        self.terms = tied @ self.w / tied.sum(axis=1)
        self.perfect = tied @ self.w * (1 - rank)

    def loss(self, eta):
        """Half the mean deviance, and its slope."""
        y, w, eta = self.y, self.w, eta + self.offset
        if self.family == "binomial":
            sign = 1 - 2 * y
            return w @ np.logaddexp(0, sign * eta), w * sign * np.exp(-np.logaddexp(0, -sign * eta))
        if self.family == "poisson":
            eta, logs = np.minimum(eta, 300), np.log(np.where(y > 0, y, 1))
            each = np.where(y > 0, y * (np.expm1(eta - logs) - (eta - logs)), np.exp(eta))
            return w @ each, w * (np.exp(eta) - y)
        own = np.where(self.counted > 0, eta, -np.inf)
        top = own.max(axis=1, initial=-np.inf)
        risks = self.counted * np.exp(own - top[:, None])
        totals = risks.sum(axis=1)
        value = self.terms @ (np.log(totals / self.perfect) + top) - (w * y[:, 1]) @ eta
        return value, (self.terms / totals) @ risks - w * y[:, 1]

    def objective(self, level, coef, alpha):
        value, slope = self.loss(level + self.U @ coef)
        return value + alpha * (self.l1 @ abs(coef) + self.l2 @ coef**2 / 2), slope

    def scaled(self, intercept, coef):
        return (intercept + self.means @ coef) * self.free_intercept, coef * self.norms

    def excess(self, intercept, coef, alpha, rival):
        """A lower bound on the relative excess, from a search and from the `rival` solution."""
        level, coef = self.scaled(intercept, coef)
        value, slope = self.objective(level, coef, alpha)
        scale, p = max(self.at_zero, 1e-10 * np.max(self.w @ self.y)), len(coef)

        def unpacked(z):
            return z[0] * self.free_intercept, z[1 : p + 1] - z[p + 1 :]

        def function(z):
            level, coef = unpacked(z)
            value, slope = self.loss(level + self.U @ coef)
            value += alpha * (self.l1 @ (z[1 : p + 1] + z[p + 1 :]) + self.l2 @ coef**2 / 2)
            g, l1 = slope @ self.U + alpha * self.l2 * coef, alpha * self.l1
            gradient = np.r_[slope.sum() * self.free_intercept, l1 + g, l1 - g]
            return float(value / scale), (gradient / scale).astype(float)

        start = np.r_[level, np.maximum(coef, 0), np.maximum(-coef, 0)].astype(float)
        bounds, options = [(None, None)] + [(0, None)] * 2 * p, {"maxiter": 20, "ftol": 1e-12}
        with np.errstate(all="ignore"):
            found = minimize(function, start, jac=True, bounds=bounds, options=options)
        best = value
        for other in (unpacked(found.x), self.scaled(*rival)):
            # A rival must win by more than the rounding of X's entries could give it.
            doubt = self.squared.rounding @ (abs(other[1]) + abs(coef))
            doubt *= np.sqrt(slope**2 @ (1 / self.w))
            best = min(best, self.objective(*other, alpha)[0] + doubt)
        return float((value - best) / scale)

    def separation(self, alpha):
        """The most that the free columns can help rows by, with coefficients of at most 1."""
        U = self.U[:, alpha * (self.l1 + self.l2) == 0].astype(float)
        U = np.column_stack([U, np.full(len(U), 1.0 * self.free_intercept)])
        if self.family == "cox":
            deaths, others = np.nonzero(self.counted)
            gains = U[self.y[:, 1] > 0][deaths] - U[others]
        elif self.family == "binomial":
            gains = U * (2 * self.y - 1).astype(float)[:, None]
        else:
            gains = np.vstack([-U, U[self.y > 0]])
        found = linprog(-gains.sum(axis=0), -gains, np.zeros(len(gains)), bounds=(-1, 1))
        return -found.fun if found.success else np.nan

    def nearly_singular(self, coef):
        return self.squared.nearly_singular(coef * float(self.squared.size))
