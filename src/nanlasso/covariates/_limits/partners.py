"""What the other columns say of a column that ends in a sharp lower edge.

Under a limit, a partner's mean is a line in the column's censored normal score z. Three things
follow, each of which other causes of missing entries break:

- The partners put the missing entries at the mean of the lost tail. Random ones lie among the rest.
- No column differs in those rows by more than its line says. A cause of the loss does.
- The partners level off at the edge, where z stops. At a natural bound z runs on to minus infinity.
"""

from dataclasses import dataclass

import numpy as np

from ..._util.types import Array, Indices, Mask
from .._laws.base import without_gaps

#: Partners are sought among this many columns, and their slopes must reach this t statistic.
CANDIDATES, PARTNER_T = 1024, 3.0
#: The share of a squared slope at that threshold that is put down to chance.
CURSE = 0.6
#: A column is unexplained if it is off its line by this many standard errors, and then by this
#: many standard deviations, as real relations are not quite linear.
OFF_ERRORS, OFF_LINE = 3.0, 0.2


@dataclass(frozen=True)
class Share:
    """The estimate `seen / whole` for each column, with the standard error of `seen`."""

    seen: Array
    whole: Array
    error: Array

    def pooled(self, which: Mask) -> tuple[float, float]:
        """The estimate and its error. The columns share their rows, so they count as fewer."""
        which = which & (self.whole > 0)
        if not which.any():
            return 0.0, np.inf
        whole = self.whole[which].sum()
        return self.seen[which].sum() / whole, self.error[which].sum() / which.sum() ** 0.35 / whole


@dataclass(frozen=True)
class Partners:
    #: How far below the rest the missing entries lie: 1 under a limit, and 0 if they are random.
    shift: Share
    #: How the partners go on at the edge: 0 under a limit, and 1 at a natural bound.
    run_on: Share
    unexplained: Mask

    @classmethod
    def of(cls, X: Array, columns: Indices, asked: Indices, edged: Indices) -> "Partners":
        """For `columns` of X. Only those at the positions `asked` are worked out.

        The columns `edged` may have limits themselves, which would bend their lines.
        """
        parts = _Pairs(X, columns[asked]).findings(edged)
        found = np.zeros((len(parts), len(columns)))
        found[:, asked] = parts
        return cls(Share(*found[:3]), Share(*found[3:6]), found[6] > 0)


class _Pairs:
    """Each tested column's regressions of the others on it, over the rows that have both."""

    def __init__(self, X: Array, columns: Indices) -> None:
        from scipy.special import ndtri

        others = np.union1d(columns, np.arange(0, X.shape[1], -(-X.shape[1] // CANDIDATES)))
        self.others = others
        own, positions = np.searchsorted(others, columns), _positions(X[:, others])
        #: The normal scores of all the columns with 0 for NaN, and where they are observed.
        self.W, self.there = without_gaps(ndtri(positions)), 1.0 - np.isnan(positions)
        self.present, self.absent = self.there[:, own], 1 - self.there[:, own]
        lost = self.absent.mean(axis=0)
        self.plain, self.z = (
            self.W[:, own],
            without_gaps(ndtri(lost + (1 - lost) * positions[:, own])),
        )
        tail = -np.exp(-(ndtri(lost) ** 2) / 2) / np.sqrt(2 * np.pi) / lost

        self.n_both = np.maximum(self.present.T @ self.there, 1)
        self.n_absent = self.absent.T @ self.there
        z_mean, self.mean = (
            self.z.T @ self.there / self.n_both,
            self.present.T @ self.W / self.n_both,
        )
        z_variance = np.maximum((self.z**2).T @ self.there / self.n_both - z_mean**2, 1e-9)
        self.slopes = (self.z.T @ self.W / self.n_both - z_mean * self.mean) / z_variance
        self.slope_variances = 1 / z_variance / self.n_both
        self.distances = z_mean - tail[:, None]
        self.shifts = self.mean - self.absent.T @ self.W / np.maximum(self.n_absent, 1)
        clear = self.slopes**2 > PARTNER_T**2 * self.slope_variances
        clear[np.arange(len(own)), own] = False
        self.weights = self.slopes * clear

    def findings(self, edged: Indices) -> list[np.ndarray]:
        seen, whole, error = self._shift()
        implied = (seen / np.where(whole > 0, whole, np.inf))[:, None] * self.distances
        errors = np.sqrt(
            1 / (self.n_absent + 1e-9) + 1 / self.n_both + implied**2 * self.slope_variances
        )
        off = np.abs(self.shifts - implied * self.slopes) - OFF_ERRORS * errors
        off[:, np.isin(self.others, edged)] = 0
        return [seen, whole, error, *self._run_on(), (off.max(axis=1) > OFF_LINE) | self._driven()]

    def _shift(self) -> tuple[Array, Array, Array]:
        weights = self.weights * self.n_absent
        absent, present = (self._residuals(w) for w in (self.weights, weights / self.n_both))
        centred = self.absent * (absent - np.sum(absent * self.absent, 0) / self.absent.sum(0))
        # The sandwich variance, which a few missing entries could make far too small.
        variance = np.sum(centred**2 + self.present * present**2, axis=0)
        variance = np.maximum(variance, np.sum(self.weights * weights, axis=1) / 2)
        # A slope that only just stands out owes much of its size to chance (the winner's curse).
        luck = CURSE * PARTNER_T**2 * self.slope_variances
        implied = (weights != 0) * (self.slopes**2 - luck) * self.n_absent * self.distances
        return np.sum(weights * self.shifts, axis=1), implied.sum(axis=1), np.sqrt(variance)

    def _run_on(self) -> tuple[Array, Array, Array]:
        """The partners' regression on what the plain score adds to z."""
        strength = self.present * (self.there @ (self.weights**2).T)
        total = strength.sum(axis=0) + 1e-300
        z, plain = (x - np.sum(strength * x, axis=0) / total for x in (self.z, self.plain))
        slope = np.sum(strength * z * plain, axis=0) / (np.sum(strength * z * z, axis=0) + 1e-300)
        extra = plain / np.where(slope > 0, slope, np.inf) - z
        terms = extra * (self.present * self._residuals(self.weights) - strength * z)
        return terms.sum(axis=0), np.sum(strength * extra**2, axis=0), np.sqrt(np.sum(terms**2, 0))

    def _residuals(self, weights: Array) -> Array:
        """Rows x columns: the weighted sum of the observed partners, about their means."""
        return self.W @ weights.T - self.there @ (weights * self.mean).T

    def _driven(self) -> Mask:
        """Whether a threshold on one other column tells exactly which entries are missing."""
        strength = np.abs(self.shifts) * (self.n_absent >= 10)
        best = np.argmax(strength, axis=1)
        driver = np.where(self.there[:, best], self.W[:, best], np.nan)
        driver *= np.sign(self.shifts[np.arange(len(best)), best])
        highest = np.fmax.reduce(np.where(self.absent, driver, np.nan))
        return (highest <= np.fmin.reduce(np.where(self.absent, np.nan, driver))) & strength.any(
            axis=1
        )


def _positions(X: Array) -> Array:
    """Each value's rank in its column over 1 more than their number, with ties averaged."""
    columns = np.fmin(X.T, np.inf, order="C")  # NaN would keep numpy from its vectorised sort
    counts, ranks = np.count_nonzero(columns < np.inf, axis=1), np.full(columns.shape, np.nan)
    for x, order, count, out in zip(columns, np.argsort(columns), counts, ranks, strict=True):
        known = x[order[:count]]
        ends = np.concatenate([[0], np.flatnonzero(known[1:] > known[:-1]) + 1, [count]])
        middles = (ends[:-1] + ends[1:] + 1) / (2 * (count + 1))
        out[order[:count]] = middles.repeat(ends[1:] - ends[:-1])
    return ranks.T
