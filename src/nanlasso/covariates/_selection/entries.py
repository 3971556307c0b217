"""Models that have been fitted without the hidden entries, and scored on them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from ..._inputs.parsed import Table
from ..._inputs.schema import Schema
from ..._util.threads import parallel_map
from ..._util.types import Array
from .._ar1 import AR1
from .._fitted.average import Average
from .._fitted.base import Distribution
from .._graph import Graph
from .._independent import Independent
from .._training.holdout import HUBER_BEND
from .._training.sample import Training

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Finished(NamedTuple):
    estimate: Distribution
    name: str
    adjacency: "csr_array | None" = None


@dataclass(frozen=True, eq=False)
class Entry:
    """A model's values for the hidden entries, and their error as a fraction of mean fill's."""

    imputed: Array
    error: float
    #: Gives the model of all the observed entries, in the data's units.
    finish: Callable[[], Finished]


class Trainer(Protocol):
    training: Training

    @property
    def name(self) -> str: ...
    def imputed(self) -> Array: ...
    def finish(self) -> Distribution: ...


def mean_fill(training: Training) -> Entry:
    finished = Finished(training.independent(), Independent().describe())
    return Entry(np.zeros(len(training.truth)), 1.0, lambda: finished)


def trained(trainer: Trainer) -> Entry:
    imputed = trainer.imputed()
    error = trainer.training.error(imputed)
    return Entry(imputed, error, lambda: Finished(trainer.finish(), trainer.name))


def in_order(training: Training, model: AR1 | Graph, table: np.ndarray) -> Entry:
    """The entry of a model that takes the columns as `training.in_given_order()` has them."""
    estimate = model.distribution_of(table)
    needed, rows = np.unique(training.hidden[0], return_inverse=True)
    columns = training.columns[training.hidden[1]]

    def impute(part: slice) -> Array:
        block = estimate.completed(Table(table[needed[part]], Schema(table.shape[1])))
        inside = slice(*np.searchsorted(rows, [part.start, part.stop]))
        return block[rows[inside] - part.start, columns[inside]]

    imputed = np.concatenate(parallel_map(impute, estimate.blocks(len(needed))))
    error = training.error(imputed)

    def finish() -> Finished:
        # Hiding an entry that others went missing for biases a fit. Otherwise a few more entries
        # matter only to a model that explains most of the variance.
        refit = training.informative or (error < 0.5 and training.hides_much)
        final = model.distribution_of(training.in_given_order(revealed=True)) if refit else estimate
        adjacency = model.adjacency if isinstance(model, Graph) else None
        return Finished(training.rescaled(final), model.describe(), adjacency)

    return Entry(imputed, error, finish)


def best_share(training: Training, first: Entry, second: Entry) -> float:
    """The weight of `second` in the average that fits the hidden entries best, by Huber's loss."""
    errors, step = training.errors(first.imputed), second.imputed - first.imputed
    weights = step / np.maximum(np.abs(errors) / HUBER_BEND, 1)
    return round(float(np.clip(-(errors @ weights) / (step @ weights or 1), 0, 0.6)), 2)


def average(training: Training, first: Entry, second: Entry, share: float) -> Entry:
    def finish() -> Finished:
        one, other = first.finish(), second.finish()
        return Finished(
            Average(one.estimate, other.estimate, share),
            f"{1 - share:.0%} {one.name} + {share:.0%} {other.name}",
            other.adjacency if one.adjacency is None else one.adjacency,
        )

    imputed = first.imputed + share * (second.imputed - first.imputed)
    return Entry(imputed, training.error(imputed), finish)
