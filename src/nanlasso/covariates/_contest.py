"""`Auto`'s search: score the families on hidden entries, and skip those that cannot win."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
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
from ._pilots import order_matters, partner_error
from ._training import Training

#: A more elaborate model must lower the error by this share, and an average of two by this.
BETTER = 0.004
BETTER_AVERAGED = 0.02
#: A wider band is tried if the narrow one is within this factor of the best error.
CLOSE = 1.1
#: A graph is learned only if one partner for each column is within this factor of the best error.
NEAR = 1.2
#: Learning a graph compares all pairs of columns.
MOST_GRAPH_COLUMNS = 30_000
#: Below this much arithmetic in a cross product, `Dense` is always tried. Above the second
#: figure, it needs better prospects.
CHEAP_DENSE = 3e7
COSTLY_DENSE = 2e9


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
        """Run the families, and return the best entry. In a near tie the simpler wins."""
        if not self.training.truth.any():
            return self.mean_fill
        pilot_error = partner_error(self.training.visible)
        broad, factor_error = self._run_factor_and_dense(pilot_error)
        self._enter_sparse(pilot_error, factor_error, min([1, *(entry.error for entry in broad)]))
        self.entries += broad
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

    def _enter_sparse(self, pilot_error: float, factor_error: float, rival: float) -> None:
        """Enter `AR1`, `Graph` and bands, each only if a cheaper model came near the others."""
        training = self.training
        ordered = order_matters(training.visible, np.argsort(training.columns))
        near = pilot_error < min(NEAR * rival, 0.995) and _explains(pilot_error, 0.3, rival)
        # Where `Dense` gains much on `Factor`, the structure is local, and unless there are many
        # rows for each column a graph may estimate it better.
        local = rival < 0.75 * factor_error and 100 <= training.n < 7 * training.p
        learn = (near or local) and training.p <= MOST_GRAPH_COLUMNS
        if not (ordered or learn):
            return
        table = training.in_given_order()
        error = self._enter_model(AR1(), table) if ordered else np.inf
        graph_error = self._enter_model(Graph(), table) if learn else np.inf
        chain_suffices = learn and graph_error > (1 - BETTER) * error
        if ordered and not chain_suffices and _explains(error, 0.4, min(rival, graph_error)):
            band_error = self._enter_model(Graph(bandwidth=3), table)
            if band_error < min(0.8 * error, CLOSE * min(rival, graph_error)):
                self._enter_model(Graph(bandwidth=9), table)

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
        error, adjacency = training.error(filled), getattr(model, "adjacency", None)
        finish = partial(training.rescaled, estimate)
        self.entries.append(Entry(model.describe(), filled, error, finish, adjacency))
        return error

    def _run_factor_and_dense(self, pilot_error: float) -> tuple[list[Entry], float]:
        """Their entries, and the error of the short run of `Factor` that `Dense` starts from."""
        factor = FactorFit(self.training)
        factor.converge(max_sweeps=2)
        entries, start_error, rival = [], factor.error(), pilot_error
        if self._dense_is_promising(start_error, pilot_error):
            dense = DenseFit(self.training, factor)
            dense.search(rival)
            if dense.error() < min(rival, start_error):
                dense.try_neighbours()
            name = name_dense(dense.shrinkage, dense.pull)
            entries.append(Entry(name, dense.imputed(), dense.error(), dense.finish))
            rival = min(rival, dense.error())
            if factor.prospect > (1 + BETTER) * rival:
                return entries, start_error
            factor.resume(dense)
        factor.converge(rival=(1 + BETTER) * rival)
        if factor.rank:
            name = name_factor(factor.rank)
            entries.insert(0, Entry(name, factor.imputed(), factor.error(), factor.finish))
        return entries, start_error

    def _dense_is_promising(self, factor_error: float, pilot_error: float) -> bool:
        """A dense covariance spends its data on the broad structure that factors would find."""
        n, p = self.training.n, self.training.p
        work = n * p * min(n, p)
        if work < CHEAP_DENSE:
            return True
        share = 0.4 if work < COSTLY_DENSE else 0.9
        return factor_error < 0.997 and _explains(factor_error, share, pilot_error)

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


def _explains(error: float, share: float, rival: float) -> bool:
    """Whether a model explains this share of the variance that its rival does."""
    return 1 - error**2 > share * (1 - rival**2)
