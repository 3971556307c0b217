"""Plots of fits, gaps and graphs. Each draws on `ax`, or on a new figure, and returns the Axes."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from ._inference.stability import Stability
from ._inputs.encoding import as_frame, find_gaps
from ._inputs.tables import check_shape, read_table
from ._regression.result import Fit
from ._solver.results import CrossValidation, Path
from ._util.types import Array
from .covariates._base import CovariateModel
from .covariates._laws.sparse import SparseLaw

__all__ = ["cv", "graph", "missingness", "path", "stability"]

#: Column names are drawn only up to this many, beyond which they would overlap.
MAX_LABELS = 200
#: The missingness map averages rows and columns down to this many cells each way.
MAX_CELLS = 1000

_BLUE, _ORANGE, _GREY = "tab:blue", "tab:orange", "0.7"


def path(fit: Any, ax: Axes | None = None, *, n_labels: int = 8) -> Axes:
    """Coefficients against the penalty, for a cross-validated fit or a `lasso_path` result.

    A fit's are per standard deviation of their column. The `n_labels` largest are named.
    """
    result = fit if isinstance(fit, Path) else _cross_validated(fit)[0]
    alphas, coefs = result.alphas, result.coefs
    ax = _axes(ax)
    if isinstance(fit, Fit):
        coefs, sizes, names = coefs * fit.scales, np.abs(fit.coef * fit.scales), fit.feature_names
        ax.set_ylabel("Coefficient per SD")
        ax.axvline(fit.alpha, color="black", linestyle="--", linewidth=1)
    else:
        sizes = np.abs(coefs).max(axis=0, initial=0)
        names = tuple(f"x{j}" for j in range(len(sizes)))
        ax.set_ylabel("Coefficient")
    named = np.argsort(-sizes, kind="stable")[: min(n_labels, np.count_nonzero(sizes))]
    others = np.setdiff1d(np.flatnonzero(coefs.any(axis=0)), named)
    curves = [np.column_stack([alphas, coefs[:, j]]) for j in others]
    _penalty_axis(ax, alphas)
    ax.add_collection(LineCollection(curves, colors=_GREY, linewidths=0.6))
    if len(named):
        lines = ax.plot(alphas, coefs[:, named])
        # Labels go in after the legend is made, as it would drop those that start with "_".
        legend = ax.legend(lines, ["name"] * len(lines), loc="best", fontsize="small")
        for text, j in zip(legend.get_texts(), named, strict=True):
            text.set(text=names[j], parse_math=False)
    ax.autoscale_view()
    return ax


def cv(fit: Fit, ax: Axes | None = None) -> Axes:
    """Cross-validation error with one standard error, and the penalties that both rules choose."""
    _, curve = _cross_validated(fit)
    ax = _axes(ax)
    ax.fill_between(
        curve.alphas, curve.mean - curve.se, curve.mean + curve.se, color=_BLUE, alpha=0.2, lw=0
    )
    ax.plot(curve.alphas, curve.mean, color=_BLUE)
    for rule, alpha, style in (("min", curve.alpha_min, "--"), ("1se", curve.alpha_1se, ":")):
        label = f"{rule}: alpha = {alpha:.3g}" + " (chosen)" * (rule == curve.rule)
        ax.axvline(alpha, color="black", linestyle=style, linewidth=1, label=label)
    _penalty_axis(ax, curve.alphas)
    ax.set_ylabel("Cross-validated mean squared error")
    ax.legend(loc="upper right", fontsize="small")
    return ax


def missingness(X: Any, ax: Axes | None = None, *, sort: bool = True) -> Axes:
    """A map of the table, dark where entries are missing.

    With `sort`, the emptiest columns come first and rows with like gaps are drawn together.
    """
    if (frame := as_frame(X, "X")) is not None:
        check_shape((frame.n_rows, len(frame.names)), "X")
        gaps, names = find_gaps(frame), frame.names
    else:
        values, schema = read_table(X)
        gaps, names = np.isnan(values), list(schema.feature_names)
    n, p = gaps.shape
    if sort:
        order = np.argsort(-gaps.sum(axis=0), kind="stable")
        gaps, names = gaps[:, order], [names[j] for j in order]
        patterns = np.ascontiguousarray(np.packbits(~gaps, axis=1))
        gaps = gaps[np.argsort(patterns.view(f"S{patterns.shape[1]}").ravel())]
    ax = _axes(ax, size=(float(np.clip(p / 9, 6.4, 14)) if p <= MAX_LABELS else 8, 4.8))
    ax.imshow(
        _shrink(_shrink(gaps).T).T,
        cmap="Blues",
        vmin=0,
        vmax=1,
        aspect="auto",
        extent=(-0.5, p - 0.5, n - 0.5, -0.5),
        interpolation="nearest",
    )
    if p <= MAX_LABELS:
        size = _label_size(ax.bbox.width, p, ax)
        ax.set_xticks(range(p), names, rotation=90, fontsize=size, parse_math=False)
    else:
        ax.set_xlabel("Columns, emptiest first" if sort else "Column")
    ax.yaxis.set_major_locator(MaxNLocator("auto", integer=True))
    ax.set_ylabel("Rows, sorted by their gaps" if sort else "Row")
    ax.set_title(f"{gaps.mean():.1%} missing (dark)")
    return ax


def graph(model: Any, ax: Axes | None = None, *, max_edges: int | None = None) -> Axes:
    """The graph of a fitted `Graph`, or of a fit that used one, whose selected columns stand out.

    Columns lie on a circle, in an order that keeps neighbours close. Of a crowded graph, only the
    `max_edges` with the largest partial correlations are drawn: by default, two for each column.
    """
    selected: Any = model.selected if isinstance(model, Fit) else []
    model = model.covariates if isinstance(model, Fit) else model
    _expect(model, CovariateModel, "a fitted covariates.Graph, or a fit that used one")
    if not model.fitted or getattr(model, "adjacency", None) is None:
        raise ValueError(
            f"This covariate model has no fitted graph ({model.describe()}). "
            "Plot covariates.Graph().fit(X) instead."
        )
    p = model.adjacency.shape[0]
    first, second = sparse.triu(model.adjacency, k=1).nonzero()
    n_edges = len(first)
    max_edges = 2 * p if max_edges is None else max_edges
    if n_edges > max_edges and isinstance(model.distribution.law, SparseLaw):
        first, second = _strongest_edges(model.distribution, max_edges)
    linked = sparse.csr_matrix((np.ones(len(first)), (first, second)), shape=(p, p))
    angles = np.empty(p)
    angles[reverse_cuthill_mckee(linked)] = 2 * np.pi * np.arange(p) / p
    points = np.column_stack([np.cos(angles), np.sin(angles)])

    ax = _axes(ax, size=(8, 8))
    arcs = list(_arcs(points[first], points[second]))
    width = float(np.clip(15 / np.sqrt(len(arcs) + 1), 0.2, 1))
    ax.add_collection(LineCollection(arcs, colors=_BLUE, linewidths=width, alpha=0.6))
    colours = np.where(np.isin(np.arange(p), selected), _ORANGE, "0.25").tolist()
    ax.scatter(
        points[:, 0],
        points[:, 1],
        s=float(np.clip(2000 / p, 2, 30)),
        c=colours,
        linewidths=0,
        zorder=3,
    )
    reach = 1.5 if p <= MAX_LABELS else 1.05
    if p <= MAX_LABELS:
        _label_circle(ax, angles, model.schema.feature_names, colours)
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    edges = f"the {len(arcs):,} strongest of " * (len(arcs) < n_edges) + f"{n_edges:,} edges"
    ax.set_title(f"{p:,} columns, {edges}" + "; selected in orange" * (len(selected) > 0))
    ax.set_axis_off()
    return ax


def stability(result: Any, ax: Axes | None = None, *, n_columns: int = 25) -> Axes:
    """The highest selection frequencies from `stability_selection`, against its threshold."""
    _expect(result, Stability, "the result of stability_selection")
    top = np.argsort(-result.frequencies, kind="stable")[:n_columns]
    ax = _axes(ax, size=(6.4, 1.5 + 0.2 * len(top)))
    colours = np.where(np.isin(top, result.selected), _BLUE, _GREY).tolist()
    ax.barh(range(len(top)), result.frequencies[top], color=colours)
    names = [result.feature_names[j] for j in top]
    ax.set_yticks(range(len(top)), names, fontsize="small", parse_math=False)
    ax.axvline(result.threshold, color="black", linestyle="--", linewidth=1)
    ax.set(xlim=(0, 1), ylim=(len(top) - 0.4, -0.6), xlabel="Selection frequency")
    ax.set_title(
        f"{len(result.selected)} selected, at most {result.false_selections:.2g} expected false"
    )
    return ax


def _axes(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    return ax or plt.subplots(figsize=size, layout="constrained")[1]


def _expect(given: Any, kind: type, wanted: str) -> None:
    if not isinstance(given, kind):
        raise TypeError(f"This plot needs {wanted}, but got {type(given).__name__}.")


def _cross_validated(fit: Fit) -> tuple[Path, CrossValidation]:
    _expect(fit, Fit, "the result of nanlasso.fit, or an estimator's result_")
    if fit.path is None or fit.cv is None:
        raise ValueError(
            'This fit has no path or cross-validation. Fit with method="lasso" and no alpha.'
        )
    return fit.path, fit.cv


def _penalty_axis(ax: Axes, alphas: Array) -> None:
    """The penalty falls to the right, so that models grow."""
    ax.set(xscale="log" if alphas.all() else "linear", xlabel="Penalty (alpha)")
    ax.xaxis.set_inverted(True)


def _shrink(cells: np.ndarray) -> Array:
    """Means over runs of rows, at most MAX_CELLS of them."""
    runs = np.array_split(cells, min(len(cells), MAX_CELLS))
    return np.array([run.mean(axis=0) for run in runs])


def _label_size(pixels: float, count: int, ax: Axes) -> float:
    """The font size at which `count` labels fit side by side along a length."""
    return min(9.0, 0.9 * pixels * 72 / ax.figure.dpi / count)


def _strongest_edges(estimate: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The ends of the edges with the largest |K_ij| / sqrt(K_ii K_jj)."""
    roots = np.sqrt(estimate.law.precision_diagonal())
    edges = sparse.triu(estimate.law.precision, k=1, format="coo")
    top = np.argsort(-np.abs(edges.data) / (roots[edges.row] * roots[edges.col]))[:count]
    columns = np.arange(len(roots)) if estimate.columns is None else estimate.columns
    return columns[edges.row[top]], columns[edges.col[top]]


def _arcs(start: Array, end: Array) -> Array:
    """Quadratic Bezier curves between points of the unit circle. Longer ones dip deeper."""
    depth = np.linalg.norm(start - end, axis=1, keepdims=True) / 2
    control = (start + end) / 2 * (1 - np.sqrt(depth))
    t = np.linspace(0, 1, 16)[:, None, None]
    return ((1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end).swapaxes(0, 1)


def _label_circle(ax: Axes, angles: Array, names: Sequence[str], colours: list[str]) -> None:
    size = _label_size(2 * min(ax.bbox.size), len(names), ax)
    for angle, name, colour in zip(angles, names, colours, strict=True):
        on_left = np.cos(angle) < 0
        ax.text(
            1.04 * np.cos(angle),
            1.04 * np.sin(angle),
            name,
            rotation=np.degrees(angle) + 180 * on_left,
            rotation_mode="anchor",
            ha="right" if on_left else "left",
            va="center",
            fontsize=size,
            color=colour,
            parse_math=False,
        )
