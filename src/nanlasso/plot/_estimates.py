"""How sure an analysis is of each column: intervals, and selection frequencies."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter

from .._inference.result import Inference
from .._inference.stability import Stability
from .._regression.estimates import RATIOS
from .._util.digits import interval_text
from .._util.report import percent
from ._canvas import BLUE, GREY, axes, expect, name_rows


def forest(
    result: Inference, ax: Axes | None = None, *, n_columns: int = 25, fdr: float = 0.05
) -> Axes:
    """Estimates and intervals from `infer` or `pool`, as odds, rate or hazard ratios if they are.

    Of more than `n_columns`, it shows those with the least p-values. Discoveries at `fdr` are
    filled, and what the data cannot identify is a grey line. The numbers stand on the right.
    """
    expect(result, Inference, "the result of infer or pool")
    top = np.arange(len(result.se))
    if len(top) > n_columns:
        top = np.argsort(result.p_value, kind="stable")[:n_columns]
    known, ratio = np.isfinite(result.se[top]), RATIOS.get(result.family or "")
    values = np.array([result.lower, result.estimate, result.upper])[:, top[known]]
    lower, estimate, upper = np.exp(values.clip(-30, 30)) if ratio else values
    ax, rows = axes(ax, size=(8, 1.5 + 0.22 * len(top))), np.flatnonzero(known)
    fills = np.where(np.isin(top[known], result.selected(fdr)), BLUE, "white").tolist()
    ax.hlines(rows, lower, upper, colors=BLUE)
    ax.scatter(estimate, rows, c=fills, edgecolors=BLUE, s=22, zorder=3)
    ax.axvline(1 if ratio else 0, color="black", linestyle="--", linewidth=1)
    for row in np.flatnonzero(~known).tolist():
        ax.axhline(row, color=GREY)
    if ratio:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(_PlainLog(labelOnlyBase=False, minor_thresholds=(2, 0.5)))
    name_rows(ax, [result.feature_names[j] for j in top])
    # A column in small units has an interval too short to see, so the numbers stand beside it.
    numbers = map(interval_text, lower, upper, estimate)
    beside = ax.secondary_yaxis("right")
    beside.set_ticks(rows, list(numbers), fontsize="small")
    beside.tick_params(length=0)
    what = (ratio or "estimate").replace("_", " ").capitalize()
    ax.set_xlabel(f"{what} ({100 * result.level:g}% interval)")
    found = f"{len(result.selected(fdr)):,} of {len(result.se):,} found"
    ax.set_title(f"{found} at a false discovery rate of {100 * fdr:g}% (filled)")
    return ax


class _PlainLog(LogFormatter):
    """Labels the ticks that matplotlib would on a log axis, as 0.5 and not as 5e-01."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}" if super().__call__(x, pos) else ""


def stability(result: Stability, ax: Axes | None = None, *, n_columns: int = 25) -> Axes:
    """The highest selection frequencies from `stability_selection`, against its threshold."""
    expect(result, Stability, "the result of stability_selection")
    top = np.argsort(-result.frequencies, kind="stable")[:n_columns]
    ax = axes(ax, size=(6.4, 1.5 + 0.2 * len(top)))
    colours = np.where(np.isin(top, result.selected), BLUE, GREY).tolist()
    ax.barh(range(len(top)), result.frequencies[top], color=colours)
    notes = [f" ({percent(rate)} missing)" if rate else "" for rate in result.missing_rates[top]]
    name_rows(ax, [result.feature_names[j] + note for j, note in zip(top, notes, strict=True)])
    ax.axvline(result.threshold, color="black", linestyle="--", linewidth=1)
    ax.set(xlim=(0, 1), xlabel="Selection frequency")
    ax.set_title(
        f"{len(result.selected)} selected, at most {result.false_selections:.2g} expected false"
    )
    return ax
