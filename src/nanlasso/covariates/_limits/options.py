"""The `censored` argument of the public calls."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal

import numpy as np

from ..._inputs.parsed import Table
from ..._inputs.schema import Schema
from ..._util.moments import column_extremes
from ..._util.types import Array, Mask
from .detect import detect
from .rules import SIGNS, Side

#: "auto" finds hard limits. A side says that all missing numbers lie beyond limits, which may be
#: soft. A mapping gives a side or a limit for some columns, by name or by position.
Censoring = Literal["auto", False] | Side | Mapping[str, Side | float] | Mapping[int, Side | float]

#: Laboratories report a few values beyond their limits. More than this share is a wrong limit.
MOST_BEYOND = 0.1


@dataclass(frozen=True)
class Declared:
    """The columns whose missing entries are censored, before any model is fitted."""

    #: 1 for a lower limit, -1 for an upper one, and 0 for none.
    signs: Array
    #: NaN for a limit that is to be estimated, and may be soft.
    limits: Array
    source: Literal["found", "given"]


def declared_limits(censored: Censoring, table: Table, *, search: bool) -> Declared:
    """What `censored` says of the table. "auto" says nothing unless `search`."""
    p = table.schema.n_features
    signs, limits = np.zeros(p), np.full(p, np.nan)
    if isinstance(censored, Mapping):
        for key, rule in censored.items():
            j = _feature(key, table.schema)
            signs[j], limits[j] = _rule(rule, table.values[:, j], table.schema.place_of(j))
    elif isinstance(censored, str) and censored in SIGNS:
        signs[_numeric(table) & ~_binary(table.values)] = SIGNS[censored]
    elif isinstance(censored, str) and censored == "auto":
        if search and (signs := detect(table.values, _numeric(table))).any():
            _, low, high = column_extremes(table.values)
            limits = np.where(signs > 0, low, high)
        return Declared(signs, limits, "found")
    elif censored is not False:
        raise (ValueError if isinstance(censored, str | bool) else TypeError)(
            f'censored must be "auto", "low", "high", False or a dict by column, not {censored!r}.'
        )
    return Declared(signs, limits, "given")


def _numeric(table: Table) -> Mask:
    """The columns of numbers, apart from those whose text says which entries are censored."""
    numeric = np.ones(table.schema.n_features, bool)
    for column, span in table.schema.spans if table.schema.categories else []:
        numeric[span] = column.levels is None
    if table.intervals:
        numeric[table.intervals.columns] = False
    return numeric


def _binary(X: np.ndarray) -> Mask:
    _, low, high = column_extremes(X)
    binary = (low == 0) & (high == 1)
    binary[binary] = ~np.any((X[:, binary] > 0) & (X[:, binary] < 1), axis=0)
    return binary


def _feature(key: object, schema: Schema) -> int:
    names = schema.names or schema.feature_names
    if str(key) in names:
        position = names.index(str(key))
    elif isinstance(key, Integral) and -len(names) <= int(key) < len(names):
        position = int(key)
    else:
        raise ValueError(f"censored names the column {key!r}, which X does not have.")
    column, span = schema.spans[position]
    if column.levels:
        raise ValueError(f"censored names the column {key!r}, which holds levels, not numbers.")
    return span.start


def _rule(rule: object, values: np.ndarray, place: str) -> tuple[int, float]:
    """A column's sign and limit. A limit is a lower one if the values lie above it."""
    if rule is False or (isinstance(rule, str) and rule in SIGNS):
        return SIGNS.get(rule, 0), np.nan
    if rule is True or not isinstance(rule, Real) or not np.isfinite(limit := float(rule)):
        raise ValueError(f'censored must give {place} "low", "high" or a limit, not {rule!r}.')
    below, above = np.count_nonzero(values < limit), np.count_nonzero(values > limit)
    if min(below, above) > MOST_BEYOND * (below + above):
        raise ValueError(
            f"censored gives {place} the limit {limit:g}, but {below} of its values are below that "
            f'and {above} are above. For a limit that varies, say "low" or "high".'
        )
    return 1 if below <= above else -1, limit
