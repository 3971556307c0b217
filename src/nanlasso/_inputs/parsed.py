"""A table as the models see it: each cell is a number, or is known only to lie in an interval."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from .._util.types import Array, Indices, TableLike
from .encoding import Remarks
from .schema import Schema
from .tables import read_matrix, refuse_infinity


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
    #: By column, how often each level occurs that the schema lacks. Such cells are missing.
    unseen: Mapping[str, Counter[str]] = field(default_factory=dict)

    @classmethod
    def read(cls, X: TableLike, schema: Schema | None = None) -> "Table":
        """With the schema of an earlier table, X is matched to that table, and may be one row."""
        remarks, intervals = Remarks(), None
        values, schema = read_matrix(X, schema, "X", remarks)
        refuse_infinity(values, schema)
        if remarks.bounds:
            low, high = np.stack(list(remarks.bounds.values()), axis=-1)
            intervals = Intervals(np.array(list(remarks.bounds), np.intp), low, high)
        return cls(values, schema, intervals, remarks.unseen)

    def __len__(self) -> int:
        return len(self.values)

    def rows(self, index: slice | np.ndarray) -> "Table":
        known = self.intervals
        intervals = known and Intervals(known.columns, known.low[index], known.high[index])
        return Table(self.values[index], self.schema, intervals)
