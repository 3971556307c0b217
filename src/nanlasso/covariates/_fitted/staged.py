"""Distributions that first settle the entries which are not Gaussian, and then the others."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from ..._inputs.parsed import Table
from ..._util.types import Array
from .base import Distribution


@dataclass(frozen=True, eq=False)
class Staged(Distribution):
    """`rest` imputes what the first stage leaves, as if that stage's means had been observed.

    A Gaussian's conditional mean is linear in the observed entries, so that is exact for the
    means. The variance that the first stage passes on to the other entries is left out.
    """

    rest: Distribution

    @abstractmethod
    def settled_moments(self, block: Table, coef: Array | None) -> tuple[Array, Array]:
        """The block with the first stage's means, and those entries' SD or Cov(x, x'coef)."""

    @abstractmethod
    def settled_draw(self, block: Table, rng: np.random.Generator) -> Array:
        """The block with the first stage's entries drawn."""

    @property
    def n_features(self) -> int:
        return self.rest.n_features

    def blocks(self, n_rows: int) -> list[slice]:
        return self.rest.blocks(n_rows)

    def marginal_std(self) -> Array:
        return self.rest.marginal_std()

    def impute(self, block: Table, out: Array) -> None:
        out[...] = settled = self.settled_moments(block, None)[0]
        if len(rows := _unfinished(settled)):
            out[rows] = self.rest.completed(Table(settled[rows], block.schema))

    def std(self, block: Table) -> Array:
        settled, out = self.settled_moments(block, None)
        if len(rows := _unfinished(settled)):
            out[rows] += self.rest.std(Table(settled[rows], block.schema))
        return out

    def contrast_covariances(self, block: Table, coef: Array) -> Array:
        settled, out = self.settled_moments(block, coef)
        if len(rows := _unfinished(settled)):
            out[rows] += self.rest.contrast_covariances(Table(settled[rows], block.schema), coef)
        return out

    def draw(self, block: Table, rng: np.random.Generator) -> Array:
        out = self.settled_draw(block, rng)
        if len(rows := _unfinished(out)):
            out[rows] = self.rest.draw(Table(out[rows], block.schema), rng)
        return out


def _unfinished(values: Array) -> np.ndarray:
    return np.flatnonzero(np.isnan(values).any(axis=1))
