"""A Gaussian graphical model, on a given graph, a band or a learned graph."""

from numbers import Integral
from typing import Any

import numpy as np

from .._util.moments import column_moments
from ._base import CovariateModel
from ._fitted.gaussian import FittedGaussian
from ._graphs.adjacency import graph_of, read_adjacency
from ._graphs.em import Propose, fit_precision
from ._graphs.parents import in_band, in_graph
from ._graphs.plugin import fit_plugin
from ._graphs.sample import Sample
from ._graphs.search import Proposer
from ._laws.sparse import SparseLaw

#: Rows are solved to this relative residual, or to the second under a precision with this many
#: entries. Both are far below the error of the estimate.
TOLERANCE, LOOSE_TOLERANCE, LARGE = 1e-6, 1e-3, 1 << 18


class Graph(CovariateModel):
    """Each column depends on the others only through its neighbours in a sparse graph.

    `adjacency` is any square matrix, dense or sparse, whose nonzero entries are the edges.
    `bandwidth=k` instead links each column to the k on either side. With neither, the graph is
    learned. After `fit`, `adjacency` is the graph in all three cases, as a boolean CSR array.

    The default estimator fits a positive-definite precision. `estimator="plugin"` is the paper's
    Algorithm 1, for a given graph or band. `n_regularized` then counts the entries of the fitted
    table for which it had to depart from the printed formula.
    """

    def __init__(
        self, adjacency: Any = None, *, estimator: str = "em", bandwidth: int | None = None
    ) -> None:
        if estimator not in ("em", "plugin"):
            raise ValueError(f'estimator must be "em" or "plugin", not {estimator!r}.')
        if estimator == "plugin" and adjacency is None and bandwidth is None:
            raise ValueError('estimator="plugin" needs an adjacency or a bandwidth.')
        if bandwidth is not None and not (isinstance(bandwidth, Integral) and bandwidth >= 0):
            raise ValueError(f"bandwidth must be a whole number or None, not {bandwidth!r}.")
        if adjacency is not None and bandwidth is not None:
            raise ValueError("Give Graph an adjacency or a bandwidth, not both.")
        self.adjacency: Any = None if adjacency is None else read_adjacency(adjacency)
        self.estimator = estimator
        self.bandwidth = bandwidth
        self.n_regularized = 0
        self._given = adjacency is not None

    @property
    def _guarded(self) -> bool:
        return self.estimator != "plugin"

    def describe(self) -> str:
        if self.bandwidth is not None:
            parts = [f"band of width {self.bandwidth}"]
        else:
            parts = ["given" if self._given else "learned"]
            parts += [] if self.adjacency is None else [f"{self.adjacency.nnz // 2} edges"]
        if self.estimator == "plugin":
            parts.append(f"plug-in estimator, {self.n_regularized} gaps regularised")
        return f"Graph ({', '.join(parts)})"

    def _estimate(self, X: np.ndarray) -> FittedGaussian:
        return self.distribution_of(X)

    def distribution_of(self, X: np.ndarray) -> FittedGaussian:
        """The distribution of a validated array, with no screen for outliers."""
        p = X.shape[1]
        if self._given:
            self.adjacency = read_adjacency(self.adjacency)  # which the caller may have edited
            if (size := self.adjacency.shape[0]) != p:
                raise ValueError(f"X has {p} columns, but adjacency has {size}.")
        moments = column_moments(X)
        if self.estimator == "plugin":
            if self.bandwidth is not None:
                self.adjacency = graph_of(in_band(p, self.bandwidth).matrix())
            estimate, self.n_regularized = fit_plugin(X, moments, self.adjacency)
            return estimate
        columns = np.flatnonzero(moments.scale) if moments.scale.any() else np.arange(1)
        sample = Sample.of(X, moments, columns)
        shift, stretch, precision = fit_precision(sample, self._proposer(sample, columns))
        if not self._given:
            self.adjacency = graph_of(precision, columns, p)
        mean, scale = moments.mean.copy(), moments.scale.copy()
        mean[columns] += scale[columns] * shift
        scale[columns] *= stretch
        law = SparseLaw(precision, TOLERANCE if precision.nnz < LARGE else LOOSE_TOLERANCE)
        return FittedGaussian(mean, scale, law, columns)

    def _proposer(self, sample: Sample, columns: np.ndarray) -> Propose:
        if self._given:
            fixed = in_graph(self.adjacency, columns, sample.keys)
        elif self.bandwidth is not None:
            fixed = in_band(len(columns), self.bandwidth)
        else:
            return Proposer(sample)
        return lambda parents: fixed
