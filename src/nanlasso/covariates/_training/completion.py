"""A training sample with its gaps filled, which a model improves sweep by sweep."""

from collections.abc import Callable

import numpy as np

from ..._util.threads import BLOCK_ENTRIES, even_blocks, parallel_map
from ..._util.types import Array, Mask
from .._laws.base import Law
from .sample import Training

#: A column's own hidden errors count as much as the other columns' once there are this many.
PRIOR_ERRORS = 10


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

    def spread(self, law: Law, shape: Array) -> Array | None:
        """Factors that fit the law's conditional standard deviations to the hidden errors.

        `shape` is a first guess at their squares, up to a constant.
        """
        training, columns = self.training, self.training.hidden[1]
        if not self.hidden_errors.any():
            return None
        # What the law expects of each column, from as many rows as are cheap to work out.
        gaps = np.count_nonzero(training.missing) / training.n + 1
        n_rows = int(np.clip(2e7 / (gaps * min(gaps, training.n) ** 2), 1, 32))
        missing = training.missing[np.unique(training.hidden[0][:: -(-len(columns) // n_rows)])]
        inflations = law.variances(missing).sum(axis=0) * law.precision_diagonal()
        inflation = (inflations + inflations.sum() / missing.sum()) / (missing.sum(axis=0) + 1)
        expected = (shape * inflation / law.precision_diagonal())[columns]

        squares = self.hidden_errors**2
        pooled = squares.sum() / expected.sum()
        total = np.bincount(columns, squares / expected, training.p) + PRIOR_ERRORS * pooled
        return np.sqrt(shape * total / (np.bincount(columns, minlength=training.p) + PRIOR_ERRORS))
