"""Whether transforms and mixtures beat one Gaussian on the hidden entries, and by what blend."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._inputs.parsed import Table
from ..._inputs.schema import Schema
from ..._util.rows import random_indices
from ..._util.types import Array, Indices
from .._conditional import Conditional
from .._fitted.average import Average
from .._fitted.base import Distribution
from .._laws.base import without_gaps
from .._training.sample import Training
from .copula import Copula
from .em import fit_mixtures
from .mixture import Mixture
from .transform import Transform, towards_normal

#: Nothing is tried unless this share of the columns, and two, have a Jarque-Bera (1987) statistic
#: above the next number. That spares all but a few in a thousand Gaussian tables.
SHAPED_SHARE = 0.2
JARQUE_BERA = 14.0
GATE_ROWS, GATE_COLUMNS = 1000, 128

#: The mixtures' numbers of components. Their average does far better than any one of them.
SIZES = (4, 4, 8, 16, 32, 64)
PILOT_SIZES = (4, 4, 8, 16)
ROWS_PER_COMPONENT = 10
FEWEST_ROWS, MOST_ROWS = 50, 3000
#: Conditioning costs about p^2 for each component. This much keeps a row to tens of microseconds,
#: and leaves no mixture past `MOST_COLUMNS`.
MOST_WORK = 128 * 40**2
MOST_COLUMNS = 160
#: The least and greatest factors by which the mixtures' variances are corrected.
VARIANCE_RATIOS = 0.8, 2.5

#: The normal scores' weight in the transform. The second suits columns that are as skewed as
#: lognormal ones, and is tried where the median skewness passes `SKEWED`.
MILD, STRONG = 0.5, 0.95
SKEWED = 1.2

#: What the new model's share tends to be, and how much that varies: a prior for few entries.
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
    name: str


def reshape(
    training: Training,
    gaussian: Distribution,
    imputed: Array,
    learn: Callable[[Array], Distribution],
) -> Blend | None:
    """An improvement on `gaussian`, which gave `imputed` for the hidden entries, if there is one.

    `learn` fits a Gaussian to another table.
    """
    if training.n < FEWEST_ROWS // 2 or training.p < 2 or not training.truth.any():
        return None
    skewness, shaped = _departures(training.visible)
    if shaped.sum() < max(2, SHAPED_SHARE * len(shaped)):
        return None
    skewed = bool(np.median(np.abs(skewness)) > SKEWED)
    if training.p <= MOST_COLUMNS and training.n >= max(FEWEST_ROWS, 2 * training.p):
        return _MixtureSearch(training, gaussian, imputed).run(skewed)
    return _copula(training, gaussian, imputed, learn) if skewed else None


def _departures(Z: np.ndarray) -> tuple[Array, np.ndarray]:
    """The skewness of some columns, and whether each is clearly not normal."""
    Z = Z[:: -(-len(Z) // GATE_ROWS), :: -(-Z.shape[1] // GATE_COLUMNS)]
    count = np.maximum(len(Z) - np.isnan(Z).sum(axis=0), 1)
    centred = without_gaps(Z - without_gaps(Z).sum(axis=0) / count)
    squares = centred * centred
    variance = np.maximum(squares.sum(axis=0) / count, 1e-12)
    skewness = np.einsum("ij,ij->j", squares, centred) / count / variance**1.5
    kurtosis = np.einsum("ij,ij->j", squares, squares) / count / variance**2 - 3
    return skewness, count * (skewness**2 / 6 + kurtosis**2 / 24) > JARQUE_BERA


def _blended(errors: Array, step: Array) -> tuple[float, float]:
    """The share of `step` to add to imputations with these `errors`, and its relative gain."""
    weights = 1 / np.maximum(np.minimum(np.abs(errors), np.abs(errors + step)) / HUBER, 1)
    curvature = weights @ step**2
    if not curvature > 0:
        return 0.0, 0.0
    best = -(weights * errors) @ step / curvature
    variance = np.sum((weights * step * (errors + best * step)) ** 2) / curvature**2
    share = USUAL_SHARE + (best - USUAL_SHARE) * SHARE_SD**2 / (SHARE_SD**2 + variance)
    kept = round(float(np.clip(share, 0, 1)), 2)
    return kept, 1 - float(weights @ (errors + kept * step) ** 2 / (weights @ errors**2)) ** 0.5


def _copula(
    training: Training,
    gaussian: Distribution,
    imputed: Array,
    learn: Callable[[Array], Distribution],
) -> Blend | None:
    """One Gaussian of the normal scores, for a table too wide for mixtures."""
    mean, scale = training.moments.mean, training.moments.scale
    visible = training.in_given_order()
    standard = towards_normal(visible, STRONG)
    copula = Copula(
        Transform(mean[:, None] + scale[:, None] * standard.values), learn(standard.latent(visible))
    )
    rows, position = np.unique(training.hidden[0], return_inverse=True)
    columns = training.columns[training.hidden[1]]
    filled = _completed(copula, mean + scale * visible[rows])[position, columns]
    step = (filled - mean[columns]) / scale[columns] - imputed
    share, gain = _blended(imputed - training.truth, step)
    if gain < LEAST_GAIN:
        return None
    return Blend(Average(gaussian, copula, share), imputed + share * step, f"{share:.0%} copula")


class _Pilot(NamedTuple):
    weight: float
    completed: Array
    share: float
    gain: float
    spread: float


class _MixtureSearch:
    """Mixtures of a sample of the training rows, started from the Gaussian's imputations."""

    def __init__(self, training: Training, gaussian: Distribution, imputed: Array) -> None:
        self.training, self.gaussian, self.imputed = training, gaussian, imputed
        columns, moments = training.columns, training.moments
        self.mean, self.scale = moments.mean[columns], moments.scale[columns]
        rows = random_indices(training.n, MOST_ROWS)
        self.visible = training.visible[rows].astype(np.float64)
        #: The hidden entries that lie in the sample, and their places there.
        self.scored = np.isin(training.hidden[0], rows)
        self.hidden = (
            np.searchsorted(rows, training.hidden[0][self.scored]),
            training.hidden[1][self.scored],
        )
        self.truth = training.truth[self.scored]
        self.errors = imputed[self.scored] - self.truth

        table = np.full((len(rows), len(moments.mean)), np.nan)
        table[:, columns] = self.mean + self.scale * self.visible
        completed = (_completed(gaussian, table)[:, columns] - self.mean) / self.scale
        completed[self.hidden] = imputed[self.scored]
        self.completed = np.where(np.isnan(self.visible), completed, self.visible)

    def run(self, skewed: bool) -> Blend | None:
        """Judge a few mixtures on the hidden entries. If they gain, fit many to all the entries."""
        pilot = max(map(self._pilot, (MILD, STRONG) if skewed else (MILD,)), key=lambda p: p.gain)
        if pilot.gain < LEAST_GAIN:
            return None
        revealed = self.visible.copy()
        revealed[self.hidden] = self.truth
        start = self.completed + pilot.share * (pilot.completed - self.completed)
        transform = towards_normal(revealed, pilot.weight)
        components = fit_mixtures(
            transform.latent(revealed), transform.latent(start), self._sizes(SIZES, MOST_WORK)
        )
        training = self.training
        low, high = np.fmin.reduce(revealed, initial=0), np.fmax.reduce(revealed, initial=0)
        extremes = np.array([training.moments.low, training.moments.high])[:, training.columns]
        mixture = Mixture(
            self.gaussian,
            pilot.share,
            training.columns,
            self.mean,
            self.scale,
            transform,
            components,
            np.array([np.floor(low), np.ceil(high)]),
            np.where(np.isfinite(training.bounds), extremes, training.bounds),
            pilot.spread,
        )
        imputed = self.imputed.copy()
        imputed[self.scored] = start[self.hidden]
        return Blend(mixture, imputed, f"{pilot.share:.0%} mixtures")

    def _sizes(self, sizes: tuple[int, ...], work: float) -> Indices:
        n, p = self.visible.shape
        counts = np.minimum(sizes, n // ROWS_PER_COMPONENT)
        return counts[np.cumsum(counts) <= max(work // p**2, 8)]

    def _pilot(self, weight: float) -> _Pilot:
        transform = towards_normal(self.visible, weight)
        Z, sizes = transform.latent(self.visible), self._sizes(PILOT_SIZES, MOST_WORK / 4)
        mean, variance = fit_mixtures(Z, transform.latent(self.completed), sizes).moments(
            Z, transform
        )
        completed = np.where(np.isnan(Z), np.clip(mean, *self.training.bounds), self.visible)
        step = completed[self.hidden] - self.completed[self.hidden]
        share, gain = _blended(self.errors, step)
        # The factor with which the blend's variance matches its squared error.
        wanted = np.sum((self.errors + share * step) ** 2 - (1 - share) * self.errors**2)
        ratio = wanted / (share * variance[self.hidden].sum() + 1e-12)
        return _Pilot(
            weight, completed, share, gain, float(np.sqrt(np.clip(ratio, *VARIANCE_RATIOS)))
        )


def _completed(distribution: Distribution, values: Array) -> Array:
    return Conditional(distribution, Table(values, Schema(values.shape[1]))).mean()
