"""How much of a second model to blend in, judged on hidden entries."""

from dataclasses import dataclass

import numpy as np

from ..._inputs.parsed import Table
from ..._inputs.schema import Schema
from ..._util.types import Array
from .._conditional import Conditional
from .._fitted.base import Distribution

#: What the second model's share tends to be, and how much that varies: a prior for few entries.
USUAL_SHARE, SHARE_SD = 0.75, 0.15
#: The share of the hidden entries' error that a blend must remove.
LEAST_GAIN = 0.005
#: Errors count linearly past this many standard deviations (Huber 1964).
HUBER = 3.0


@dataclass(frozen=True)
class Blend:
    """A model, its values for the hidden entries, and words for its part that is not Gaussian."""

    distribution: Distribution
    imputed: Array
    name: str = ""


def best_share(errors: Array, step: Array, usual: float = USUAL_SHARE) -> tuple[float, float]:
    """The share of `step` to add to imputations with these `errors`, and its relative gain."""
    weights = 1 / np.maximum(np.minimum(np.abs(errors), np.abs(errors + step)) / HUBER, 1)
    curvature, before = weights @ step**2, weights @ errors**2
    if not (curvature > 0 and before > 0):
        return 0.0, 0.0
    best = -(weights * errors) @ step / curvature
    variance = np.sum((weights * step * (errors + best * step)) ** 2) / curvature**2
    posterior = usual + (best - usual) * SHARE_SD**2 / (SHARE_SD**2 + variance)
    share = round(float(np.clip(posterior, 0, 1)), 2)
    return share, 1 - float(weights @ (errors + share * step) ** 2 / before) ** 0.5


def completed(distribution: Distribution, values: Array) -> Array:
    return Conditional(distribution, Table(values, Schema(values.shape[1]))).mean()
