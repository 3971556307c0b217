"""How sure an analysis is of each column: intervals, and selection frequencies."""

import numpy as np
from matplotlib.axes import Axes

from .._inference.stability import Stability
from ._canvas import BLUE, GREY, axes, expect, name_rows


def stability(result: Stability, ax: Axes | None = None, *, n_columns: int = 25) -> Axes:
    """The highest selection frequencies from `stability_selection`, against its threshold."""
    expect(result, Stability, "the result of stability_selection")
    top = np.argsort(-result.frequencies, kind="stable")[:n_columns]
    ax = axes(ax, size=(6.4, 1.5 + 0.2 * len(top)))
    colours = np.where(np.isin(top, result.selected), BLUE, GREY).tolist()
    ax.barh(range(len(top)), result.frequencies[top], color=colours)
    name_rows(ax, [result.feature_names[j] for j in top])
    ax.axvline(result.threshold, color="black", linestyle="--", linewidth=1)
    ax.set(xlim=(0, 1), xlabel="Selection frequency")
    ax.set_title(
        f"{len(result.selected)} selected, at most {result.false_selections:.2g} expected false"
    )
    return ax
