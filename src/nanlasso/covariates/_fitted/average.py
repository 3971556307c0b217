"""A weighted average of two models (Bates and Granger 1969)."""

from dataclasses import dataclass

import numpy as np

from ..._inputs.parsed import Table
from ..._util.types import Array
from ..._util.validation import require
from .base import Distribution


@dataclass(frozen=True, eq=False)
class Average(Distribution):
    """Conditional means and covariances are `first`'s, moved by `share` towards `second`'s.

    The two means' disagreement is not added to the variance: an average errs no more than its
    parts do on average. A row is drawn from `second` with probability `share`.
    """

    first: Distribution
    second: Distribution
    share: float

    def validate(self) -> None:
        require(self.first.n_features == self.second.n_features and 0 <= self.share <= 1, "average")

    @property
    def n_features(self) -> int:
        return self.first.n_features

    def blocks(self, n_rows: int) -> list[slice]:
        return min(self.first.blocks(n_rows), self.second.blocks(n_rows), key=len)

    def marginal_std(self) -> Array:
        return self._of_deviations(self.first.marginal_std(), self.second.marginal_std())

    def impute(self, block: Table, out: Array) -> None:
        self.first.impute(block, out)
        out -= self.share * (out - self.second.completed(block))  # exactly 0 where observed

    def std(self, block: Table) -> Array:
        return self._of_deviations(self.first.std(block), self.second.std(block))

    def contrast_covariances(self, block: Table, coef: Array) -> Array:
        first = self.first.contrast_covariances(block, coef)
        return first + self.share * (self.second.contrast_covariances(block, coef) - first)

    def contrast_variances(self, block: Table, coef: Array) -> Array:
        first = self.first.contrast_variances(block, coef)
        return first + self.share * (self.second.contrast_variances(block, coef) - first)

    def draw(self, block: Table, rng: np.random.Generator) -> Array:
        out, second = np.empty(block.values.shape), rng.random(len(block)) < self.share
        for part, rows in (self.first, ~second), (self.second, second):
            if rows.any():
                out[rows] = part.draw(block.rows(rows), rng)
        return out

    def _of_deviations(self, first: Array, second: Array) -> Array:
        return np.hypot(np.sqrt(1 - self.share) * first, np.sqrt(self.share) * second)
