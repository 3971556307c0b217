"""The marginal distribution of a model's first columns."""

from dataclasses import dataclass

import numpy as np

from ..._inputs.parsed import Table
from ..._inputs.schema import Schema
from ..._util.types import Array
from ..._util.validation import require
from .base import Distribution


@dataclass(frozen=True, eq=False)
class Leading(Distribution):
    """The first `size` columns of `joint`. To integrate the rest out is to leave them missing."""

    joint: Distribution
    size: int

    def validate(self) -> None:
        require(0 < self.size <= self.joint.n_features, "number of columns")

    @property
    def n_features(self) -> int:
        return self.size

    def blocks(self, n_rows: int) -> list[slice]:
        return self.joint.blocks(n_rows)

    def marginal_std(self) -> Array:
        return self.joint.marginal_std()[: self.size]

    def impute(self, block: Table, out: Array) -> None:
        out[...] = self.joint.completed(self._widened(block))[:, : self.size]

    def std(self, block: Table) -> Array:
        return self.joint.std(self._widened(block))[:, : self.size]

    def contrast_covariances(self, block: Table, coef: Array) -> Array:
        coef = np.pad(coef, (0, self.joint.n_features - self.size))
        return self.joint.contrast_covariances(self._widened(block), coef)[:, : self.size]

    def draw(self, block: Table, rng: np.random.Generator) -> Array:
        return self.joint.draw(self._widened(block), rng)[:, : self.size]

    def _widened(self, block: Table) -> Table:
        values = np.full((len(block), self.joint.n_features), np.nan)
        values[:, : self.size] = block.values
        return Table(values, Schema(self.joint.n_features), block.intervals)
