"""A sparse positive-definite precision from incomplete data, by stochastic EM.

Each column is regressed on a few earlier ones: z = c + B z + e, with independent noise of
variance d. The precision K = (I - B)' diag(d)^-1 (I - B) is then positive definite whatever the
data. The regressions alternate with a Gibbs sweep that redraws the missing entries.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from ..._kernels.gaussian import families, gibbs
from ..._util.progress import track
from ..._util.threads import BLOCK_ENTRIES, even_blocks, parallel_map, stop_byte
from ..._util.types import Array, Mask
from .._laws.base import Law
from .._laws.dense import DenseLaw
from .._laws.sparse import SparseLaw
from .._training.em import TOLERANCE, e_step_for, settle
from .._training.expectation import Expected
from .parents import GIVEN, Candidates, earlier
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
CALL_FLOPS = 2e8
#: With this share of its entries in use, a precision multiplies sooner as a dense matrix.
DENSE_SHARE = 0.06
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

    def precision(self) -> "csr_array":
        root = self.root()
        precision = (root.T @ root).tocsr()
        return (precision + precision.T) / 2

    def working_law(self) -> Law:
        """The law, in the form that EM's steps are quickest with."""
        K = self.precision()
        return DenseLaw(K.toarray()) if K.nnz > DENSE_SHARE * K.shape[0] ** 2 else SparseLaw(K)


def fit_precision(sample: Sample, propose: Propose) -> tuple[Array, Array, "csr_array"]:
    """The complete sample's means and standard deviations, and the precision in those units."""
    chain = _Chain(sample)
    rounds = min(max(ROUND_ENTRIES // sample.Z.size, MIN_ROUNDS), MAX_ROUNDS)
    # A step closes about a share a of the distance to the fixed point, or a^2 if it uses all rows.
    a = max(1 - np.quantile(sample.rate, 0.9), 0.1)

    # Each round picks parents and refits them, on the rows that observe the child.
    level, parents = np.inf, propose(None)
    for round_ in track(range(rounds), "covariate model"):
        parents = chain.step(propose(parents) if round_ else parents)
        for _ in range(round(1 / a)):
            chain.step(parents)
        previous, level = level, np.log(chain.noise).mean()
        if previous - level < PROGRESS:
            break

    # All rows then take part, which is efficient.
    mean, variance, fit = chain.average(parents, min(round(3 / a**2), rounds + rounds // 3))
    if sample.is_informative():
        mean, variance, fit = chain.settle(mean, fit, 10 * TOLERANCE)
        chosen = chain.choose(chain.either_way(propose(fit.parents)))
        mean, variance, fit = chain.settle(mean, chain.regress(chosen.parents, None), TOLERANCE)

    precision = fit.precision()
    # A column with no neighbour has nothing to add to its observed moments.
    linked = np.diff(precision.indptr) > 1
    scale = np.where(linked, np.sqrt(variance), 1)
    precision.data *= np.repeat(scale, np.diff(precision.indptr)) * scale[precision.indices]
    return mean * linked, scale, precision


class _Chain:
    """The state of the iteration. The current draws are in the sample's missing entries."""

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
        """Choose and fit parents on the observed rows, redraw the rest, and return the parents."""
        fit = self.choose(candidates)
        self.redraw(fit)
        return fit.parents

    def choose(self, candidates: Candidates) -> Regressions:
        """The regressions on the candidates that are worth their price."""
        fit = self.regress(candidates, self.sample.missing)
        chosen = fit.coef != 0
        coef = np.append(fit.coef[chosen], 0)
        if chosen.any():
            # MacKay's rule: the coefficients that the data determine, over their sum of squares.
            determined = chosen.sum() * self.pairs / (self.pairs + self.prior)
            self.prior = np.clip(determined / np.sum(coef**2), WEAKEST_PRIOR, STRONGEST_PRIOR)
        return Regressions(candidates.keep(chosen), coef, fit.intercept, fit.noise)

    def either_way(self, candidates: Candidates) -> Candidates:
        """The candidates, of which those that either column would choose are given.

        A parent that is mostly missing hardly shows in its child's regression, but the child shows
        in its own. This is neighbourhood selection (Meinshausen and Buhlmann 2006).
        """
        prices = candidates.matrix()
        both = Candidates.of(candidates.order, prices + prices.T)
        chosen = both.keep(self.regress(both, self.sample.missing).coef != 0).matrix()
        given = earlier(chosen + chosen.T, np.argsort(candidates.order))
        return Candidates.of(candidates.order, prices + GIVEN * given)

    def average(self, parents: Candidates, steps: int) -> tuple[Array, Array, Regressions]:
        """The means, the variances and the fit on all rows, averaged to damp the draws' noise."""
        Z = self.sample.Z

        def power_sums(part: slice) -> list[np.ndarray]:
            block = Z[part]
            return [block @ np.ones(Z.shape[1], np.float32), np.einsum("ij,ij->i", block, block)]

        fits: list[Regressions] = []
        sums = []
        for _ in range(steps):
            if fits:
                self.redraw(fits[-1])
            fits.append(self.regress(parents, None))
            sums.append(
                np.hstack(
                    parallel_map(power_sums, even_blocks(len(Z), Z.shape[1], 4 * BLOCK_ENTRIES))
                )
            )
        coef = np.mean([fit.coef for fit in fits], axis=0)
        noise = np.mean([fit.noise for fit in fits], axis=0)
        mean, square = np.mean(sums, axis=0, dtype=np.float64) / Z.shape[1]
        return mean, np.maximum(square - mean**2, FLOOR), replace(fits[-1], coef=coef, noise=noise)

    def settle(
        self, mean: Array, fit: Regressions, tolerance: float
    ) -> tuple[Array, Array, Regressions]:
        """Like `average`, by accelerated EM. The missing entries then get exact draws."""
        sample, n = self.sample, self.sample.n_rows
        missing = np.ascontiguousarray(sample.missing.T)
        e_step = e_step_for(np.ascontiguousarray(sample.Z.T[:n]), missing[:n])
        e_step.update(mean, fit.working_law())

        def m_step(expected: Expected) -> Law:
            nonlocal fit
            # These rows have a mean of zero, and the expected covariance.
            half = (expected.root.T * len(expected.root) ** 0.5).astype(np.float32, order="C")
            Z = np.hstack([half, -half])
            fit = regress(Z, Z.shape[1] / n, None, fit.parents, self.prior, fit.noise)
            return fit.working_law()

        expected = settle(e_step, m_step, tolerance)
        noise = fit.working_law().draw(missing, self.random)
        sample.Z[...] = (np.tile(e_step.filled(), (sample.copies, 1)) + noise).T
        return expected.mean, expected.variances, fit

    def regress(self, candidates: Candidates, skipped: Mask | None) -> Regressions:
        sample = self.sample
        fit = regress(sample.Z, sample.copies, skipped, candidates, self.prior, self.noise)
        self.noise = fit.noise
        return fit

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


def regress(
    Z: np.ndarray, copies: float, skipped: Mask | None, candidates: Candidates, prior: float,
    noise: Array,
) -> Regressions:  # fmt: skip
    """Each row of Z on the candidates that are worth their price, without its `skipped` entries.

    Z holds each observation `copies` times. The ridge is `prior` times the last `noise`.
    """
    counts = np.diff(candidates.indptr)
    coef, intercept, noise = np.zeros(len(candidates.price)), np.empty(len(Z)), noise.copy()

    def fit(block: slice) -> None:
        families.Regression(Z, copies, FLOOR, MAX_PARENTS, counts[block].max()).fit(
            skipped, candidates.indptr, candidates.columns, candidates.price, prior,
            block.start, block.stop, coef, intercept, noise,
        )  # fmt: skip

    parallel_map(fit, _batches(Z.shape[1] * (counts + 1) * np.minimum(counts + 4, MAX_PARENTS)))
    return Regressions(candidates, coef, intercept, noise)


def _batches(flops: np.ndarray) -> list[slice]:
    """Runs of consecutive items, each worth one short kernel call, and enough to share out."""
    size = np.clip((flops.sum() + 1) / 4, CALL_FLOPS / 50, CALL_FLOPS)
    cuts = [0, *(np.flatnonzero(np.diff(np.cumsum(flops) // size)) + 1), len(flops)]
    return [slice(*ends) for ends in pairwise(cuts)]
