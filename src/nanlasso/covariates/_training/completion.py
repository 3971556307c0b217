"""A training sample with its missing entries filled, which a model improves sweep by sweep."""

from collections.abc import Callable

import numpy as np

from ..._util.threads import BLOCK_ENTRIES, even_blocks, parallel_map
from ..._util.types import Array, Mask
from .._laws.base import Law
from .sample import Training


class Completion:
    """The completed rows, and what the models that are fitted through them share."""

    def __init__(self, training: Training, start: "Completion | None" = None) -> None:
        """Start from the column means, or take over another completion's rows."""
        self.training = training
        self.missing: Mask = training.missing
        self.rate = training.rate + np.bincount(training.hidden[1], None, training.p) / training.n
        #: The filled sample is `centre + rows`, and `rows` has column means of zero.
        self.rows: np.ndarray = start.rows if start else training.zero_filled()
        self.centre: Array = start.centre.copy() if start else np.zeros(training.p)
        self.hidden_errors = np.zeros(0)
        self.recentre()

    def column_sums(self, sums: Callable[[np.ndarray], np.ndarray]) -> Array:
        """The total of `sums` over blocks of the rows."""
        return np.sum(parallel_map(sums, self._stretches()), axis=0, dtype=np.float64)

    def recentre(self) -> None:
        shift = self.column_sums(lambda x: np.ones(len(x), x.dtype) @ x) / len(self.rows)
        self.centre += shift
        step = shift.astype(self.rows.dtype)
        parallel_map(lambda x: np.subtract(x, step, out=x), self._stretches())

    def _stretches(self) -> list[np.ndarray]:
        """Blocks that are long enough for a thread even if each entry takes one operation."""
        n, p = self.rows.shape
        return [self.rows[part] for part in even_blocks(n, p, 8 * BLOCK_ENTRIES)]

    def imputed(self) -> Array:
        """The present values of the hidden entries."""
        hidden = self.training.hidden
        return self.rows[hidden] + self.centre[hidden[1]]

    def error(self) -> float:
        return self.training.error(self.imputed())

    def reveal(self) -> None:
        """Note the errors on the hidden entries, and make those entries observed again."""
        training = self.training
        self.hidden_errors = training.errors(self.imputed())
        self.rows[training.hidden] = training.truth - self.centre[training.hidden[1]]
        self.missing = training.gaps
        self.rate = training.rate
        self.recentre()

    def blocks(self, law: Law) -> list[slice]:
        return even_blocks(self.training.n, self.training.p, law.block_entries)
