"""Correct the probabilities of discriminant analysis by a small multinomial logit (Platt 1999).

Levels that are cuts of a continuous variable have unequal spreads, and discriminant analysis then
puts the boundaries between them in the wrong places. A gain and offsets mend that.
"""

from dataclasses import replace

import numpy as np

from ..._inputs.parsed import Table
from ..._inputs.schema import Schema
from ..._util.rows import random_rows
from ..._util.types import Array, Indices
from .._fitted.base import Distribution
from .levels import MOST_CONTRASTS, Categorical, Levels, level_chances

#: Each factor takes a pass over this many rows, or over fewer, down to the second number, if
#: they would cost more than the third, at p^2 a row.
SAMPLE_ROWS, FEWEST_ROWS, MOST_WORK = 1500, 200, 1500 * 40**2
#: With fewer rows for each column, a model fits its own rows' levels better than new ones'.
ROWS_PER_COLUMN = 15
#: The precision of the prior that the gain is 1 and the offsets are 0.
PRIOR_PRECISION = 1.0
NEWTON_STEPS = 6


def calibrated(
    model: Distribution, factors: tuple[Categorical, ...], X: np.ndarray
) -> tuple[Categorical, ...]:
    """The factors, with corrections for those that have missing levels in the training rows X."""
    size = min(SAMPLE_ROWS, MOST_WORK // X.shape[1] ** 2)
    if not factors or len(X) < ROWS_PER_COLUMN * X.shape[1] or size < FEWEST_ROWS:
        return factors
    if any(isinstance(part, Levels) for part in (model, *vars(model).values())):
        return factors
    X = random_rows(X, size)
    return tuple(_corrected(model, factor, X) for factor in factors)


def _corrected(model: Distribution, factor: Categorical, X: np.ndarray) -> Categorical:
    known = ~np.isnan(X[:, factor.span]).any(axis=1)
    if known.all() or not known.any() or not 1 < factor.n_contrasts <= MOST_CONTRASTS:
        return factor
    rows = X[known].astype(np.float64)
    levels = level_chances(rows[:, factor.span]).argmax(axis=1)
    rows[:, factor.span] = np.nan
    ((_, _, chances),) = Levels(model, (factor,)).chances(Table(rows, Schema(X.shape[1])))
    gain, *offsets = _logit(np.log(np.maximum(chances, 1e-100)), levels).tolist()
    return replace(factor, gain=gain, offsets=tuple(offsets)) if gain > 0 else factor


def _logit(logs: Array, levels: Indices) -> Array:
    """The gain and offsets that make gain * logs + offsets the likeliest log odds, by Newton."""
    from scipy.special import log_softmax

    n, count = logs.shape
    features = np.concatenate(
        [logs[..., None], np.broadcast_to(np.eye(count), (n, count, count))], 2
    )
    prior = np.eye(count + 1)[0]

    def loss(theta: Array) -> float:
        fit = log_softmax(features @ theta, axis=1)[np.arange(n), levels].sum()
        return float(PRIOR_PRECISION * np.sum((theta - prior) ** 2) / 2 - fit)

    theta = prior
    for _ in range(NEWTON_STEPS):
        chances = np.exp(log_softmax(features @ theta, axis=1))
        centred = features - chances[:, None] @ features
        gradient = centred[np.arange(n), levels].sum(axis=0) - PRIOR_PRECISION * (theta - prior)
        root = (centred * np.sqrt(chances)[..., None]).reshape(-1, count + 1)
        step = np.linalg.solve(root.T @ root + PRIOR_PRECISION * np.eye(count + 1), gradient)
        theta = min((theta + size * step for size in (1, 0.25, 0.05, 0)), key=loss)
    return theta
