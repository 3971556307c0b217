"""The standardised sample from which a graph's precision is estimated."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..._util.moments import Moments, standardised, subset
from ..._util.rows import sample_rows
from ..._util.threads import even_blocks, parallel_map, row_blocks
from ..._util.types import Mask
from .._laws.base import without_gaps
from .._training import dependence

#: Small tables are repeated up to this many rows, which gives a missing entry several draws.
FEWEST_ROWS = 512


@dataclass(frozen=True)
class Sample:
    """Standardised data with one column in each row of `Z`, and 0 or a draw where missing.

    The data's rows are sorted by their length, and `keys` ranks its columns by their contents.
    Whatever is random or tied follows these, so no result depends on the table's own order.
    """

    Z: NDArray[np.float32]
    missing: Mask
    copies: int
    keys: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, moments: Moments, columns: np.ndarray) -> Self:
        X, index = sample_rows(X), subset(columns, X.shape[1])
        values = np.empty((len(X), len(columns)), dtype=np.float32)
        lost = np.empty(values.shape, dtype=bool)

        def read(rows: slice) -> np.ndarray:
            block = standardised(X[rows], moments.mean, moments.scale, index).astype(np.float32)
            np.isnan(block, out=lost[rows])
            values[rows] = block = without_gaps(block)
            return np.square(block).sum(axis=1, dtype=np.float64)

        length = np.concatenate(parallel_map(read, row_blocks(*values.shape)))
        rows = np.argsort(length, kind="stable")
        rows = rows[~np.all(lost, axis=1)[rows]] if length.any() else rows
        copies = max(1, min(-(-FEWEST_ROWS // len(rows)), (1 << 21) // (len(rows) * len(columns))))
        rows = np.tile(rows, copies if lost.any() else 1)
        Z, missing = (_transposed(table, rows) for table in (values, lost))
        keys = np.argsort(np.argsort(Z @ np.linspace(-1, 1, len(rows), dtype=np.float32)))
        return cls(Z, missing, copies if lost.any() else 1, keys)

    @cached_property
    def rate(self) -> np.ndarray:
        """Each column's share of missing entries."""
        return self.missing.view(np.uint8).sum(axis=1, dtype=np.uint32) / self.missing.shape[1]

    def is_informative(self) -> bool:
        """Whether the missing entries depend on the values of other columns."""
        rows = slice(0, self.n_rows, dependence.row_step(self.n_rows, self.rate))
        Z = np.where(self.missing[:, rows], np.nan, self.Z[:, rows]).T
        return bool(dependence.driving(Z, self.rate).any())

    @property
    def n_rows(self) -> int:
        """The number of rows, repeats aside."""
        return self.Z.shape[1] // self.copies


def _transposed(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    out = np.empty((table.shape[1], len(rows)), dtype=table.dtype)

    def copy(part: slice) -> None:
        for start in range(0, len(rows), 128):  # a tile that stays in cache
            out[part, start : start + 128] = table[rows[start : start + 128], part].T

    parallel_map(copy, even_blocks(len(out), 1, 512))
    return out
