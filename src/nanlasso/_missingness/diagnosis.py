"""A quick test of what the missing entries depend on: nothing, other columns, or y."""

from dataclasses import replace

import numpy as np

from .._inputs.parsed import Table
from .._inputs.schema import Level, label
from .._solver.families import GAUSSIAN, Family
from .._util.rows import random_indices
from .._util.types import Array, Indices, Mask
from ..covariates._base import CovariateModel
from .evidence import LEVEL, Clusters, critical_value, residuals, z_scores
from .on_y import dependence_on_y
from .outcome import outcome_columns
from .report import MOST_NAMES, Missingness, Pattern
from .sample import Sample, clipped_scores

#: The rows that are looked at, which are enough to show any dependence that biases much.
MOST_ROWS = 6000
#: Of a wide table, fewer rows are taken to keep within this many entries, but at least this many.
MOST_ENTRIES, LEAST_ROWS = 1 << 21, 1000
#: At most this many columns' missing entries are tested singly. All count towards a row's number.
MOST_SINGLES = 2048
#: The search for drivers pairs this many columns that have missing entries with this many others.
MOST_AFFECTED, MOST_DRIVERS = 32, 512
#: It only names them, so it takes at most every fourth row, as long as that leaves `LEAST_ROWS`.
DRIVER_STRIDE = 4

#: For each term in y, where more is missing if its association is negative, and if positive.
_PATTERNS: tuple[tuple[Pattern, Pattern], ...] = (("low", "high"), ("middling", "extreme"))
_SURVIVAL_PATTERNS: tuple[tuple[Pattern, Pattern], ...] = (("late", "early"),)


def diagnose(
    table: Table,
    y: Array,
    model: CovariateModel,
    family: Family = GAUSSIAN,
    groups: Indices | None = None,
    classes: tuple[Level, ...] = (),
    imputed: tuple[Array, Array] | None = None,
    offset: Array | None = None,
) -> Missingness:
    """The finding for rows that all have a y. `model` is fitted to X alone.

    `groups` are integer codes. Missing entries that the model puts beyond a detection limit need
    no other cause. `imputed` spares imputing again: it is the completed table, shifted and
    multiplied by a gain for each column, and that gain. An `offset` counts as an observed column.
    """
    n, p = table.values.shape
    size = min(MOST_ROWS, max(LEAST_ROWS, MOST_ENTRIES // p))
    whole = table
    if n > size:
        rows = random_indices(n, size)
        table, y, groups = table.rows(rows), y[rows], None if groups is None else groups[rows]
        imputed = imputed and (imputed[0][rows], imputed[1])
        offset = None if offset is None else offset[rows]
    sample = Sample(table, model, Clusters(groups), imputed, offset)
    censored = model.censored_columns if model.limits else np.zeros(p, dtype=bool)
    found = Missingness(
        censored=sample.names(np.flatnonzero(censored)), limits=model.describe_limits()
    )
    missing = sample.missing[:, :p]
    counts = missing.view(np.uint8).sum(axis=0, dtype=np.uint16).astype(np.intp)
    if not counts[~censored].any():
        if found.censored:
            return replace(found, cause="limits")
        return replace(found, cause="random" if np.isnan(whole.values.min()) else "none")
    # The indicators of a category go missing together, so the first stands for all.
    varies = (counts > 0) & (counts < len(table)) & ~censored
    gappy = np.flatnonzero(varies & (np.diff(sample.column_of, prepend=-1) > 0))
    if len(gappy) == 0:
        return replace(found, cause="random")
    gappy, indicators = _indicators(missing, counts, gappy)
    drivers, affected = _drivers(sample, indicators, gappy, counts)
    found = replace(found, cause="columns" if drivers else "random", drivers=drivers)
    explained = bool(drivers) or offset is not None
    if on_y := dependence_on_y(sample, indicators, _terms(y, family), explained):
        patterns = _SURVIVAL_PATTERNS if family.name == "cox" else _PATTERNS
        affected = sample.names(gappy[on_y.indicators])
        found = replace(
            found,
            cause="shift" if on_y.shift else "y",
            pattern=patterns[on_y.term][on_y.positive],
            level=label(classes[on_y.positive]) if classes else "",
        )
    return replace(found, affected=affected)


def _indicators(missing: Mask, counts: Indices, gappy: Indices) -> tuple[Indices, np.ndarray]:
    """Those of `gappy` that are tested singly, the most informative first, and centred columns.

    The columns mark where each of those is missing, and last, count how many of `gappy` are.
    """
    n, ones = len(missing), missing.view(np.uint8)
    singles = gappy[np.argsort(counts[gappy] * (counts[gappy] - n), kind="stable")[:MOST_SINGLES]]
    ignored = np.setdiff1d(np.flatnonzero(counts), gappy, assume_unique=True)
    out = np.empty((n, len(singles) + 1), np.float32)
    out[:, :-1] = ones.take(singles, axis=1)
    out[:, -1] = ones.sum(axis=1, dtype=np.uint32) - ones[:, ignored].sum(axis=1, dtype=np.uint32)
    out -= out.mean(axis=0)
    return singles, out


def _drivers(
    sample: Sample, indicators: np.ndarray, gappy: Indices, counts: Indices
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The main columns whose values predict missing entries, and the columns that lose those."""
    n = len(indicators)
    tested = np.append(np.arange(min(len(gappy), MOST_AFFECTED)), len(gappy))
    rows = random_indices(n, max(LEAST_ROWS, n // DRIVER_STRIDE))
    fullest = np.sort(np.argsort(counts, kind="stable")[:MOST_DRIVERS])
    values = clipped_scores(sample.table.values.take(fullest, axis=1)[rows])
    indicators = indicators[:, tested][rows]
    indicators -= indicators.mean(axis=0)
    clusters, z = sample.clusters.among(rows), np.abs(z_scores(indicators, values.astype("f4")))
    critical = critical_value(LEVEL, z.size)
    # Each indicator names its strongest driver alone, and not that driver's correlates.
    best = z.argmax(axis=1)
    clear = [
        k
        for k in np.argsort(-z.max(axis=1), kind="stable")
        if z[k, best[k]] > critical
        and abs(clusters.z_score(indicators[:, k], values[:, best[k]])) > critical
    ]
    singles = [k for k in clear if tested[k] < len(gappy)]
    drivers = sample.names(fullest[best[singles or clear]])[:MOST_NAMES]
    every = len(gappy) <= MOST_AFFECTED
    return drivers, sample.names(gappy[tested[singles]]) if every else ()


def _terms(y: Array, family: Family) -> Array:
    """Standard scores of y, and then of its square if that says more."""
    columns = outcome_columns(y, family)
    if family.name == "cox":
        # The null model's martingale residual. It is high for an early event, and its mean does not
        # move with the censoring time, on which missing entries may depend without harm.
        return clipped_scores(columns[:, :1] - columns[:, 1:])
    linear = clipped_scores(columns)
    if np.isin(linear, (linear.min(), linear.max())).all():
        return linear
    return np.column_stack([linear, residuals(linear**2, linear)])
