"""Draws from the posterior of a dense Gaussian, by data augmentation (Tanner and Wong, 1987).

The chain alternates between the parameters given a completed table, and the missing entries given
the parameters. Next to nothing is shrunk, so every relation among the columns and y is kept.
"""

from dataclasses import dataclass
from math import ceil, log

import numpy as np
from scipy.linalg import solve_triangular

from .._inputs.parsed import Table
from .._util.linalg import cholesky, cross_product, inverse_from
from .._util.moments import standardised
from .._util.progress import progress_map
from .._util.threads import checkpoint
from .._util.types import Array, Mask
from ..covariates._laws.base import without_gaps
from ..covariates._laws.dense import DenseLaw
from ..covariates._laws.patterns import Patterns
from .matching import Kinds, Normal, match

#: Without shrinkage, each column needs this many values for each column, and each pair of columns
#: one shared row for each column. Wider tables go to the covariate models.
VALUES_PER_COLUMN, MOST_COLUMNS = 3, 500
#: The prior adds this share of a row to each variance, which only keeps a matrix invertible.
RIDGE = 0.01
#: A level gains this share of a row of its own. Its effect on a column that it is never seen
#: beside is then about a residual SD, where a flat prior would let it wander.
LEVEL_ROWS = 0.5
#: An incomplete row decides its own draws if its leverage is past this multiple of the mean
#: (Hoaglin and Welsch, 1978). The excess is the weight of a copy of it, as completed at the mode.
HIGH_LEVERAGE = 2.0
#: EM stops when it is within this many standard errors of the mode.
CLOSE, MOST_EM_STEPS = 0.3, 200
#: The chain forgets at EM's rate (Schafer, 1997), and runs until this correlation is left between
#: one table's parameters and the next's, in their slowest direction.
MEMORY, LEAST_STEPS = 0.15, 3
#: It runs at most the first of these, or the second over the number of columns if that is more.
#: Among many columns some direction is always slow by chance, and no analysis depends on it.
MOST_STEPS, STEP_BUDGET = 20, 600
#: The tables come from this many chains, which threads can share.
N_CHAINS = 4


@dataclass(frozen=True)
class Posterior:
    """Of the features that vary, less one level of each factor, in standard units."""

    table: Table
    kinds: Kinds
    #: Those features' values, with 0 for a missing entry.
    Z: Array
    missing: Mask
    patterns: Patterns
    #: What the prior adds to the sums of squares and products.
    prior: Array
    mode: Normal
    #: Z, completed by its conditional means at the mode.
    expected: Array
    #: The steps of a chain from one table to the next.
    spacing: int

    @classmethod
    def of(cls, table: Table, kinds: Kinds) -> "Posterior | None":
        """None if the data are too few for a model with no shrinkage."""
        columns, seen = kinds.modelled, kinds.observed
        d = len(columns)
        if not 0 < d <= MOST_COLUMNS or seen.count[columns].min() < VALUES_PER_COLUMN * d:
            return None
        Z = standardised(table.values, seen.mean, seen.scale, columns)
        missing = np.isnan(Z)
        if cross_product((~missing).astype(np.float32)).min() < d + 2:
            return None
        prior, Z, patterns = _prior(Z), without_gaps(Z), Patterns(missing)
        mode, rate = _mode(Z, missing, patterns, prior)
        centred = DenseLaw(mode.precision).expect(Z - mode.mean * ~missing, patterns).filled
        prior += _anchors(centred, missing, mode)
        steps = log(MEMORY) / log(min(max(rate, 1e-3), 0.999))
        spacing = min(max(ceil(steps), LEAST_STEPS), max(MOST_STEPS, STEP_BUDGET // d))
        return cls(table, kinds, Z, missing, patterns, prior, mode, centred + mode.mean, spacing)

    def tables(self, streams: list[np.random.Generator]) -> list[Array]:
        chains = [streams[k::N_CHAINS] for k in range(N_CHAINS)]
        parts = progress_map(self._chain, chains, "draws")
        return [parts[k % N_CHAINS][k // N_CHAINS] for k in range(len(streams))]

    def _chain(self, streams: list[np.random.Generator]) -> list[Array]:
        normal, tables = self.mode, []
        root = cholesky(normal.precision)
        for k, rng in enumerate(streams):
            Z = self._completed(normal, root, rng)
            # The mode's residual variances are too small, so the first table waits twice as long.
            for _ in range(self.spacing * (2 if k == 0 else 1)):
                checkpoint()
                normal, root = self._parameters(Z, rng)
                Z = self._completed(normal, root, rng)
            tables.append(match(self.table, self.kinds, Z, self.expected, normal, self.mode, rng))
        return tables

    def _completed(self, normal: Normal, root: Array, rng: np.random.Generator) -> Array:
        """z_M - mean_M = K_MM^-1 (root e - K_MO (z - mean)_O), for K = root root', e standard."""
        centred = self.Z - normal.mean * ~self.missing
        pulls = rng.standard_normal(centred.shape) @ root.T - centred @ normal.precision
        return centred + normal.mean + self.patterns.condition(normal.precision, pulls)[1]

    def _parameters(self, Z: Array, rng: np.random.Generator) -> tuple[Normal, Array]:
        """A Wishart precision, by Bartlett's decomposition, and a root of it."""
        n, d, mean = len(Z), int(Z.shape[1]), Z.mean(axis=0)
        L = cholesky(cross_product(Z - mean) + self.prior)
        # A regression on the columns that a row has loses a degree of freedom for each.
        freedom = n - 1 - (d - 1) * (1 - self.patterns.sizes @ self.patterns.counts / Z.size)
        A = np.tril(rng.standard_normal((d, d)), -1)
        A[np.diag_indices(d)] = np.sqrt(rng.chisquare(freedom - np.arange(d)))
        root = solve_triangular(L, A, lower=True, trans="T", check_finite=False)
        noise = rng.standard_normal((d,))
        step = solve_triangular(A, noise, lower=True, trans="T", check_finite=False)
        return Normal(mean + L @ step / n**0.5, root @ root.T), root


def _prior(Z: Array) -> Array:
    """A diagonal matrix. Any column of two values counts as a level."""
    low, high = np.fmin.reduce(Z), np.fmax.reduce(Z)
    levels = ~((low < Z) & (high > Z)).any(axis=0)
    return np.diag(RIDGE + LEVEL_ROWS * levels * (high - low) ** 2)


def _anchors(rows: Array, missing: Mask, mode: Normal) -> Array:
    """The sums of squares and products of the copies of those centred rows with high leverage."""
    n, d = rows.shape
    leverages = np.einsum("ij,ij->i", rows @ mode.precision, rows) / n
    weights = np.maximum(leverages - HIGH_LEVERAGE * d / n, 0) * missing.any(axis=1)
    return cross_product(rows * np.sqrt(weights)[:, None])


def _mode(Z: Array, missing: Mask, patterns: Patterns, prior: Array) -> tuple[Normal, float]:
    """By EM, with its rate: the largest fraction of information that is missing."""
    (n, d), weights = Z.shape, np.ones(len(Z))
    mean, covariance, precision = np.zeros(d), np.eye(d), np.eye(d)
    last, rate = np.inf, 0.0
    for step in range(MOST_EM_STEPS):
        checkpoint()
        found = DenseLaw(precision).expect(Z - mean * ~missing, patterns, weights)
        shift, before = found.filled.mean(axis=0), covariance
        covariance = (cross_product(found.filled - shift) + found.covariance + prior) / n
        mean, precision = mean + shift, inverse_from(cholesky(covariance))
        # The step's length, in the standard errors that a complete table would give.
        change = precision @ (covariance - before)
        size = np.sqrt(n * (shift @ precision @ shift + abs(np.vdot(change, change.T)) / 2))
        rate, last = float(min(size / last, 1)), max(size, 1e-300)
        if step >= 2 and size <= CLOSE * (1 - rate) ** 0.5:
            break
    return Normal(mean, precision), rate
