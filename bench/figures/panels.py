"""The result of one of the paper's experiments, as a plot and as a Markdown table."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

#: From a seed to each curve's value, for each point of the x axis in turn.
Trial = Callable[[int], Iterable[dict[str, float]]]


@dataclass
class Panel:
    title: str
    x_label: str
    x: Sequence[float]
    #: A row for each trial, and a column for each x.
    curves: dict[str, np.ndarray]
    #: Values from the theory, drawn as dashed lines.
    theory: dict[str, np.ndarray] = field(default_factory=dict)
    y_label: str = "Coefficient error"
    #: Logarithmic axes, with each curve's slope in the table.
    log: bool = False
    #: Shade a standard error each way, rather than from the best trial to the worst.
    standard_error: bool = False

    def draw(self, ax: Axes) -> None:
        for (label, values), marker in zip(self.curves.items(), "os^vD", strict=False):
            mean, error = values.mean(axis=0), values.std(axis=0) / np.sqrt(len(values))
            band = (mean - error, mean + error)
            if not self.standard_error:
                band = values.min(axis=0), values.max(axis=0)
            (line,) = ax.plot(self.x, mean, marker=marker, markersize=4, mfc="none", label=label)
            ax.fill_between(self.x, *band, color=line.get_color(), alpha=0.15, linewidth=0)
        for label, values in self.theory.items():
            ax.plot(self.x, values, "k--", linewidth=1, label=label)
        ax.set(title=self.title, xlabel=self.x_label, ylabel=self.y_label)
        if self.log:
            ax.set(xscale="log", yscale="log")
            ax.xaxis.set_minor_locator(NullLocator())
            ax.set_xticks(self.x, [f"{x:g}" for x in self.x])
        else:
            ax.set_ylim(bottom=0)
        ax.legend(fontsize="small")

    def table(self) -> str:
        rows = [[self.x_label, *(f"{x:.3g}" if x < 100 else f"{x:g}" for x in self.x)]]
        rows[0] += ["Slope"] * self.log
        rows.append(["---"] * len(rows[0]))
        means = {label: values.mean(axis=0) for label, values in self.curves.items()}
        for label, values in (means | self.theory).items():
            rows.append([label, *(f"{value:#.3g}" for value in values)])
            if self.log:
                rows[-1].append(f"{np.polyfit(np.log(self.x), np.log(values), 1)[0]:.2f}")
        return "\n".join([f"{self.title}\n", *(f"| {' | '.join(row)} |" for row in rows), ""])


def repeat(trial: Trial, n_trials: int) -> dict[str, np.ndarray]:
    runs = [list(trial(seed)) for seed in range(n_trials)]
    return {name: np.array([[point[name] for point in run] for run in runs]) for name in runs[0][0]}


def save(panels: list[Panel], path: Path) -> None:
    n_columns = 2 if len(panels) == 4 else len(panels)
    n_rows = ceil(len(panels) / n_columns)
    figure = Figure((max(4.4 * n_columns, 6), 3.6 * n_rows), layout="constrained")
    for index, panel in enumerate(panels):
        panel.draw(figure.add_subplot(n_rows, n_columns, index + 1))
    figure.savefig(path, dpi=90)
