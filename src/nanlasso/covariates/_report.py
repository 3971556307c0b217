"""A model's table: how much of each column is missing, and how well it is imputed."""

from dataclasses import replace

import numpy as np

from .._inputs.findings import leave_empty
from .._inputs.parsed import Table
from .._util.moments import column_moments, reciprocal
from .._util.rows import random_rows
from .._util.threads import parallel_map, row_blocks
from .._util.types import Array, Indices, Mask
from ._conditional import Conditional
from ._limits.censored import without_limits

#: Of at most this many rows, each entry is hidden once, in one of this many turns.
TESTED_ROWS, TURNS = 1000, 10


def missing_rates(X: np.ndarray) -> Array:
    def counts(rows: slice) -> np.ndarray:
        return np.isnan(X[rows]).view(np.uint8).sum(axis=0, dtype=np.uint32)

    return np.sum(parallel_map(counts, row_blocks(*X.shape)), axis=0) / len(X)


def without_empty(completed: Array, table: Table, censored: Mask) -> list[str]:
    """`leave_empty`, but for the `censored` columns, whose limits say something of their values."""
    if censored.any() and (usual := table.schema.usual) is not None:
        table = replace(table, schema=replace(table.schema, usual=np.where(censored, 0, usual)))
    return leave_empty(completed, table)


def by_column(errors: Array, columns: Indices, p: int) -> Array:
    """The root mean square of the errors in each of p columns, or NaN."""
    counts = np.bincount(columns, minlength=p).astype(np.float64)
    return np.sqrt(np.bincount(columns, errors**2, p) * reciprocal(counts, np.nan))


def hidden_errors(rows: Conditional) -> Array:
    """Each column's error, in standard deviations, when its observed entries are hidden in turn."""
    schema = rows.table.schema
    X = random_rows(rows.mean(), TESTED_ROWS)
    missing = random_rows(np.isnan(rows.table.values), TESTED_ROWS)
    distribution = without_limits(rows.distribution)  # as a hidden entry is beyond no limit
    if distribution is rows.distribution:
        X[missing] = np.nan
    widths = [span.stop - span.start for _, span in schema.spans]
    turns = np.random.default_rng(0).integers(TURNS, size=(len(X), len(widths)))
    turns, errors = np.repeat(turns, widths, axis=1), np.zeros(X.shape)
    for turn in range(TURNS):
        hidden = (turns == turn) & ~missing
        table = Table(np.where(hidden, np.nan, X), schema)
        errors[hidden] = (replace(rows, distribution=distribution, table=table).mean() - X)[hidden]
    errors *= reciprocal(column_moments(X).scale, np.nan)
    return by_column(errors[~missing], np.nonzero(~missing)[1], schema.n_features)
