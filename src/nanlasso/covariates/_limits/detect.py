"""Find hard detection limits unaided.

A limit leaves a sharp edge at a column's least value, but so does a natural bound, as in waiting
times. So an edge counts only with one of two further signs:

- Partners. The columns that move with this one show its missing entries to lie just past the edge.
- Shape. Where no partner can tell, the values are those of a normal or lognormal variable that
  has lost exactly its missing share.
"""

from dataclasses import dataclass

import numpy as np

from ..._util.moments import column_moments
from ..._util.rows import random_rows
from ..._util.types import Array, Mask
from .margins import SOFTNESS, Quantiles, regress, scores, vague_prior
from .partners import CANDIDATES, Partners

SAMPLE_ROWS, SAMPLE_ENTRIES = 2000, 1 << 21
FEWEST_VALUES, FEWEST_MISSING = 10, 2
#: Columns are looked at only if a normal's tail would hold this many values past an extreme, or on
#: average over many columns the second number. Without a limit, it holds about one.
SHORT_TAIL, SHORT_TAILS = 8.0, 1.1
#: The log likelihood ratio, of a hard limit to none or a soft one, that makes an edge sharp.
SHARP = 4.0
#: Partners are sought for at most this many of the columns.
TESTED = 256
#: The shift that partners show, over that which a limit implies. Their own limits lower it.
LEAST_SHIFT, MOST_SHIFT = 0.3, 1.3
#: The standard errors by which that shift must differ from none, and those of lesser tests.
CLEAR, SLACK = 4.0, 2.0
#: Shape alone convinces if the bend of `margins` is known this closely.
BEND_ERROR = 0.12
#: A censored lognormal whose logarithm varies less than this looks like a shifted exponential.
WIDE_LOGNORMAL = 0.7


def detect(X: np.ndarray, numeric: Mask) -> Array:
    """For each column, 1 if it has a lower limit, -1 if an upper one, and else 0."""
    signs = np.zeros(X.shape[1])
    sample = random_rows(X, int(np.clip(SAMPLE_ENTRIES // X.shape[1], 200, SAMPLE_ROWS)))
    missing = np.count_nonzero(np.isnan(sample), axis=0)
    tested = numeric & (missing >= FEWEST_MISSING) & (len(sample) - missing >= FEWEST_VALUES)
    if not tested.any():
        return signs
    for sign in _short_tails(sample[:, np.flatnonzero(tested)[:: -(-tested.sum() // CANDIDATES)]]):
        found = _with_lower_limits(sign * sample.astype(np.float64), tested)
        signs[found] = np.where(signs[found], 0, sign)
    # Edges are common, so with limits in most columns the few that were not tested follow suit.
    if abs(signs.sum()) > 0.75 * tested.sum() >= 3:
        signs[numeric & (missing > 0) & ~tested] = np.sign(signs.sum())
    return signs


def _short_tails(X: np.ndarray) -> list[int]:
    """The signs of the sides on which some column ends sooner than a normal one would."""
    from scipy.special import ndtr

    seen = column_moments(X)
    distances = np.array([seen.mean - seen.low, seen.high - seen.mean]) / (seen.scale + 1e-300)
    beyond = seen.count * ndtr(-distances) * (seen.scale > 0)
    short = beyond.max(axis=1) > SHORT_TAIL + np.log(X.shape[1])
    short |= beyond.mean(axis=1) > SHORT_TAILS + CLEAR / np.sqrt(X.shape[1])
    return [sign for sign, is_short in zip((1, -1), short, strict=True) if is_short]


@dataclass(frozen=True)
class _Edges:
    """What each column's own values say of a lower limit."""

    #: The log likelihood ratio of a hard limit. It is minus infinity for values that pile up.
    evidence: Array
    at_zero: Mask
    #: The bend, less that of a normal and then of a lognormal, with its variance.
    bends: Array
    variance: Array
    fits: Mask

    @classmethod
    def of(cls, X: Array) -> "_Edges":
        ordered = np.sort(X.T, axis=1)
        quantiles = Quantiles.of(ordered)
        values, count = quantiles.values, quantiles.count
        lost = 1 - count / len(X)
        z = np.array([scores(quantiles.positions, lost, each) for each in SOFTNESS[[0, 1, 3, -1]]])
        prior = vague_prior(quantiles)
        logs = regress(quantiles, z, prior, local=0.5).log_likelihood
        # Rounding ties the least value no more often than the next ones.
        distinct = np.count_nonzero(np.diff(ordered) > 0, axis=1) + 1
        least = np.count_nonzero(ordered == ordered[:, :1], axis=1)
        piled = (least > 2 + 3 * count / distinct) | (distinct < np.minimum(count / 2, 25))
        whole = regress(quantiles, z[:1], (*prior[:2], 0.0, 100.0), local=0)
        bend = whole.bend[0]
        slope = np.exp(whole.level[0] + bend * (z[0, :, 0] - z[0, :, 3]).clip(-3).clip(None, 0))
        lognormal = slope / np.where(values[:, 0] > 0, values[:, 0], np.inf)
        return cls(
            np.where(piled, -np.inf, logs[0] - logs[1:].max(axis=0)),
            (values[:, 0] >= 0)
            & (values[:, 0] * quantiles.ranks[:, 3] <= 6 * (values[:, 3] - values[:, 0])),
            np.array([bend, bend - lognormal * (lognormal > WIDE_LOGNORMAL)]),
            whole.bend_variance[0],
            (whole.misfit[0] < 3 * len(z[0, 0])) & (distinct > 0.6 * count),
        )

    def shaped(self, which: Mask) -> bool:
        """Whether these columns look like censored normal, or lognormal, ones."""
        weights = 1 / self.variance[which]
        error = weights.sum() ** -0.5
        bends = np.abs(self.bends[:, which] @ weights) / weights.sum()
        return bool(
            error < BEND_ERROR and bends.min() < 2 * error + 0.03 and self.fits[which].mean() > 0.75
        )


def _with_lower_limits(X: Array, tested: Mask) -> Mask:
    columns, found = np.flatnonzero(tested), np.zeros(len(tested), bool)
    edges = _Edges.of(X[:, columns])
    possible = edges.evidence > -SHARP
    if not possible.any() or max(edges.evidence.max(), edges.evidence[possible].sum()) < SHARP:
        return found
    asked = np.flatnonzero(possible)[:: -(-possible.sum() // TESTED)]
    partners = Partners.of(X, columns, asked, columns[edges.evidence > 0])
    shift = partners.shift
    possible &= shift.seen >= LEAST_SHIFT * shift.whole - CLEAR * shift.error
    explained = possible & ~partners.unexplained

    # Zero is a natural bound, unless the other columns show that the table is centred.
    centred = 2 * np.sum(np.fmin.reduce(X) < 0) >= X.shape[1]

    def convincing(which: Mask, *, alone: bool) -> bool:
        shaped, at_zero = edges.shaped(which), edges.at_zero[which].mean() > 0.5
        if edges.evidence[which].sum() < SHARP or (
            at_zero and not (shaped and (centred or not alone))
        ):
            return False
        (share, error), (run_on, run_on_error) = shift.pooled(which), partners.run_on.pooled(which)
        if share > CLEAR * error:
            levels_off = run_on < min(0.5, 1 - (CLEAR if alone else SLACK) * run_on_error)
            plausible = shaped and run_on < 0.25 + run_on_error
            return LEAST_SHIFT < share < MOST_SHIFT and (levels_off or plausible)
        return shaped and not at_zero and share >= 0.5 - SLACK * error

    most = len(columns) > 2 and min(explained.mean(), np.mean(edges.evidence > 0)) > 0.5
    if most and convincing(possible, alone=False):
        found[columns] = possible
        return found
    sharp, each = edges.evidence > SHARP, np.arange(len(columns))
    alone = [k for k in np.flatnonzero(sharp & explained) if convincing(each == k, alone=True)]
    # Among many sharp edges that are no limits, a few would pass by chance.
    found[columns[alone]] = 2 * len(alone) > np.sum(sharp & ~edges.at_zero)
    return found
