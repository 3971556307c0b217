"""The graph of a covariate model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from .._regression.result import Fit
from .._util.types import Array
from ..covariates._base import CovariateModel
from ..covariates._fitted.base import Distribution
from ..covariates._fitted.gaussian import FittedGaussian
from ..covariates._laws.sparse import SparseLaw
from ._canvas import BLUE, ORANGE, axes, expect, label_size

#: Column names are drawn only up to this many, beyond which they would overlap.
MAX_LABELS = 200


def graph(
    model: CovariateModel | Fit, ax: Axes | None = None, *, max_edges: int | None = None
) -> Axes:
    """The graph of a fitted `Graph`, or of a fit that used one, whose selected columns stand out.

    Columns lie on a circle, in an order that keeps neighbours close. Of a crowded graph, only the
    `max_edges` with the largest partial correlations are drawn: by default, two for each column.
    """
    selected: Any = model.selected if isinstance(model, Fit) else []
    model = model.covariates if isinstance(model, Fit) else model
    expect(model, CovariateModel, "a fitted covariates.Graph, or a fit that used one")
    adjacency = getattr(model, "adjacency", None)
    if model.distribution is None or model.schema is None or adjacency is None:
        raise ValueError(
            f"This covariate model has no fitted graph ({model.describe()}). "
            "Plot covariates.Graph().fit(X) instead."
        )
    p = adjacency.shape[0]
    first, second = sparse.triu(adjacency, k=1).nonzero()
    n_edges = len(first)
    max_edges = 2 * p if max_edges is None else max_edges
    if n_edges > max_edges and (gaussian := _sparse_gaussian(model.distribution)):
        first, second = _strongest_edges(gaussian, max_edges)
    linked = sparse.csr_matrix((np.ones(len(first)), (first, second)), shape=(p, p))
    angles = np.empty(p)
    angles[reverse_cuthill_mckee(linked)] = 2 * np.pi * np.arange(p) / p
    points = np.column_stack([np.cos(angles), np.sin(angles)])

    ax = axes(ax, size=(8, 8))
    arcs = list(_arcs(points[first], points[second]))
    width = float(np.clip(15 / np.sqrt(len(arcs) + 1), 0.2, 1))
    ax.add_collection(LineCollection(arcs, colors=BLUE, linewidths=width, alpha=0.6))
    colours = np.where(np.isin(np.arange(p), selected), ORANGE, "0.25").tolist()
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


def _sparse_gaussian(distribution: Distribution) -> FittedGaussian | None:
    found = []

    def visit(gaussian: FittedGaussian) -> FittedGaussian:
        if isinstance(gaussian.law, SparseLaw):
            found.append(gaussian)
        return gaussian

    distribution.map_gaussians(visit)
    return found[0] if found else None


def _strongest_edges(gaussian: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The ends of the edges with the largest |K_ij| / sqrt(K_ii K_jj)."""
    roots = np.sqrt(gaussian.law.precision_diagonal())
    edges = sparse.triu(gaussian.law.precision, k=1, format="coo")
    top = np.argsort(-np.abs(edges.data) / (roots[edges.row] * roots[edges.col]))[:count]
    columns = np.arange(len(roots)) if gaussian.columns is None else gaussian.columns
    return columns[edges.row[top]], columns[edges.col[top]]


def _arcs(start: Array, end: Array) -> Array:
    """Quadratic Bezier curves between points of the unit circle. Longer ones dip deeper."""
    depth = np.linalg.norm(start - end, axis=1, keepdims=True) / 2
    control = (start + end) / 2 * (1 - np.sqrt(depth))
    t = np.linspace(0, 1, 16)[:, None, None]
    return ((1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end).swapaxes(0, 1)


def _label_circle(ax: Axes, angles: Array, names: Sequence[str], colours: list[str]) -> None:
    size = label_size(2 * min(ax.bbox.size), len(names), ax)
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
