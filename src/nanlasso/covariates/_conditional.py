"""A whole table conditioned on its observed entries, with its blocks shared among threads."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._inputs.encoding import as_probabilities
from .._inputs.parsed import Table
from .._util.progress import progress_map
from .._util.threads import parallel_map
from .._util.types import Array
from ._fitted.base import Distribution
from ._shape.levels import categoricals, drawn_levels, level_chances


@dataclass(frozen=True)
class Conditional:
    """The distribution of each row of `table`, given what is known of it."""

    distribution: Distribution
    table: Table

    def __post_init__(self) -> None:
        ours, theirs = self.table.values.shape[1], self.distribution.n_features
        if ours != theirs:
            raise ValueError(f"X has {ours} columns, but the model has {theirs}.")

    def mean(self, stage: str | None = None) -> Array:
        """The completed table, as a new C-ordered float64 array. A `stage` shows its progress."""
        table, out = self.table, np.empty(self.table.values.shape)
        blocks = self.distribution.blocks(len(table))
        progress_map(
            lambda rows: self.distribution.impute(table.rows(rows), out[rows]), blocks, stage
        )
        if table.schema.categories:
            as_probabilities(out, table.values, table.schema)
        return out

    def std(self) -> Array:
        """Each entry's standard deviation, which is 0 where it is observed."""
        return self._by_blocks(self.distribution.std, self.table.values.shape)

    def contrast_variances(self, coef: Array) -> Array:
        """Var(x'coef), for each row."""
        variances = self.distribution.contrast_variances
        return self._by_blocks(lambda block: variances(block, coef), (len(self.table),))

    def contrast_covariances(self, coef: Array) -> Array:
        """Cov(x, x'coef), for each entry: 0 where it is observed."""
        covariances = self.distribution.contrast_covariances
        return self._by_blocks(lambda block: covariances(block, coef), self.table.values.shape)

    def marginal_std(self) -> Array:
        """Each column's standard deviation, as if it had no missing entries."""
        return self.distribution.marginal_std()

    def draw(self, rng: np.random.Generator) -> Array:
        """A completed table, with each row's missing entries drawn jointly."""
        table, out = self.table, np.empty(self.table.values.shape)
        blocks = self.distribution.blocks(len(table))
        parallel_map(
            lambda task: np.copyto(
                out[task[0]], self.distribution.draw(table.rows(task[0]), task[1])
            ),
            zip(blocks, rng.spawn(len(blocks)), strict=True),
        )
        for factor in categoricals(table.schema):  # a mixture draws indicators as numbers
            drawn = np.clip(level_chances(out[:, factor.span]), 0, 1)
            rows = np.flatnonzero(np.isnan(table.values[:, factor.span.start]))
            out[rows, factor.span] = factor.indicators[drawn_levels(drawn[rows] + 1e-300, rng)]
        return out

    def _by_blocks(self, compute: Callable[[Table], Array], shape: tuple[int, ...]) -> Array:
        out = np.empty(shape)
        parallel_map(
            lambda rows: np.copyto(out[rows], compute(self.table.rows(rows))),
            self.distribution.blocks(len(out)),
        )
        return out
