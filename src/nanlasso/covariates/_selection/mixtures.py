"""Judge a few mixtures on the hidden entries. If they gain, fit many to all the entries."""

from typing import NamedTuple

import numpy as np

from ..._util.rows import random_indices
from ..._util.types import Array, Indices, Mask
from .._shape.components import Components
from .._shape.em import fit_mixtures
from .._shape.mixture import Mixture
from .._shape.transform import Transform, towards_normal
from .._training.sample import Training
from .blend import LEAST_GAIN, Blend, best_share, completed

#: The mixtures' numbers of components. Their average does far better than any one of them.
SIZES = (4, 4, 8, 16, 32, 64, 4, 4, 8, 16, 32, 64)
PILOT_SIZES = (4, 4, 8, 16, 32)
ROWS_PER_COMPONENT = 10
#: The sample has at most this many rows, and past `WIDE` columns the second number. There the
#: mixtures that were judged are kept, as a second fit would cost more than all the rest of `fit`.
MOST_ROWS, WIDE_ROWS, WIDE = 3000, 640, 56
#: A column whose missing entries lie this many standard deviations from its observed ones is
#: extrapolated. A transform that is fitted to the observed ones would bend that, so none is used.
SHIFTED = 1.0
#: Conditioning costs about p^2 for each component. This much keeps a row to tens of microseconds.
#: Fewer than `FEWEST_COMPONENTS` would leave the kernel's lanes idle.
MOST_WORK, FEWEST_COMPONENTS = 128 * 40**2, 8
#: The mixtures' usual share in a level, which discriminant analysis already serves well.
LEVEL_SHARE = 0.2
#: Where gaps depend on other columns, hidden entries cannot test how a model extrapolates. There
#: the mixtures must gain by this many standard errors.
CLEAR_ADVANTAGE = 1.0
#: The least and greatest factors by which the mixtures' variances are corrected.
VARIANCE_RATIOS = 0.8, 2.5


class _Pilot(NamedTuple):
    #: Of the normal scores in the transform.
    weight: float
    #: The sample, completed by the blend.
    completed: Array
    shares: Array
    gain: float
    spread: float
    transform: Transform
    components: Components


class MixtureSearch:
    """Mixtures of a sample of the training rows, started from the Gaussian's imputations."""

    def __init__(self, training: Training, gaussian: Blend, indicators: Mask) -> None:
        self.training, self.gaussian, self.indicators = training, gaussian, indicators
        columns, moments = training.columns, training.moments
        self.mean, self.scale = moments.mean[columns], moments.scale[columns]
        self.wide = training.p > WIDE
        rows = random_indices(training.n, WIDE_ROWS if self.wide else MOST_ROWS)
        self.visible = training.visible[rows].astype(np.float64)
        #: The hidden entries that lie in the sample, and their places there.
        self.scored = np.isin(training.hidden[0], rows)
        hidden_rows, hidden_columns = (each[self.scored] for each in training.hidden)
        self.hidden = np.searchsorted(rows, hidden_rows), hidden_columns
        self.truth = training.truth[self.scored]

        table = np.full((len(rows), len(moments.mean)), np.nan)
        table[:, columns] = self.mean + self.scale * self.visible
        filled = (completed(gaussian.distribution, table)[:, columns] - self.mean) / self.scale
        filled[self.hidden] = gaussian.imputed[self.scored]
        filled = np.clip(filled, *training.bounds)
        self.completed = np.where(np.isnan(self.visible), filled, self.visible)

    def run(self, weights: tuple[float, ...]) -> Blend:
        """The blend with the best of these weights of the normal scores, or else the Gaussian."""
        weights = (0.0,) if self._extrapolates() else weights[: 1 if self.wide else None]
        training, pilot = self.training, max(map(self._pilot, weights), key=lambda each: each.gain)
        imputed = self.gaussian.imputed.copy()
        imputed[self.scored] = pilot.completed[self.hidden]
        unclear = (
            training.informative
            and training.advantage(imputed, self.gaussian.imputed) < CLEAR_ADVANTAGE
        )
        if pilot.gain < LEAST_GAIN or unclear:
            return self.gaussian
        revealed = self.visible.copy()
        revealed[self.hidden] = self.truth
        transform, components = pilot.transform, pilot.components
        if not self.wide:
            transform = towards_normal(revealed, pilot.weight)
            Z, start = transform.latent(revealed), transform.latent(pilot.completed)
            components = fit_mixtures(Z, start, self._sizes(SIZES, MOST_WORK))
        low, high = np.fmin.reduce(revealed, initial=0), np.fmax.reduce(revealed, initial=0)
        extremes = np.array([training.moments.low, training.moments.high])[:, training.columns]
        mixture = Mixture(
            self.gaussian.distribution,
            pilot.shares,
            training.columns,
            self.mean,
            self.scale,
            transform,
            components,
            np.array([np.floor(low), np.ceil(high)]),
            np.where(np.isfinite(training.bounds), extremes, training.bounds),
            pilot.spread,
        )
        return Blend(mixture, imputed, f"{pilot.shares.max():.0%} mixtures")

    def _extrapolates(self) -> bool:
        missing = np.isnan(self.visible)
        shifts = np.sum(self.completed * missing, axis=0) / np.maximum(missing.sum(axis=0), 20)
        return self.training.informative and bool(
            np.abs(shifts[~self.indicators]).max(initial=0) > SHIFTED
        )

    def _sizes(self, sizes: tuple[int, ...], work: float) -> Indices:
        n, p = self.visible.shape
        counts = np.minimum(sizes, n // ROWS_PER_COMPONENT)
        return counts[np.cumsum(counts) <= max(work // p**2, FEWEST_COMPONENTS)]

    def _pilot(self, weight: float) -> _Pilot:
        transform = towards_normal(self.visible, weight)
        Z, sizes = (
            transform.latent(self.visible),
            self._sizes(PILOT_SIZES, MOST_WORK / (2 if self.wide else 4)),
        )
        components = fit_mixtures(Z, transform.latent(self.completed), sizes)
        mean, variance = components.moments(Z, transform)
        steps = np.isnan(Z) * (np.clip(mean, *self.training.bounds) - self.completed)
        errors, step = self.completed[self.hidden] - self.truth, steps[self.hidden]

        # A complete factor's indicators are hidden one by one, which tells nothing of its level.
        levels = self.indicators & (self.training.rate > 0)
        of_levels, of_numbers = levels[self.hidden[1]], ~self.indicators[self.hidden[1]]
        share, gain = best_share(errors[of_numbers], step[of_numbers])
        level_share, level_gain = best_share(errors[of_levels], step[of_levels], LEVEL_SHARE)
        shares = np.where(self.indicators, level_share, share)
        gain += (level_gain - gain) * of_levels.sum() / max(np.sum(of_levels | of_numbers), 1)

        # The factor with which the blend's variance matches its squared error.
        own = shares[self.hidden[1]]
        wanted = np.sum((errors + own * step) ** 2 - (1 - own) * errors**2)
        ratio = np.clip(wanted / (own @ variance[self.hidden] + 1e-12), *VARIANCE_RATIOS)
        return _Pilot(
            weight,
            self.completed + shares * steps,
            shares,
            gain,
            float(np.sqrt(ratio)),
            transform,
            components,
        )
