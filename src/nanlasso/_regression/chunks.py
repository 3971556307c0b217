"""The two passes of a fit over rows that come in chunks. What each pass finds adds up."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._inputs.arrays import read_vector
from .._inputs.parsed import Table
from .._inputs.schema import Schema
from .._inputs.tables import read_response, read_weights
from .._util.moments import Moments, column_moments, pooled
from .._util.threads import use_threads
from .._util.types import Array, Indices
from ..covariates._base import CovariateModel
from .samples import GramSample, RowSample
from .streaming import Unstored, draft_units, fold_products
from .units import Units


@dataclass(frozen=True)
class Chunk:
    """Validated rows."""

    values: np.ndarray
    y: Array
    weights: Array

    @property
    def usable(self) -> Indices:
        """The rows that enter the regression."""
        return np.flatnonzero(~np.isnan(self.y) & (self.weights > 0))

    @classmethod
    def read(cls, start: int, X: Any, y: Any, weights: Any) -> "Chunk":
        try:
            values = Table.read(X).values
            y = read_vector(y, "y")
            weights = np.ones(len(y)) if weights is None else read_vector(weights, "sample_weight")
            # One chunk, unlike the whole, may have no response or no weight.
            if not np.isnan(y).all():
                read_response(y, X, len(values), allow_missing=True)
            if weights.any():
                read_weights(weights, X, len(values))
        except ValueError as error:
            raise ValueError(f"Counting from row {start}, where a chunk starts: {error}") from None
        return cls(values, y, weights)


@dataclass(frozen=True)
class Survey:
    """The observed values: of X in all rows, and of X and y in the usable ones."""

    everywhere: Moments
    observed: Moments
    response: Moments
    n_without_response: int
    largest_weight: float

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            pooled(self.everywhere, other.everywhere),
            pooled(self.observed, other.observed),
            pooled(self.response, other.response),
            self.n_without_response + other.n_without_response,
            max(self.largest_weight, other.largest_weight),
        )

    @property
    def n_usable(self) -> int:
        return int(self.response.count[0])

    @property
    def has_binary_response(self) -> bool:
        """Of all values from 0 to 1, only those two reach the variance mean (1 - mean)."""
        y = self.response
        spans_unit = y.low[0] == 0 and y.high[0] == 1
        return bool(spans_unit and np.isclose(y.scale**2, y.mean * (1 - y.mean), 1e-12, 0))


def survey(wanted: Indices, start: int, X: Any, y: Any, weights: Any) -> tuple[Survey, Chunk]:
    """The first pass: the chunk's survey, and a copy of its `wanted` rows."""
    chunk = Chunk.read(start, X, y, weights)
    with use_threads(1):
        everywhere = observed = column_moments(chunk.values)
        if len(usable := chunk.usable) < len(chunk.y):
            observed = _moments(chunk.values[usable])
        response = _moments(chunk.y[usable, None])
    found = Survey(
        everywhere, observed, response, int(np.isnan(chunk.y).sum()), chunk.weights.max()
    )
    return found, Chunk(chunk.values[wanted], chunk.y[wanted], chunk.weights[wanted])


def _moments(values: np.ndarray) -> Moments:
    return column_moments(values if len(values) else np.full((1, values.shape[1]), np.nan))


@dataclass(frozen=True)
class Dealer:
    """Gives each row a fold, by its label if there are `levels`, and else by its position."""

    n_folds: int
    seed: int = 0
    levels: np.ndarray | None = None

    def folds(self, start: int, n_rows: int, labels: Any) -> Indices:
        """Each run of `n_folds` rows is shuffled over the folds, wherever the chunks end."""
        if self.levels is not None:
            return np.searchsorted(self.levels, labels)
        skipped = start % self.n_folds
        stream = np.random.Generator(np.random.PCG64(self.seed).advance(start - skipped))
        runs = stream.random(((skipped + n_rows) // self.n_folds + 1, self.n_folds))
        return runs.argsort(axis=1).ravel()[skipped : skipped + n_rows]


@dataclass(frozen=True)
class Reducer:
    """The second pass."""

    model: CovariateModel
    #: For each fold a model that has not seen it, or none at all if the folds are shuffled rows.
    unseen: list[CovariateModel]
    found: Survey
    dealer: Dealer
    fit_intercept: bool

    @property
    def draft(self) -> Units:
        return draft_units(self.found.observed, float(self.found.response.mean[0]))

    def products(self, start: int, X: Any, y: Any, weights: Any, labels: Any) -> list[GramSample]:
        """Each fold's products in draft units, and then again under the unseen models."""
        chunk = Chunk.read(start, X, y, weights)
        rows = chunk.usable
        folds = self.dealer.folds(start, len(chunk.y), labels)[rows]
        with use_threads(1):
            parts = fold_products(self._sample(chunk, rows, self.model), folds, self.dealer.n_folds)
            for k, model in enumerate(self.unseen):
                own = self._sample(chunk, rows[folds == k], model)
                parts += fold_products(own, np.zeros(own.n_rows, np.intp), 1)
        return parts

    def _sample(self, chunk: Chunk, rows: Indices, model: CovariateModel) -> RowSample:
        values = chunk.values if len(rows) == len(chunk.y) else chunk.values[rows]
        X = Unstored(Table(values, Schema(values.shape[1])), model, draft := self.draft)
        y, weights = chunk.y[rows] - draft.y_centre, chunk.weights[rows] / self.found.largest_weight
        return RowSample(X, y, weights, np.arange(len(rows)), self.fit_intercept)
