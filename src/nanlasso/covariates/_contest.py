"""`Auto`'s search: score the families on hidden entries, and skip those that cannot win."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._inputs import Array
from .._threads import parallel_map, row_blocks
from ._ar1 import AR1
from ._base import CovariateModel, Estimate
from ._dense import DenseFit, name_dense
from ._factor import FactorFit, name_factor
from ._graph import Graph
from ._holdout import loss
from ._law import without_gaps
from ._training import Training

#: A more elaborate model must lower the error by this share, and an average of two by this.
BETTER = 0.004
BETTER_AVERAGED = 0.02
#: A model within this factor of the best error may still be worth averaging with it.
CLOSE = 1.1
#: With this many rows for each column, `Dense` has too little estimation error to be beaten.
TALL = 60
#: Learning a graph compares all pairs of columns.
MOST_GRAPH_COLUMNS = 30_000
#: Below this much arithmetic in a cross product, `Dense` is always tried.
CHEAP_DENSE = 3e7


@dataclass(frozen=True)
class Entry:
    """A model that has been scored on the hidden entries."""

    name: str
    #: Its values for the hidden entries, and their error as a fraction of mean fill's.
    imputed: Array
    error: float
    finish: Callable[[], Estimate]
    adjacency: Any = None


class Contest:
    """The entries so far, over one training sample."""

    def __init__(self, training: Training) -> None:
        self.training = training
        zeros = np.zeros(len(training.truth))
        self.mean_fill = Entry("Independent (column means)", zeros, 1.0, training.independent)
        self.entries = [self.mean_fill]

    def winner(self) -> Entry:
        """Run the families, the simplest first, and return the best entry."""
        if not self.training.truth.any():
            return self.mean_fill
        self._enter_sparse()
        self._enter_factor_and_dense()
        best = self.mean_fill
        for entry in self.entries:
            if entry.error < (1 - BETTER) * best.error:
                best = entry
        if not self._beats_mean_fill(best):
            return self.mean_fill
        averages = [self._average(best, entry) for entry in self.entries[1:] if entry is not best]
        average = min(averages, key=lambda entry: entry.error, default=best)
        clear_gain = max(BETTER_AVERAGED, 5 / len(best.imputed))
        return average if average.error < (1 - clear_gain) * best.error else best

    @property
    def _least_error(self) -> float:
        return min(entry.error for entry in self.entries)

    def _enter(
        self, name: str, imputed: Array, finish: Callable[[], Estimate], adjacency: Any = None
    ) -> float:
        self.entries.append(Entry(name, imputed, self.training.error(imputed), finish, adjacency))
        return self.entries[-1].error

    def _enter_sparse(self) -> None:
        training = self.training
        table = training.in_given_order()
        ordered = _order_matters(table[:, np.sort(training.columns)][:: -(-training.n // 256)])
        error = self._enter_model(AR1(), table) if ordered else 1.0
        if TALL * training.p > training.n and training.p <= MOST_GRAPH_COLUMNS:
            self._enter_model(Graph(), table)
        if not ordered or TALL * training.p <= training.n:
            return
        for width in (3, 9):
            rival = self._least_error
            error, before = self._enter_model(Graph(bandwidth=width), table), error
            if error > 0.9 * before or error * (error / before) ** 0.5 > rival:
                break

    def _enter_model(self, model: CovariateModel, table: np.ndarray) -> float:
        """Fit a model that takes the columns in their given order."""
        training = self.training
        estimate = model._estimate(table)
        filled = np.empty(len(training.truth))
        rows, columns = training.hidden[0], training.columns[training.hidden[1]]

        def impute(part: slice) -> None:
            inside = slice(*np.searchsorted(rows, [part.start, part.stop]))
            needed, position = np.unique(rows[inside], return_inverse=True)
            out = np.empty((len(needed), table.shape[1]))
            estimate.impute(table[needed], out)
            filled[inside] = out[position, columns[inside]]

        parallel_map(impute, row_blocks(*table.shape))
        adjacency = getattr(model, "adjacency", None)
        return self._enter(model.describe(), filled, lambda: training.rescaled(estimate), adjacency)

    def _enter_factor_and_dense(self) -> None:
        """A short run of `Factor` shows whether `Dense` is promising, and gives it a start."""
        training, sparse_error = self.training, self._least_error
        factor = FactorFit(training)
        factor.converge(max_sweeps=2)
        # A dense covariance spends its data on the broad structure that factors would find.
        promising = 1 - factor.error() ** 2 > max(0.3 * (1 - sparse_error**2), 0.005)
        dense = None
        if promising or training.n * training.p * min(training.n, training.p) < CHEAP_DENSE:
            dense = DenseFit(training, factor.rows + factor.centre.astype(factor.rows.dtype))
            dense.search(rival=CLOSE * sparse_error)
        factor.converge(rival=min(sparse_error, dense.error() if dense else 1))
        if factor.rank:
            self._enter(name_factor(factor.rank), factor.imputed(), factor.finish)
        if dense:
            if dense.error() < CLOSE * self._least_error:
                dense.try_neighbours()
            self._enter(name_dense(dense.shrinkage, dense.pull), dense.imputed(), dense.finish)

    def _beats_mean_fill(self, entry: Entry) -> bool:
        gains = loss(self.training.truth) - loss(self.training.errors(entry.imputed))
        return gains.mean() > 1.5 * gains.std() / np.sqrt(len(gains))

    def _average(self, first: Entry, second: Entry) -> Entry:
        """The weighted average of two entries that fits the hidden values best."""
        errors, step = self.training.errors(first.imputed), second.imputed - first.imputed
        weights = step / np.maximum(np.abs(errors) / 3, 1)
        share = round(float(np.clip(-(errors @ weights) / (step @ weights or 1), 0, 0.6)), 2)
        imputed = first.imputed + share * step
        return Entry(
            f"{1 - share:.0%} {first.name} + {share:.0%} {second.name}",
            imputed,
            self.training.error(imputed),
            lambda: replace(first.finish(), partner=second.finish(), share=share),
            second.adjacency if first.adjacency is None else first.adjacency,
        )


def _order_matters(Z: np.ndarray) -> bool:
    """Whether adjacent columns predict each other clearly better than distant ones do."""
    values, seen = without_gaps(Z), ~np.isnan(Z)

    def information(lag: int) -> Array:
        other, together = np.roll(values, lag, axis=1), seen & np.roll(seen, lag, axis=1)
        squares = np.einsum("ij,ij->j", values**2 + other**2, together.astype(values.dtype))
        correlation = 2 * np.einsum("ij,ij->j", values, other) / (squares + 0.1)
        return -np.log1p(-np.minimum(correlation**2, 0.9999))[1:]

    p = Z.shape[1]
    if p < 6:
        return True
    gains = information(1) - information(p // 2)
    return bool(gains.mean() > 2.5 * gains.std() / np.sqrt(p))
