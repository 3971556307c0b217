"""Gaussian mixtures behind a transform of each column, blended with one Gaussian."""

from dataclasses import dataclass, replace

import numpy as np

from ..._inputs.parsed import Table
from ..._util.moments import standardised
from ..._util.threads import even_blocks
from ..._util.types import Array, Indices
from ..._util.validation import require, require_array
from .._fitted.base import Distribution
from .._fitted.gaussian import narrowed
from .components import Components
from .em import TASK_ENTRIES
from .transform import Transform

#: In standard deviations.
MARGIN = 3.0


@dataclass(frozen=True, eq=False)
class Mixture(Distribution):
    """x[columns] = mean + scale * transform(z), with z from `components`, as in `Average`.

    The mixtures have `shares` of the `columns`, and `gaussian` has the rest, and the other columns.
    The mixtures ignore what `gaussian` takes for an outlier. Only it can extrapolate, so it
    takes over in a row that leaves `span`, wholly at `MARGIN` beyond it.
    """

    gaussian: Distribution
    shares: Array
    columns: Indices
    mean: Array
    scale: Array
    transform: Transform
    components: Components
    #: 2 x columns, in standard units: about the least and the greatest value in training.
    span: Array
    #: 2 x columns. The mixtures' values are clipped to these.
    bounds: Array
    #: A factor that brings the mixtures' standard deviations into line with the errors seen.
    spread: float

    def validate(self) -> None:
        size = len(self.transform.values)
        inside = np.intersect1d(self.columns, np.arange(self.n_features))
        require(self.columns.shape == inside.shape == (size,), "mixture columns")
        require(self.components.means.shape[1] == size, "mixture columns")
        require_array(self.mean, (size,), "mixture means")
        require_array(self.scale, (size,), "mixture scales")
        require_array(self.span, (2, size), "mixture span")
        require_array(self.bounds, (2, size), "mixture bounds", finite=False)
        require_array(self.shares, (size,), "mixture shares")
        require(
            np.abs(self.shares - 0.5).max() <= 0.5 and 0 < self.spread < np.inf, "mixture shares"
        )
        require((self.scale > 0).all(), "mixture scales")

    @property
    def n_features(self) -> int:
        return self.gaussian.n_features

    def within(self, bounds: Array) -> Distribution:
        own = narrowed(self.bounds, bounds[:, self.columns])
        return replace(self, gaussian=self.gaussian.within(bounds), bounds=own)

    def blocks(self, n_rows: int) -> list[slice]:
        return even_blocks(n_rows, self.components.means.size, TASK_ENTRIES)

    def marginal_std(self) -> Array:
        return self.gaussian.marginal_std()

    def impute(self, block: Table, out: Array) -> None:
        self.gaussian.impute(block, out)
        places, Z, shares = self._latent(block)
        if len(Z):
            own = self._in_units(self.components.moments(Z, self.transform)[0])
            out[places] += shares * (own - out[places])

    def std(self, block: Table) -> Array:
        out = self.gaussian.std(block)
        places, Z, shares = self._latent(block)
        if len(Z):
            own = np.sqrt(shares * self.components.moments(Z, self.transform)[1]) * self.spread
            out[places] = np.hypot(np.sqrt(1 - shares) * out[places], own * self.scale)
        return out

    def contrast_covariances(self, block: Table, coef: Array) -> Array:
        out = self.gaussian.contrast_covariances(block, coef)
        places, Z, shares = self._latent(block)
        contrast = coef[self.columns] * self.scale
        if len(Z) and (size := np.abs(contrast).max()):  # the kernel has only float32's range
            own = self.components.moments(Z, self.transform, contrast / size)[1]
            out[places] += shares * (own * (size * self.spread**2) * self.scale - out[places])
        return out

    def draw(self, block: Table, rng: np.random.Generator) -> Array:
        out = self.gaussian.draw(block, rng)
        places, Z, shares = self._latent(block)
        if len(Z):
            self.components.draw(Z, rng, self.spread)
            own = self._in_units(self.transform.original(Z))
            out[places] = np.where(rng.random((len(Z), 1)) < shares, own, out[places])
        return out

    def _latent(self, block: Table) -> tuple[tuple[np.ndarray, ...], Array, Array]:
        """The places that the mixtures serve, their z, and the share of each: 0 if observed."""
        X = standardised(block.values[:, self.columns], self.mean, self.scale)
        missing = np.isnan(X)
        X[self.gaussian.gaussians()[0].outliers(block.values)[:, self.columns]] = np.nan
        beyond = np.fmax.reduce(np.fmax(self.span[0] - X, X - self.span[1]), axis=1, initial=0)
        beyond /= MARGIN
        rows = np.flatnonzero(missing.any(axis=1) & (beyond < 1))
        shares = missing[rows] * (self.shares * (1 - beyond[rows, None]))
        return np.ix_(rows, self.columns), self.transform.latent(X[rows]), shares

    def _in_units(self, X: Array) -> Array:
        return np.clip(self.mean + self.scale * X, *self.bounds)
