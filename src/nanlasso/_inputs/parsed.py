"""A table as the models see it: each cell is a number, or is known only to lie in an interval."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._util.types import Array, Indices
from .schema import Schema
from .tables import read_table


@dataclass(frozen=True)
class Intervals:
    """What text such as "<0.5" says of the missing entries of some `columns`.

    `low` and `high` have a row for each row of the table and a column for each of `columns`. They
    are infinite where nothing is said, and NaN for a limit that is named without its value.
    """

    columns: Indices
    low: Array
    high: Array


@dataclass(frozen=True)
class Table:
    """`values` is float32 or float64 with NaN for each missing entry, and is never written to."""

    values: np.ndarray
    schema: Schema
    intervals: Intervals | None = None

    @classmethod
    def read(cls, X: Any, schema: Schema | None = None) -> "Table":
        """With the schema of an earlier table, X is matched to that table."""
        return cls(*read_table(X, schema))

    def __len__(self) -> int:
        return len(self.values)

    def rows(self, index: slice | np.ndarray) -> "Table":
        known = self.intervals
        intervals = known and Intervals(known.columns, known.low[index], known.high[index])
        return Table(self.values[index], self.schema, intervals)
