"""A sparse table: an absent entry is zero, and a stored NaN is missing."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._util.moments import Moments, reciprocal
from .._util.types import Array, Indices, TableLike
from .encoding import check_width
from .parsed import Table
from .schema import Schema
from .sparse import is_sparse, read_sparse, refuse_nonfinite_entries
from .tables import as_rows


def read_any_table(X: TableLike, schema: Schema | None = None) -> Table:
    """`Table.read`, for the calls that also take a scipy sparse matrix."""
    if not is_sparse(X):
        return Table.read(X, schema)
    matrix = read_sparse(as_rows(X, schema))
    refuse_nonfinite_entries(matrix, allow_nan=True)
    schema = schema or Schema(matrix.shape[1])
    check_width(matrix.shape, schema, "X")
    if schema.categories:
        raise TypeError("X is a sparse matrix, but the model has categories. Pass a data frame.")
    return SparseTable(matrix, schema)


@dataclass(frozen=True)
class SparseTable(Table):
    #: A canonical float64 `csc_array`.
    values: Any

    def __len__(self) -> int:
        return int(self.values.shape[0])

    def rows(self, index: slice | np.ndarray) -> "SparseTable":
        return SparseTable(self.values[np.arange(len(self))[index]].sorted_indices(), self.schema)

    @cached_property
    def missing(self) -> Any:
        """1 at each missing entry, as a `csc_array`."""
        marks = self.with_entries(np.isnan(self.values.data).astype(np.float64)).copy()
        marks.eliminate_zeros()
        return marks

    def filled(self, means: Array) -> Any:
        """The matrix, with each missing entry at its column's mean."""
        data = self.values.data
        return self.with_entries(np.where(np.isnan(data), means[self.entry_columns], data))

    def with_entries(self, data: Array) -> Any:
        matrix = self.values
        return type(matrix)((data, matrix.indices, matrix.indptr), shape=matrix.shape)

    @property
    def entry_columns(self) -> Indices:
        return np.repeat(np.arange(self.values.shape[1]), np.diff(self.values.indptr))

    def moments(self, weights: Array) -> Moments:
        """Of the observed entries, zeros included. The counts ignore the positive weights."""
        (n, p), data, columns = self.values.shape, self.values.data, self.entry_columns
        seen, own = ~np.isnan(data), weights[self.values.indices]

        def sums(terms: np.ndarray) -> Array:
            return np.bincount(columns, terms, p).astype(np.float64, copy=False)

        count, has_zeros = n - sums(~seen), np.diff(self.values.indptr) < n
        low = np.where(has_zeros | (count == 0), 0, np.inf)
        high = -low
        np.fmin.at(low, columns, data)
        np.fmax.at(high, columns, data)
        zeros = has_zeros * np.maximum(weights.sum() - sums(own), 0)
        own = own * seen
        per_weight = reciprocal(zeros + sums(own), 0.0)
        # In units of each column's range, and from its least value, no square overflows.
        unit = high - low
        gain = reciprocal(unit, 0.0)
        steps, zero_step = np.nan_to_num((data - low[columns]) * gain[columns]), -low * gain
        mean = (sums(own * steps) + zeros * zero_step) * per_weight
        squares = sums(own * (steps - mean[columns]) ** 2) + zeros * (zero_step - mean) ** 2
        return Moments(count, low + unit * mean, unit * np.sqrt(squares * per_weight), low, high)
