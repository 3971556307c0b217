"""A table's missing entries: where they are, and what is imputed for them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from .._inputs.encoding import as_frame, find_gaps
from .._inputs.parsed import Table
from .._inputs.schema import Schema, quote
from .._inputs.tables import check_shape
from .._regression.result import Fit
from .._util.report import percent
from .._util.rows import random_indices
from .._util.threads import use_threads
from .._util.types import Array, Mask, TableLike
from ..covariates._base import CovariateModel
from ..covariates._conditional import Conditional
from ..covariates._resolve import as_model, fitted_model
from ._canvas import BLUE, ORANGE, axes, label_size, legend_beside, name_rows

Model = Literal["auto"] | CovariateModel | Fit

#: The missingness map averages rows and columns down to this many cells each way.
MAX_CELLS = 1000
#: Names are thinned out rather than drawn smaller than this, in points.
LEAST_FONT = 7.0
MAX_BINS = 40
#: Of a histogram, in rows. Two of them leave room for the numbers at their ends.
HEIGHT = 0.35
#: `overimputed` hides this share of a column's values, and at most this many.
HIDDEN_SHARE, MAX_HIDDEN = 0.2, 400


def missingness(X: TableLike, ax: Axes | None = None, *, sort: bool = True) -> Axes:
    """A map of the table, dark where entries are missing.

    With `sort`, the emptiest columns come first, rows with like gaps are drawn together, and
    complete columns are left out if the names would not fit.
    """
    missing, names = _missing_cells(X)
    (n, p), share, counts = missing.shape, missing.mean(), missing.sum(axis=0)
    ax = axes(ax, size=(float(np.clip(p / 7, 6.4, 13)), 5.6))
    room = int(label_size(ax.bbox.width, 1, ax, most=np.inf) / LEAST_FONT)
    notes = ["Columns, emptiest first" if sort else "Columns"]
    if sort:
        order = np.argsort(-counts, kind="stable")
        if p > room and 0 < (incomplete := np.count_nonzero(counts)) < p:
            notes.append(f"{p - incomplete:,} complete ones are not drawn")
            order, p = order[:incomplete], incomplete
        missing, names = missing[:, order], [names[j] for j in order]
        patterns = np.ascontiguousarray(np.packbits(~missing, axis=1))
        missing = missing[np.argsort(patterns.view(f"S{patterns.shape[1]}").ravel())]
    ax.imshow(
        _shrink(_shrink(missing).T).T,
        cmap="Blues",
        vmin=0,
        vmax=1,
        aspect="auto",
        extent=(-0.5, p - 0.5, n - 0.5, -0.5),
        interpolation="nearest",
    )
    if (step := math.ceil(p / max(room, 1))) > 1:
        notes.append(f"one in {step:,} is named")
    size = label_size(ax.bbox.width, p / step, ax)
    ax.set_xticks(range(0, p, step), names[::step], rotation=90, fontsize=size, parse_math=False)
    ax.yaxis.set_major_locator(MaxNLocator("auto", integer=True))
    ax.set(xlabel="; ".join(notes), ylabel="Rows, sorted by their gaps" if sort else "Row")
    ax.set_title(f"{percent(share)} missing (dark)")
    return ax


def imputed(
    X: TableLike,
    covariates: Model = "auto",
    ax: Axes | None = None,
    *,
    columns: Sequence[str | int] | None = None,
    n_columns: int = 12,
) -> Axes:
    """Histograms of observed values, pointing up, and of imputed ones, pointing down.

    It shows `columns`, or the `n_columns` numeric ones with the most gaps, each over its own range.
    Imputed values are means, so they should spread less. `covariates` may also be a fit.
    """
    table = _read(X, covariates)
    missing = np.isnan(table.values)
    counts, schema = missing.sum(axis=0), table.schema
    if columns is None:
        numeric = [span.start for column, span in schema.spans if column.levels is None]
        shown = [j for j in sorted(numeric, key=lambda j: -counts[j]) if 0 < counts[j] < len(table)]
        if not (shown := shown[:n_columns]):
            raise ValueError("No numeric column of X has both observed and missing entries.")
    else:
        shown = [_feature(schema, column) for column in columns]
    with use_threads(None, table.values.size):
        completed = _given(covariates, table).mean()

    ax = axes(ax, size=(8, 1 + 0.65 * len(shown)))
    for row, j in enumerate(shown):
        _mirrored_histograms(ax, row, completed[:, j], missing[:, j])
    rates = counts / len(table)
    name_rows(ax, [f"{schema.feature_names[j]}\n{percent(rates[j])} missing" for j in shown])
    ax.set(xlim=(-0.03, 1.03), ylim=(len(shown) - 0.3, -0.5), xticks=[])
    ax.set_xlabel("Each column, from its least to its greatest value")
    legend_beside(ax, [Patch(color=BLUE), Patch(color=ORANGE)], ["observed", "imputed"])
    return ax


def overimputed(
    X: TableLike, column: str | int, covariates: Model = "auto", ax: Axes | None = None
) -> Axes:
    """Imputed against observed values, for entries of one column that are hidden for the purpose.

    Bars reach two conditional standard deviations (Honaker, King and Blackwell, 2011). A model
    that is already fitted to X has seen the hidden values, and may look better than it is.
    """
    table = _read(X, covariates)
    j = _feature(table.schema, column)
    observed = np.flatnonzero(~np.isnan(table.values[:, j]))
    if not (size := min(int(HIDDEN_SHARE * len(observed)), MAX_HIDDEN)):
        raise ValueError(f"Column {column!r} has {len(observed)} values, too few to hide any.")
    rows, values = observed[random_indices(len(observed), size)], table.values.copy()
    truth = values[rows, j]
    values[rows, next(span for _, span in table.schema.spans if j < span.stop)] = np.nan
    with use_threads(None, values.size):
        given = _given(covariates, replace(table, values=values))
        given = replace(given, table=given.table.rows(rows))
        mean, margin = given.mean()[:, j], 2 * given.std()[:, j]

    ax, name = axes(ax, size=(5.6, 5.6)), table.schema.feature_names[j]
    ax.vlines(truth, mean - margin, mean + margin, color=BLUE, alpha=0.15, linewidth=1)
    ax.scatter(truth, mean, color=BLUE, s=10, linewidths=0)
    ax.axline((truth[0], truth[0]), slope=1, color="black", linestyle="--", linewidth=1)
    ax.set_xlabel(f"Observed {name}", parse_math=False)
    ax.set_ylabel(f"Imputed {name}", parse_math=False)
    error, inside = np.sqrt(np.mean((mean - truth) ** 2)), np.mean(abs(mean - truth) <= margin)
    ax.set_title(f"{size:,} hidden values: RMSE {error:.3g}, {inside:.0%} within the bars")
    return ax


def _missing_cells(X: TableLike) -> tuple[Mask, list[str]]:
    if (frame := as_frame(X, "X")) is not None:
        check_shape((frame.n_rows, len(frame.names)), "X")
        return find_gaps(frame), frame.names
    table = Table.read(X)
    return np.isnan(table.values), list(table.schema.feature_names)


def _shrink(cells: np.ndarray) -> Array:
    """Means over runs of rows, at most MAX_CELLS of them."""
    runs = np.array_split(cells, min(len(cells), MAX_CELLS))
    return np.array([run.mean(axis=0) for run in runs])


def _model(covariates: Model) -> CovariateModel:
    return covariates.covariates if isinstance(covariates, Fit) else as_model(covariates)


def _read(X: TableLike, covariates: Model) -> Table:
    return Table.read(X, _model(covariates).schema)


def _given(covariates: Model, table: Table) -> Conditional:
    return fitted_model(_model(covariates), table).given(table)


def _feature(schema: Schema, column: str | int) -> int:
    """The position of a feature that is given by name or by position."""
    names = schema.feature_names
    if str(column) in names:
        return names.index(str(column))
    if isinstance(column, int | np.integer) and 0 <= column < len(names):
        return int(column)
    raise ValueError(f"X has no numeric column or indicator {column!r}. It has {quote(names)}.")


def _mirrored_histograms(ax: Axes, row: int, values: Array, missing: Mask) -> None:
    low, high = values.min(), values.max()
    places, seen = (values - low) / (high - low or 1), values[~missing]
    # Bins are centred on whole numbers, or some would hold more of them than others.
    steps = max(high - low, 1) if (seen == seen.round()).all() else MAX_BINS
    width = max(math.ceil(steps / MAX_BINS), 1) / steps
    edges = np.arange(-0.5 / steps, 1 + width, width) if steps > 12 else np.linspace(0, 1, MAX_BINS)
    for part, colour, sign in ((~missing, BLUE, -1), (missing, ORANGE, 1)):
        counts = np.histogram(places[part], edges)[0]
        heights = HEIGHT * counts / max(counts.max(), 1)
        ax.stairs(row + sign * heights, edges, baseline=row, fill=True, color=colour)
    ax.hlines(row, 0, 1, color="0.3", linewidth=0.5)
    for end, value, side in ((0, low, "left"), (1, high, "right")):
        ax.text(end, row + HEIGHT + 0.02, f"{value:.4g}", ha=side, va="top", fontsize="x-small")
