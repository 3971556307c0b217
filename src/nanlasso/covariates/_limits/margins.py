"""The lower tail of each censored column, from the spacings of the values above it.

Let x = g(z) for a standard normal z. The spacing between order statistics k ranks apart is the
slope of g, times the distance between their normal scores, times a gamma variable of shape k
(Pyke 1965). So log spacings give a linear regression for the log slope, a + b (z - z0). That is a
shifted lognormal, and a normal at b = 0. The scores depend on the share that is censored and on
how soft the limit is, so the regression's likelihood also tells soft limits from hard ones.
Columns share a normal prior on a and b, fitted by empirical Bayes.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..._util.types import Array, Mask
from .._shape.transform import KNOTS

#: The order statistics used, as shares of the observed values. The limit's end gets the most.
EDGES = np.array([0, 0.02, 0.06, 0.13, 0.24, 0.38, 0.54, 0.7, 0.85, 0.95, 1])
#: A log slope strays from the line by this much at the limit, and by the next at the far end.
NEAR_MISFIT, FAR_MISFIT = 0.15, 1.0
#: The prior on b before any column is seen, which counts as the third number of columns.
USUAL_BEND, BEND_SD, PRIOR_COLUMNS = 0.1, 0.4, 4
#: A limit's standard deviation on the latent scale. The last is in effect no limit.
SOFTNESS = np.array([0, 0.25, 0.5, 0.8, 1.3, 50])
#: Positive values go on being positive, unless the tail would put this share of them below 0.
CROSSING = 0.45
#: A tail that bends down faster than this would soon be absurd.
LEAST_BEND = -0.3
EM_STEPS = 25


@dataclass(frozen=True)
class Quantiles:
    """Each column's order statistics at `EDGES`: columns x edges."""

    values: Array
    ranks: np.ndarray
    count: np.ndarray

    @classmethod
    def of(cls, ordered: Array) -> "Quantiles":
        """`ordered` has each column's sorted values in a row, with NaN last."""
        count = np.count_nonzero(~np.isnan(ordered), axis=1)
        ranks = np.rint(EDGES * np.maximum(count[:, None] - 1, 0)).astype(np.intp)
        return cls(np.take_along_axis(ordered, ranks, axis=1), ranks, count)

    @property
    def positions(self) -> Array:
        """The share of the observed values that is expected below each."""
        return (self.ranks + 0.625) / (self.count[:, None] + 0.25 + (self.count[:, None] == 0))


def scores(positions: Array, lost: Array, softness: float) -> Array:
    """The latent values at these `positions` among the observed, when a share `lost` is not."""
    from scipy.special import ndtr, ndtri

    if softness == 0:
        return ndtri(lost[:, None] + (1 - lost[:, None]) * positions)
    grid = np.linspace(-5, 5, 101)
    shares, which = np.unique(lost.round(3), return_inverse=True)
    seen = ndtr((grid - latent_limits(shares, softness)[:, None]) / softness)
    density = np.exp(-(grid**2) / 2) * seen + 1e-12
    below = (np.cumsum(density, axis=1) - density / 2) / density.sum(axis=1, keepdims=True)
    # One interpolation serves all the columns, with each share's curve set after the last.
    curves = below + np.arange(len(shares))[:, None]
    return np.interp(positions + which[:, None], curves.ravel(), np.tile(grid, len(shares)))


def latent_limits(lost: Array, softness: Array | float) -> Array:
    from scipy.special import ndtri

    return ndtri(np.clip(lost, 1e-4, 1 - 1e-4)) * np.hypot(1, softness)


@dataclass(frozen=True)
class Lines:
    """The posterior of each column's a and b, under each set of scores: sets x columns."""

    level: Array
    bend: Array
    level_variance: Array
    bend_variance: Array
    log_likelihood: Array
    #: The weighted residual sum of squares.
    misfit: Array


def regress(
    quantiles: Quantiles, z: Array, prior: tuple[Array | float, ...], local: float = 1
) -> Lines:
    """`z` is sets x columns x edges. `prior` is the mean and variance of a, and then of b.

    With `local` at 0, the line is taken to hold over the whole column.
    """
    from scipy.special import digamma

    rises, steps = np.diff(quantiles.values), np.maximum(np.diff(quantiles.ranks), 1)
    used = rises > 0
    y = (
        np.log(np.where(used, rises, 1) / np.maximum(np.diff(z), 1e-9))
        + np.log(steps)
        - digamma(steps)
    )
    t = (z[..., 1:] + z[..., :-1]) / 2 - z[..., 3:4]
    misfits = local * (NEAR_MISFIT + (FAR_MISFIT - NEAR_MISFIT) * EDGES[:-1])
    w = used / (1 / steps + 0.5 / steps**2 + misfits**2)
    level, level_variance, bend, bend_variance = prior
    y = y - np.asarray(level)[..., None] - bend * t
    A, B, C = (
        w.sum(axis=1) + 1 / level_variance,
        np.sum(w * t, -1),
        np.sum(w * t * t, -1) + 1 / bend_variance,
    )
    u, v, determinant = np.sum(w * y, -1), np.sum(w * t * y, -1), A * C - B * B
    a, b = (C * u - B * v) / determinant, (A * v - B * u) / determinant
    misfit = np.sum(w * y * y, -1) - a * u - b * v
    return Lines(
        level + a,
        bend + b,
        C / determinant,
        A / determinant,
        -(misfit + np.log(determinant)) / 2,
        misfit,
    )


def vague_prior(quantiles: Quantiles) -> tuple[Array | float, ...]:
    """A slope of the order of the column's range, or else of its size."""
    values = np.nan_to_num(quantiles.values)
    size = np.where(
        values[:, -1] > values[:, 0], values[:, -1] - values[:, 0], np.abs(values[:, 0])
    )
    return np.log(np.where(size > 0, size, 1) / 4), 100.0, USUAL_BEND, BEND_SD**2


def fit_tails(quantiles: Quantiles, z: Array, allowed: Mask) -> tuple[np.ndarray, Array, Array]:
    """Each column's likeliest set of scores among those `allowed`, and its a and b under them."""
    prior, weights = vague_prior(quantiles), np.ones((len(z), 1))
    informed = quantiles.values[:, -1] > quantiles.values[:, 0]
    for _ in range(EM_STEPS):
        lines = regress(quantiles, z, prior)
        logs = np.where(allowed, lines.log_likelihood, -np.inf)
        chances = weights * np.exp(logs - logs.max(axis=0))
        chances /= chances.sum(axis=0)
        weights = (chances * ~(allowed.sum(axis=0) == 1)).sum(axis=1, keepdims=True) + 1
        counted = chances * informed
        total = counted.sum() + PRIOR_COLUMNS
        bend = (np.sum(counted * lines.bend) + PRIOR_COLUMNS * USUAL_BEND) / total
        squares = np.sum(counted * ((lines.bend - bend) ** 2 + lines.bend_variance))
        prior = *prior[:2], bend, (squares + PRIOR_COLUMNS * BEND_SD**2) / total
        if informed.sum() > 5 * PRIOR_COLUMNS:  # enough to tell whether they share their units
            level = np.sum(counted * lines.level) / counted.sum()
            squares = np.sum(counted * ((lines.level - level) ** 2 + lines.level_variance))
            if squares < counted.sum():
                prior = level, (squares + 1) / counted.sum(), *prior[2:]
    middle = np.sum(np.cumsum(chances, axis=0) < 0.5, axis=0)
    chosen = middle, np.arange(z.shape[1])
    bend = lines.bend[chosen]
    return (
        middle,
        np.exp(lines.level[chosen] + bend * (z[chosen][:, 0] - z[chosen][:, 3]).clip(-3)),
        bend,
    )


def fit_lower(
    quantiles: Quantiles, z: Array, allowed: Mask, lost: Array
) -> tuple[Array, np.ndarray]:
    """Each column's g at `KNOTS`, and the set of scores that it has.

    Concentrations and intensities are fitted by their logarithms, which keeps them positive.
    """
    from scipy.special import ndtri

    each, first = np.arange(len(lost)), quantiles.values[:, 0]
    chosen, slope, bend = fit_tails(quantiles, z, allowed)
    crossing = np.minimum(ndtri(CROSSING * np.clip(lost, 1e-4, 1)) - z[chosen, each, 0], -0.1)
    positive = (first > 0) & (first + slope * _tail(crossing, bend) > 0)
    positive |= positive.mean() > 0.5 and (first > 0).all()
    if positive.any():
        logs = np.log(quantiles.values, out=quantiles.values.copy(), where=positive[:, None])
        quantiles = replace(quantiles, values=logs)
        chosen, slope, bend = fit_tails(quantiles, z, allowed)
    values = _knot_values(quantiles.values, z[chosen, each], slope, bend.clip(LEAST_BEND))
    values[positive] = np.exp(values[positive].clip(-700, 700))
    return values, chosen


def _tail(below: Array, bend: Array) -> Array:
    """g(z0 + below) - g(z0), for a slope of 1 at z0."""
    from scipy.special import exprel

    return below * exprel(bend * below)


def _knot_values(values: Array, z: Array, slope: Array, bend: Array) -> Array:
    """Through the order statistics, below them along the tail, and above them straight on."""
    out = np.array([np.interp(KNOTS, own, x) for own, x in zip(z, values, strict=True)])
    out += slope[:, None] * _tail(np.minimum(KNOTS - z[:, :1], 0), bend[:, None])
    last = (values[:, -1] - values[:, -4]) / np.maximum(z[:, -1] - z[:, -4], 1e-9)
    out += np.where(last > 0, last, slope)[:, None] * np.maximum(KNOTS - z[:, -1:], 0)
    return out + 1e-6 * slope[:, None] * KNOTS  # so that g rises through tied values
