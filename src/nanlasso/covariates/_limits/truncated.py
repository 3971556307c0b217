"""A law's missing entries, of which some are known to lie beyond limits."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..._kernels.shape import propagation as kernel
from ..._util.threads import checkpoint
from ..._util.types import Array, Mask
from .._laws.base import Law

#: Mean-field steps end when the means move by this share of their standard deviations.
SETTLED = 2e-3
MOST_STEPS = 60


@dataclass(frozen=True)
class Truncated:
    """Normal variables z, each given that sign * (z - limit) + softness * noise < 0.

    So a sign of 1 is a value below its limit. The arrays have one entry for each variable.
    """

    centre: Array
    spread: Array
    sign: np.ndarray
    limit: Array
    softness: Array

    @cached_property
    def _total(self) -> Array:
        return np.hypot(self.spread, self.softness)

    @cached_property
    def _cut(self) -> Array:
        """w = (sign * (z - centre) + softness * noise) / total is standard normal, below this."""
        return np.clip(self.sign * (self.limit - self.centre) / self._total, -1e100, 40)

    @cached_property
    def _tail(self) -> Array:
        out = np.empty((2, len(self._cut)))
        kernel.tails(self._cut, *out)
        return out

    @property
    def mean(self) -> Array:
        return self.centre - self.sign * self._tail[0] * self.spread * (self.spread / self._total)

    @property
    def std(self) -> Array:
        left = 1 - self._tail[1] * (self.spread / self._total) ** 2
        return self.spread * np.sqrt(np.maximum(left, 1e-12))

    def nodes(self) -> tuple[Array, Array]:
        """Two values of z and their chances, with its first three moments: Gauss quadrature."""
        (depth, shrinkage), cut = self._tail, self._cut
        third = depth * (1 - shrinkage) - shrinkage * (depth + cut)  # the cumulant of w
        skewness = np.where(cut < -10, -2, third / np.maximum(1 - shrinkage, 1e-3) ** 1.5)
        linked = self.spread / self._total * np.sqrt(np.maximum(1 - shrinkage, 0))
        half = self.sign * skewness * (linked * self.spread / self.std) ** 3 / 2
        steps = half + np.sqrt(1 + half**2) * np.array([[-1], [1]])
        return self.mean + self.std * steps, np.abs(steps[::-1]) / (steps[1] - steps[0])

    def at(self, scores: Array, rng: np.random.Generator) -> Array:
        """A draw of z for each standard normal score, which it rises with."""
        from scipy.special import log_ndtr, ndtri_exp

        w = ndtri_exp(log_ndtr(self.sign * scores) + log_ndtr(self._cut))
        noise = self.softness * rng.standard_normal(len(w))
        return self.centre + self.spread * (self.sign * self.spread * w + noise) / self._total


@dataclass(frozen=True, eq=False)
class Cavities:
    """Finds each censored entry's normal distribution given all but its own limit.

    A law of at most `most_columns` takes expectation propagation. A wider one takes the
    mean-field approximation, which is close where a row's observed entries say most of what its
    other censored ones could, and treats the censored entries as uncorrelated.
    """

    law: Law
    most_columns: int

    @cached_property
    def _precision(self) -> Array:
        identity = np.eye(self.law.n_features)
        return np.ascontiguousarray(self.law.precision_times(identity), np.float64)

    def __call__(
        self,
        missing: Mask,
        signs: np.ndarray,
        limits: Array,
        softness: Array,
        X: Array | None = None,
        *,
        root: bool = False,
    ) -> Truncated:
        """The entries with a sign, in row order, for missing entries of N(0, K_MM^-1).

        Each row of X is multiplied in place by the entries' correlations, or by their `root`.
        """
        cells = signs != 0
        known = signs[cells], limits[cells], softness[cells]
        if self.law.n_features > self.most_columns:
            spread = np.broadcast_to(self.law.precision_diagonal() ** -0.5, cells.shape)[cells]
            return self._mean_field(missing, cells, Truncated(0 * spread, spread, *known))
        means, variances = np.zeros((2, *missing.shape))
        kernel.cavities(
            self._precision, missing, signs, limits, softness, means, variances, X, root
        )
        return Truncated(means[cells], np.sqrt(variances[cells]), *known)

    def _mean_field(self, missing: Mask, cells: Mask, entries: Truncated) -> Truncated:
        """Jacobi's iteration on the means, with Nesterov's momentum."""
        places, censored = np.flatnonzero(missing), cells[missing]
        diagonal = self.law.precision_diagonal()[places % missing.shape[1]]
        table, means = np.zeros(missing.shape), np.zeros(len(places))
        ahead = means
        for count in range(MOST_STEPS):
            checkpoint()
            table.ravel()[places] = ahead
            targets = ahead - self.law.precision_times(table).ravel()[places] / diagonal
            entries = replace(entries, centre=targets[censored])
            targets[censored] = entries.mean
            if np.max((targets - ahead) ** 2 * diagonal, initial=0) < SETTLED**2:
                break
            last, means = means, ahead + self._step * (targets - ahead)
            ahead = means + min(count / (count + 3), 0.5) * (means - last)
        return entries

    @cached_property
    def _step(self) -> float:
        """1 over the top eigenvalue of K with a unit diagonal, by power iteration."""
        root = self.law.precision_diagonal() ** -0.5
        x = np.random.default_rng(0).standard_normal((1, len(root)))
        for _ in range(12):
            x = self.law.precision_times(x * root / np.linalg.norm(x)) * root
        return 1 / max(float(np.linalg.norm(x)), 1)
