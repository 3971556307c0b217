"""`Auto`'s search: score the families on hidden entries, and skip those that cannot win."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..._inputs.parsed import Table
from ..._inputs.schema import Schema
from ..._util.threads import parallel_map
from ..._util.types import Array
from .._ar1 import AR1
from .._base import CovariateModel
from .._dense import DenseTrainer
from .._factor import FactorTrainer
from .._fitted.gaussian import FittedGaussian
from .._graph import Graph
from .._independent import Independent
from .._training.holdout import loss
from .._training.sample import Training
from .pilots import order_matters, partner_error

#: A more elaborate model must lower the error by this share, and an average of two by the next.
BETTER = 0.004
BETTER_AVERAGED = 0.02
#: A graph is learned if one partner for each column comes within this factor of the best error.
NEAR = 1.2
#: Learning a graph compares all pairs of columns.
MOST_GRAPH_COLUMNS = 30_000
#: Below this much arithmetic in a cross product `Dense` is always tried. Above the next, it needs
#: better prospects.
CHEAP_DENSE = 3e7
COSTLY_DENSE = 2e9


class Finished(NamedTuple):
    estimate: FittedGaussian
    name: str
    adjacency: Any = None


@dataclass(frozen=True)
class Entry:
    """A model's values for the hidden entries, and their error as a fraction of mean fill's."""

    imputed: Array
    error: float
    finish: Callable[[], Finished]


def choose(training: Training) -> Entry:
    """The best entry. In a near tie the simpler one wins."""
    zeros = np.zeros(len(training.truth))
    best = Entry(zeros, 1.0, lambda: Finished(training.independent(), Independent().describe()))
    if not training.truth.any():
        return best
    pilot_error = partner_error(training.visible)
    broad, start_error = _broad_entries(training, pilot_error)
    rival = min([1.0, *(entry.error for entry in broad)])
    learn = _graph_is_promising(training, pilot_error, start_error, rival)
    entries = _sparse_entries(training, rival, learn) + broad

    for entry in entries:
        if entry.error < (1 - BETTER) * best.error and _beats_mean_fill(training, entry):
            best = entry
    if best.error == 1:
        return best
    averages = [_average(training, best, entry) for entry in entries if entry is not best]
    average = min(averages, key=lambda entry: entry.error, default=best)
    clear_gain = max(BETTER_AVERAGED, 5 / len(zeros))
    return average if average.error < (1 - clear_gain) * best.error else best


def _broad_entries(training: Training, pilot_error: float) -> tuple[list[Entry], float]:
    """`Factor` and `Dense`, and the error of the short run of `Factor` that `Dense` starts from."""
    factor = FactorTrainer(training)
    factor.converge(max_sweeps=2)
    start_error, rival = factor.error(), pilot_error
    entries = []
    if _dense_is_promising(factor, pilot_error):
        dense = DenseTrainer(training, factor)
        dense.search(rival)
        dense.rest()
        entries.append(_entry_of(dense))
        rival = min(rival, dense.error())
        if factor.prospect > (1 + BETTER) * rival:
            return entries, start_error
        factor.resume(dense)
    factor.converge(rival=(1 + BETTER) * rival)
    return [_entry_of(factor), *entries] if factor.rank else entries, start_error


def _entry_of(fit: DenseTrainer | FactorTrainer) -> Entry:
    return Entry(fit.imputed(), fit.error(), lambda: Finished(fit.finish(), fit.name))


def _dense_is_promising(factor: FactorTrainer, pilot_error: float) -> bool:
    """A dense covariance spends its data on broad structure, past what a few factors hold."""
    n, p = factor.rows.shape
    work = n * p * min(n, p)
    if work < CHEAP_DENSE:
        return True
    if factor.error() > 0.997 or (work > 10 * CHEAP_DENSE and not factor.growing and p > n / 4):
        return False
    return _explains(factor.error(), 0.4 if work < COSTLY_DENSE else 0.9, pilot_error)


def _graph_is_promising(
    training: Training, pilot_error: float, factor_error: float, rival: float
) -> bool:
    near = pilot_error < min(NEAR * rival, 0.995) and _explains(pilot_error, 0.3, rival)
    # Where `Dense` gains much on `Factor` the structure is local, and unless there are many rows
    # for each column a graph may estimate it better.
    local = rival < 0.75 * factor_error and 100 <= training.n < 7 * training.p
    return (near or local) and training.p <= MOST_GRAPH_COLUMNS


def _sparse_entries(training: Training, rival: float, learn: bool) -> list[Entry]:
    """`AR1` if the columns' order matters, `Graph` if `learn`, and bands while they gain."""
    ordered = order_matters(training.visible, np.argsort(training.columns))
    if not (ordered or learn):
        return []
    table = training.in_given_order()
    graph = [_fit_in_order(training, Graph(), table)] if learn else []
    if not ordered:
        return graph
    bands = [_fit_in_order(training, AR1(), table)]
    if graph and graph[0].error > (1 - BETTER) * bands[0].error:
        return bands + graph
    rival = min([rival, *(entry.error for entry in graph)])
    if _explains(bands[0].error, 0.4, rival):
        bands.append(_fit_in_order(training, Graph(bandwidth=3), table))
        if bands[1].error < min(0.8 * bands[0].error, 1.1 * rival):
            bands.append(_fit_in_order(training, Graph(bandwidth=9), table))
    return bands + graph


def _fit_in_order(training: Training, model: CovariateModel, table: np.ndarray) -> Entry:
    """The entry of a model that takes the columns in their given order."""
    estimate = model._estimate(table)
    needed, rows = np.unique(training.hidden[0], return_inverse=True)
    columns = training.columns[training.hidden[1]]

    def impute(part: slice) -> Array:
        block = table[needed[part]]
        out = np.empty(block.shape)
        estimate.impute(Table(block, Schema(block.shape[1])), out)
        inside = slice(*np.searchsorted(rows, [part.start, part.stop]))
        return out[rows[inside] - part.start, columns[inside]]

    imputed = np.concatenate(parallel_map(impute, estimate.blocks(len(needed))))
    error = training.error(imputed)

    def finish() -> Finished:
        # Only a model that explains most of the variance is sensitive to a few more entries.
        refit = error < 0.5 and training.hides_much
        final = model._estimate(training.in_given_order(revealed=True)) if refit else estimate
        adjacency = getattr(model, "adjacency", None)
        return Finished(training.rescaled(final), model.describe(), adjacency)

    return Entry(imputed, error, finish)


def _average(training: Training, first: Entry, second: Entry) -> Entry:
    """The weighted average of two entries that fits the hidden values best."""
    errors, step = training.errors(first.imputed), second.imputed - first.imputed
    weights = step / np.maximum(np.abs(errors) / 3, 1)
    share = round(float(np.clip(-(errors @ weights) / (step @ weights or 1), 0, 0.6)), 2)

    def finish() -> Finished:
        one, other = first.finish(), second.finish()
        return Finished(
            replace(one.estimate, partner=other.estimate, share=share),
            f"{1 - share:.0%} {one.name} + {share:.0%} {other.name}",
            other.adjacency if one.adjacency is None else one.adjacency,
        )

    imputed = first.imputed + share * step
    return Entry(imputed, training.error(imputed), finish)


def _beats_mean_fill(training: Training, entry: Entry) -> bool:
    gains = loss(training.truth) - loss(training.errors(entry.imputed))
    return gains.mean() > gains.std() / np.sqrt(len(gains))


def _explains(error: float, share: float, rival: float) -> bool:
    """Whether a model explains this share of the variance that its rival does."""
    return 1 - error**2 > share * (1 - rival**2)
