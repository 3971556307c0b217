"""Data that is valid but may not mean what it says. Nothing is changed: the user is told, once.

Each finding is a sentence that names the column, the value, the count and the way out.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import or_

import numpy as np

from .._util.moments import column_extremes
from .._util.threads import parallel_map, row_blocks
from .._util.types import Array, Indices, Mask
from .._util.warn import warn
from .gap_codes import DISTINCTIVE, Stray, allowance, find_strays, strays_outside
from .levels import odd_levels, rows, unseen_levels
from .parsed import Table
from .schema import Schema, quote
from .totals import PROBES, find_total

#: More would bury the rest of a summary.
MOST_FINDINGS = 12
MOST_COLUMNS = 5


def report(findings: Sequence[str]) -> None:
    """Issue one DataWarning with all the findings, if there are any."""
    if findings:
        warn("\n".join(findings))


def review(table: Table, y: Array | None = None) -> tuple[Table, list[str]]:
    """Findings on training data, and the table with `schema.usual` set, for `review_new_rows`.

    `y` is a response of amounts, counts or times, with NaN where it is missing.
    """
    X, schema = table.values, table.schema
    count, low, high = column_extremes(X)
    numeric = count.copy()
    findings = []
    for column, span in schema.spans if schema.categories else ():
        if column.levels:
            numeric[span] = 0
            sizes = np.count_nonzero(X[:, span] == 1, axis=0).tolist()
            sizes = [int(count[span.start]) - sizes[0], *sizes][-len(column.levels) :]
            findings += odd_levels(column, dict(zip(column.codes, sizes, strict=True)))

    strays = find_strays(X, numeric, low, high)
    for stray in strays:
        low[stray.column], high[stray.column] = stray.low, stray.high
    varied = np.flatnonzero((numeric > 0) & (low < high))
    probes = [X[:, j] for j in varied[:: max(len(varied) // PROBES, 1)][:PROBES]]
    if y is not None:
        probes.append(y)
        in_y = find_strays(y[:, None], *column_extremes(y[:, None]))
        strays = [replace(stray, column=-1) for stray in in_y] + strays
    if (total := find_total(probes)) is not None:
        strays = [stray for stray in strays if stray.is_code]
        place = {0: ", the first,", len(X) - 1: ", the last,"}.get(total, "")
        findings.insert(
            0, f"Row {total}{place} holds the totals of the other {rows(len(X) - 1)}. Drop it."
        )
    findings = _shortened(_describe(strays, schema, "other") + findings)
    return replace(table, schema=replace(schema, usual=_usual(count, low, high))), findings


def reviewed(table: Table) -> Table:
    """`review` and `report`, for a call that has nothing to add to the findings."""
    table, findings = review(table)
    report(findings)
    return table


def review_new_rows(table: Table, used: Indices | None = None) -> list[str]:
    """Findings on rows read with a fitted schema, in the features that are `used` or else all."""
    X, schema = table.values, table.schema
    used = np.arange(schema.n_features) if used is None else used
    findings = (
        []
        if schema.usual is None
        else _describe(_new_strays(X, schema.usual, used), schema, "usual")
    )
    for column, span in schema.spans if table.unseen else ():
        if column.name in table.unseen and ((span.start <= used) & (used < span.stop)).any():
            n_known = int(np.count_nonzero(~np.isnan(X[:, span.start])))
            findings += unseen_levels(column, table.unseen[column.name], n_known)
    return _shortened(findings)


def leave_empty(completed: Array, table: Table) -> list[str]:
    """Undo the filling of the columns that had no value in training, and say so."""
    schema = table.schema
    if not (empty := schema.empty):
        return []
    completed[:, empty] = table.values[:, empty]
    left = [schema.feature_names[j] for j in empty if np.isnan(completed[:, j]).any()]
    finding = f"These columns are empty in the fitted table, so they stay missing: {quote(left)}."
    return [finding] if left else []


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def _usual(count: Array, low: Array, high: Array) -> Array:
    """The range, widened by a code's least distance, and rounded so that it holds no datum."""
    margin = DISTINCTIVE * (high - low) * allowance(count)
    step = np.exp2(np.floor(np.log2(margin / 4)))
    usual = step * [np.floor((low - margin) / step), np.ceil((high + margin) / step)]
    usual[0, (low >= 0) & (usual[0] < 0)] = 0
    usual = np.where(np.isfinite(usual), usual, [[-np.inf], [np.inf]])
    return np.where(count > 0, usual, np.nan)


def _new_strays(X: np.ndarray, usual: Array, used: Indices) -> list[Stray]:
    low, high = usual[:, used]

    def outside(part: slice) -> Mask:
        block = X[part] if len(used) == X.shape[1] else X[part, used]
        return np.asarray(((block < low) | (block > high)).any(axis=0))

    suspect = reduce(or_, parallel_map(outside, row_blocks(*X.shape)), np.zeros(len(used), bool))
    return [s for j in used[suspect].tolist() for s in strays_outside(X[:, j], j, *usual[:, j])]


def _describe(strays: list[Stray], schema: Schema, rest: str) -> list[str]:
    """A finding for each code, and one for all the values that are merely far out."""
    groups = defaultdict(list)
    for stray in strays:
        groups[stray.value if stray.is_code else None].append(stray)
    findings = []
    for code, group in groups.items():
        places = [
            f"{stray.value:.10g} in " * (code is None or stray is group[0])
            + ("y" if stray.column < 0 else schema.place_of(stray.column))
            + f" ({rows(stray.count)}; {rest} values {stray.low:.4g} to {stray.high:.4g})"
            for stray in group[:MOST_COLUMNS]
        ]
        more = f" and {len(group) - MOST_COLUMNS:,} more" * (len(group) > MOST_COLUMNS)
        advice = "If it is an error or marks a gap," if code is None else "If it marks a gap,"
        censored = ', and pass censored="low" if it means not detected' * (code == 0)
        findings.append(
            f"A value stands far from the rest: {', '.join(places)}{more}. It is read as a "
            f"number. {advice} replace it with NaN{censored}."
        )
    return findings


def _shortened(findings: list[str]) -> list[str]:
    if len(findings) <= MOST_FINDINGS:
        return findings
    return [
        *findings[:MOST_FINDINGS],
        f"There are {len(findings) - MOST_FINDINGS:,} more findings.",
    ]
