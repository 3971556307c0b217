"""A sparse positive-definite precision from data with gaps, by stochastic EM.

Each column is regressed on a few earlier ones: z = c + B z + e, with independent noise of
variance d. The precision K = (I - B)' diag(d)^-1 (I - B) is then positive definite whatever the
data. The regressions alternate with a Gibbs sweep that redraws the gaps.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from ..._kernels.gaussian import families, gibbs
from ..._util.threads import even_blocks, parallel_map, stop_byte
from ..._util.types import Array
from .parents import Candidates
from .sample import Sample

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_PARENTS = 48
#: Limits for the precision of the normal prior on the standardised coefficients.
WEAKEST_PRIOR, STRONGEST_PRIOR = 4.0, 200.0
#: No column is predicted to better than this share of its variance: float32 sums resolve no less.
FLOOR = 3e-6
#: Between these limits, rounds stop once they have passed over this many entries in all.
MIN_ROUNDS, MAX_ROUNDS, ROUND_ENTRIES = 2, 15, 1 << 25
#: Rounds end when one lowers the mean log residual variance by less than this.
PROGRESS = 0.02
#: A mean that moves by this many of its standard errors has not settled.
DRIFT = 3.0
CALL_FLOPS = 2e8
#: A thread redraws this many rows at a time, or enough for this many terms.
SWEEP_ROWS, SWEEP_WORK = 512, 1 << 20

#: Gives a round's candidate parents, from the parents that the last round chose, if any.
Propose = Callable[[Candidates | None], Candidates]


@dataclass(frozen=True)
class Regressions:
    """B, c and d. `coef` has an entry for each of `parents`."""

    parents: Candidates
    coef: Array
    intercept: Array
    noise: Array

    def root(self) -> "csr_array":
        """diag(d)^-1/2 (I - B)"""
        from scipy.sparse import csr_array

        p, indptr = len(self.noise), self.parents.indptr
        values = np.insert(-self.coef[:-1], indptr[1:], 1.0)
        values /= np.repeat(np.sqrt(self.noise), np.diff(indptr) + 1)
        columns = np.insert(self.parents.columns[:-1], indptr[1:], np.arange(p))
        return csr_array((values, columns, indptr + np.arange(p + 1)), shape=(p, p))


def fit_precision(sample: Sample, propose: Propose) -> tuple[Array, "csr_array"]:
    """The sample's mean and precision."""
    chain = _Chain(sample)
    rounds = min(max(ROUND_ENTRIES // sample.Z.size, MIN_ROUNDS), MAX_ROUNDS)
    # A step closes about a share a of the distance to the fixed point, or a^2 if it uses all rows.
    missing = sample.rate
    a = max(1 - np.quantile(missing, 0.9), 0.1)

    # Each round picks parents and refits them, on the rows that observe the child.
    level, parents = np.inf, propose(None)
    for round_ in range(rounds):
        parents = chain.step(propose(parents) if round_ else parents)
        for _ in range(round(1 / a)):
            chain.step(parents)
        previous, level = level, np.log(chain.noise).mean()
        if previous - level < PROGRESS:
            break

    # All rows then take part, which is efficient, and is right for data missing at random. There
    # the means drift for a while, by more than the noise of the draws.
    noise = 1 / np.sqrt(np.maximum((1 - missing) * sample.Z.shape[1], 1))
    mean = np.full(len(missing), np.inf)
    for _ in range(rounds):
        before, (mean, fit) = mean, chain.average(parents, min(round(1.5 / a**2), 20))
        if (np.abs(mean - before) < DRIFT * noise).all():
            break

    root = fit.root()
    precision = (root.T @ root).tocsr()
    # A column with no neighbour has nothing to add to its observed mean.
    return mean * (np.diff(precision.indptr) > 1), (precision + precision.T) / 2


class _Chain:
    """The state of the iteration. The current draws are in the sample's gaps."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        # About how many rows observe a column together with its parent.
        self.pairs = sample.n_rows * (1 - sample.rate.mean()) ** 2
        self.noise = np.ones(len(sample.Z))
        self.prior = WEAKEST_PRIOR
        self.random = np.random.default_rng(0)
        # Each step reads a stretch of these. Rows are independent, so stretches may overlap.
        self.normals = self.random.standard_normal(sample.Z.shape[1] + (1 << 15), np.float32)

    def step(self, candidates: Candidates) -> Candidates:
        """Choose and fit parents on the observed rows, redraw the gaps, and return the parents."""
        fit = self.regress(candidates, observed_only=True)
        chosen = fit.coef != 0
        coef = np.append(fit.coef[chosen], 0)
        fit = Regressions(candidates.keep(chosen), coef, fit.intercept, fit.noise)
        if chosen.any():
            # MacKay's rule: the coefficients that the data determine, over their sum of squares.
            determined = chosen.sum() * self.pairs / (self.pairs + self.prior)
            self.prior = np.clip(determined / np.sum(coef**2), WEAKEST_PRIOR, STRONGEST_PRIOR)
        self.redraw(fit)
        return fit.parents

    def average(self, parents: Candidates, steps: int) -> tuple[Array, Regressions]:
        """The means and the fit on all rows, averaged over some steps to damp the draws' noise."""
        Z = self.sample.Z
        fits, sums = [], []
        for _ in range(steps):
            fits.append(self.regress(parents, observed_only=False))
            sums.append(Z @ np.ones(Z.shape[1], np.float32))
            self.redraw(fits[-1])
        coef = np.mean([fit.coef for fit in fits], axis=0)
        noise = np.mean([fit.noise for fit in fits], axis=0)
        mean = np.mean(sums, axis=0, dtype=np.float64) / Z.shape[1]
        return mean, replace(fits[-1], coef=coef, noise=noise)

    def regress(self, candidates: Candidates, *, observed_only: bool) -> Regressions:
        Z, counts = self.sample.Z, np.diff(candidates.indptr)
        coef, intercept, noise = (
            np.zeros(len(candidates.price)),
            np.empty(len(Z)),
            self.noise.copy(),
        )
        skipped = self.sample.missing if observed_only else None

        def fit(block: slice) -> None:
            regression = families.Regression(
                Z, self.sample.copies, FLOOR, MAX_PARENTS, counts[block].max()
            )
            regression.fit(
                skipped, candidates.indptr, candidates.columns, candidates.price, self.prior,
                block.start, block.stop, coef, intercept, noise,
            )  # fmt: skip

        parallel_map(fit, _batches(Z.shape[1] * (counts + 1) * np.minimum(counts + 4, MAX_PARENTS)))
        self.noise = noise
        return Regressions(candidates, coef, intercept, noise)

    def redraw(self, fit: Regressions) -> None:
        Z, missing, parents = self.sample.Z, self.sample.missing, fit.parents
        p, n = Z.shape
        offsets = self.random.integers(len(self.normals) - n, size=p, dtype=np.intp)
        sweep = gibbs.Sweep(
            parents.order, offsets, parents.indptr, parents.columns, fit.coef, fit.intercept,
            fit.noise,
        )  # fmt: skip
        parallel_map(
            lambda rows: sweep.run(Z, missing, self.normals, rows.start, rows.stop, stop_byte()),
            even_blocks(n, 1, max(SWEEP_ROWS, SWEEP_WORK // (p + len(fit.coef)))),
        )


def _batches(flops: np.ndarray) -> list[slice]:
    """Runs of consecutive items, each worth one short kernel call, and enough to share out."""
    size = np.clip((flops.sum() + 1) / 4, CALL_FLOPS / 50, CALL_FLOPS)
    cuts = [0, *(np.flatnonzero(np.diff(np.cumsum(flops) // size)) + 1), len(flops)]
    return [slice(*ends) for ends in pairwise(cuts)]
