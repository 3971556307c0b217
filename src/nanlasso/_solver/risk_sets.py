"""Cox's partial likelihood and its derivatives, with Efron's (1977) or Breslow's (1974) ties.

The rows are sorted by falling time, so that each risk set is a prefix. The d deaths at one time
close their prefix, and each has a term in the likelihood. In the l-th term, Efron's rule leaves
out l / d of the risk of each of them. Weights follow R's survival package.
"""

from functools import cached_property

import numpy as np

from .._util.types import Array, Indices

#: A linear predictor further than this below the largest is raised to it, so no risk underflows.
WIDEST_RANGE = 300.0


def falling_order(y: Array, weights: Array | None) -> Indices:
    """The rows with weight by falling time, and within a time the deaths last."""
    rows = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
    rows = rows[np.argsort(-y[rows, 0])]
    # A second sort, on whole numbers that all differ, orders the ties. `lexsort` is 5x slower.
    rank = np.cumsum(np.diff(y[rows, 0], prepend=0) != 0)
    return np.sort((2 * rank + (y[rows, 1] > 0)) * len(y) + rows) % len(y)


class RiskSets:
    """The risk sets of y, at the linear predictor `eta`: a vector, or columns for `deviance`."""

    def __init__(self, y: Array, eta: Array, weights: Array | None, efron: bool) -> None:
        self.n, self.order = len(y), falling_order(y, weights)
        time, self.dead = y[self.order, 0], y[self.order, 1] > 0
        self.weight = np.ones(len(time)) if weights is None else weights[self.order]
        self.eta = _take_rows(np.asarray(eta, float).reshape(self.n, -1), self.order)
        self.top = self.eta.max(axis=0)
        self.eta -= self.top
        self.risk = np.exp(np.maximum(self.eta, -WIDEST_RANGE, out=self.eta))
        self.risk *= self.weight[:, None]

        self.deaths = np.flatnonzero(self.dead)
        is_first = np.diff(time[self.deaths], prepend=np.inf) < 0
        self.firsts, self.tie = np.flatnonzero(is_first), np.cumsum(is_first) - 1
        self.times = time[self.deaths[self.firsts]]
        count = np.bincount(self.tie)[self.tie]
        # For each term: the rows where its tied deaths start and end.
        self.starts = self.deaths[self.firsts][self.tie]
        self.ends = self.starts + count
        # For each term: its weight, and the share of the tied deaths' risk that it keeps.
        self.tied_weight = self._over_tie(self.weight)
        self.term = self.tied_weight / count
        self.kept = 1 - efron * (np.arange(len(count)) - self.firsts[self.tie]) / count
        self.at_risk = self._over_risk_set(self.risk)

    def _over_tie(self, values: Array) -> Array:
        return np.add.reduceat(values[self.deaths], self.firsts)[self.tie]

    def _over_risk_set(self, values: Array) -> Array:
        """For each term, the sum of the rows of `values` as it counts them."""
        sums = _running_sums(values)
        before, total = _take_rows(sums, self.starts), _take_rows(sums, self.ends)
        total -= before
        total *= self.kept[:, None]
        total += before
        return total

    def _over_terms(self, values: Array) -> Array:
        """For each row, the sum of the terms' `values`, as far as each counts that row."""
        placed = np.zeros((len(self.order), values.shape[1]))
        placed[self.deaths[self.firsts]] = np.add.reduceat(values, self.firsts)
        total = _running_sums(placed[::-1])[-2::-1]
        own = np.add.reduceat(self.kept[:, None] * values, self.firsts)
        total[self.deaths] += own[self.tie]
        return total

    def _unsorted(self, values: Array) -> Array:
        out = np.zeros((self.n, *values.shape[1:]))
        out[self.order] = values
        return out

    def deviance(self) -> Array:
        """Twice the weighted mean of the loss, above that of a perfect ranking."""
        ratios = self.at_risk / (self.tied_weight * self.kept)[:, None]
        loss = self.term @ np.log(ratios, out=ratios) - (self.weight * self.dead) @ self.eta
        return 2 * loss / float(self.weight.sum())

    @cached_property
    def _hazard(self) -> Array:
        return self.term[:, None] / self.at_risk

    @cached_property
    def _expected(self) -> Array:
        return self.risk * self._over_terms(self._hazard)

    def expected(self) -> Array:
        """Each row's expected number of events, for a unit of its weight."""
        return self._unsorted(self._expected[:, 0] / self.weight)

    def cumulative_hazard(self) -> tuple[Array, Array]:
        """The rising times of death, and the log of the cumulative hazard at each, for eta = 0."""
        steps = np.add.reduceat(self._hazard[:, 0], self.firsts)
        return self.times[::-1], np.log(np.cumsum(steps[::-1])) - self.top

    def followed_means(self, X: Array) -> Array:
        """For each row, the risk sets' mean of X, averaged over the hazard that the row ran."""
        means = self._over_risk_set(self.risk * X[self.order]) / self.at_risk
        total = self._over_terms(self._hazard)
        return self._unsorted(
            self._over_terms(self._hazard * means) / np.where(total > 0, total, 1)
        )

    def score_residuals(self, X: Array) -> Array:
        """Each row's part in the gradient of the log likelihood (Lin and Wei, 1989)."""
        X = X[self.order] - X[self.order[0]]
        means = self._over_risk_set(self.risk * X) / self.at_risk
        parts = self.risk * self._over_terms(self._hazard * means) - self._expected * X
        mean_of_tie = np.add.reduceat(means, self.firsts) / np.bincount(self.tie)[:, None]
        parts[self.deaths] += self.weight[self.deaths, None] * (
            X[self.deaths] - mean_of_tie[self.tie]
        )
        return self._unsorted(parts)

    def hessian_root(self, X: Array) -> Array:
        """Z, with Z'Z the Hessian in the coefficients.

        A risk set's covariance is a sum over its blocks, each a censored row or a set of tied
        deaths: the spread within the block, and the step from the mean of the rows before it.
        """
        X = X[self.order] - X[self.order[0]]
        start, own, own_mean = np.arange(len(X)), self.risk.copy(), X.copy()
        start[self.deaths], own[self.deaths] = self.starts, self._over_tie(self.risk)
        own_mean[self.deaths] = self._over_tie(self.risk * X) / own[self.deaths]
        earlier = _running_sums(self.risk)[start]
        earlier_mean = _running_sums(self.risk * X)[start] / np.where(earlier > 0, earlier, 1)
        # Each term that counts a block adds hazard x share, for the share of the earlier rows.
        full = self._over_terms(self._hazard)
        keep = earlier / (earlier + own)
        excess = self._hazard * (earlier[self.deaths] / self.at_risk - keep[self.deaths])
        step = keep * full
        step[self.deaths] += np.add.reduceat(self.kept[:, None] * excess, self.firsts)[self.tie]
        within = np.sqrt(self._expected) * (X - own_mean)
        return self._unsorted(within + np.sqrt(self.risk * step) * (own_mean - earlier_mean))


def _take_rows(values: Array, rows: Indices) -> Array:
    """In column-major order, in which sums down the columns are three times as fast."""
    return values.T.take(rows, axis=1).T


def _running_sums(values: Array) -> Array:
    """The sum of the rows before each, and then of all."""
    sums = np.zeros_like(values, shape=(len(values) + 1, values.shape[1]))
    np.cumsum(values, axis=0, out=sums[1:])
    return sums
