"""One Gaussian behind a transform of each column."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..._inputs.parsed import Table
from ..._util.quadrature import normal_nodes
from ..._util.types import Array
from ..._util.validation import require, require_array
from .._fitted.base import Distribution
from .._fitted.gaussian import narrowed
from .transform import Transform

N_NODES = 7


@dataclass(frozen=True, eq=False)
class Copula(Distribution):
    """x = transform(z), with z from `latent`: a Gaussian copula (Zhao and Udell 2020)."""

    transform: Transform
    latent: Distribution
    #: 2 x p. Imputations are clipped to these.
    bounds: Array | None = None

    def validate(self) -> None:
        require(len(self.transform.values) == self.n_features, "transform")
        if self.bounds is not None:
            require_array(self.bounds, (2, self.n_features), "bounds", finite=False)

    @property
    def n_features(self) -> int:
        return self.latent.n_features

    def map_parts(self, change: Callable[[Distribution], Distribution]) -> Distribution:
        return self  # the latent one is not in the data's units

    def within(self, bounds: Array) -> Distribution:
        return replace(self, bounds=narrowed(self.bounds, bounds))

    def blocks(self, n_rows: int) -> list[slice]:
        return self.latent.blocks(n_rows)

    def marginal_std(self) -> Array:
        deviations = self.latent.marginal_std()[None]
        return self._moments(np.zeros(deviations.shape), deviations)[1][0]

    def impute(self, block: Table, out: Array) -> None:
        Z = self._latent(block)
        out[...] = self._filled(
            block, self._moments(self.latent.completed(Z), self.latent.std(Z))[0]
        )

    def std(self, block: Table) -> Array:
        Z = self._latent(block)
        return self._moments(self.latent.completed(Z), self.latent.std(Z))[1]

    def contrast_covariances(self, block: Table, coef: Array) -> Array:
        """With each x linear in its z, by a slope that is right for its column on the whole."""
        Z, scale = self._latent(block), self.latent.marginal_std()
        deviations = self.latent.std(Z)
        slopes = _ratio(self._moments(self.latent.completed(Z), deviations)[1], deviations)
        typical = _ratio(self.marginal_std(), scale)
        # The variances are exact, and only the covariances between entries take the typical slope.
        covariances = self.latent.contrast_covariances(Z, coef * typical)
        return slopes * (covariances + deviations**2 * coef * (slopes - typical))

    def draw(self, block: Table, rng: np.random.Generator) -> Array:
        drawn = self.latent.draw(self._latent(block), rng)
        return self._filled(block, self.transform.original(drawn))

    def _latent(self, block: Table) -> Table:
        return Table(self.transform.latent(block.values), block.schema)

    def _moments(self, centres: Array, deviations: Array) -> tuple[Array, Array]:
        """The mean and standard deviation of x, from those of z."""
        origin = self.transform.original(centres)
        unit = np.ptp(self.transform.values, axis=1)  # in which no square overflows
        first, second = np.zeros((2, *centres.shape))
        for node, mass in zip(*normal_nodes(N_NODES), strict=True):
            step = _ratio(self.transform.original(centres + node * deviations) - origin, unit)
            first += mass * step
            second += mass * step**2
        return origin + unit * first, unit * np.sqrt(np.maximum(second - first**2, 0))

    def _filled(self, block: Table, values: Array) -> Array:
        values = values if self.bounds is None else np.clip(values, *self.bounds)
        return np.where(np.isnan(block.values), values, block.values)


def _ratio(top: Array, bottom: Array) -> Array:
    return top / np.where(bottom > 0, bottom, np.inf)
