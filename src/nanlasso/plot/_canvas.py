"""What the plots share: colours, figures, and names that stay as they were typed."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
from matplotlib.artist import Artist
from matplotlib.axes import Axes

BLUE, ORANGE, GREY = "tab:blue", "tab:orange", "0.7"


def axes(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    return ax or plt.subplots(figsize=size, layout="constrained")[1]


def expect(given: object, kind: type, wanted: str) -> None:
    if not isinstance(given, kind):
        raise TypeError(f"This plot needs {wanted}, but got {type(given).__name__}.")


def label_size(pixels: float, count: float, ax: Axes, most: float = 9.0) -> float:
    """The font size at which `count` labels fit side by side along a length."""
    return min(most, 0.9 * pixels * 72 / ax.figure.dpi / count)


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Label the heights 0, 1, ... from the top down."""
    ax.set_yticks(range(len(names)), names, fontsize="small", parse_math=False)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)


def legend_beside(ax: Axes, handles: Sequence[Artist], names: Sequence[str]) -> None:
    """A legend to the right of the plot, where it covers nothing."""
    # Names go in after the legend is made, as it would drop those that start with "_".
    legend = ax.legend(
        handles,
        ["name"] * len(names),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        fontsize="small",
        frameon=False,
        handlelength=1.2,
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)
    if ax.figure.get_layout_engine() is None:
        # Nothing else will make room for it.
        box, share = ax.get_position(), legend.get_window_extent().width / ax.bbox.width
        ax.set_position((box.x0, box.y0, box.width * max(1 - share, 0.4), box.height))
