"""From a table with gaps to a complete, standardised sample, and the way back to its units."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._inputs import Array, Schema, check_magnitude, read_response, read_table, read_weights
from ._samples import Products, Rows
from ._tables import quote
from ._threads import parallel_map, row_blocks
from .covariates._base import CovariateModel
from .covariates._moments import Moments, column_moments, reciprocal
from .covariates._resolve import fitted_model


@dataclass(frozen=True)
class Table:
    """The caller's data, validated. `usable` marks the rows that enter the regression."""

    values: np.ndarray
    schema: Schema
    y: Array
    weights: Array
    usable: NDArray[np.bool_]

    @classmethod
    def read(cls, X: Any, y: Any, sample_weight: Any) -> "Table":
        values, schema = read_table(X)
        response = read_response(y, X, len(values), allow_missing=True)
        weights = read_weights(sample_weight, X, len(values))
        weights = np.ones(len(values)) if weights is None else weights / weights.max()
        usable = ~np.isnan(response) & (weights > 0)
        if not usable.any():
            raise ValueError("No row has both a response and a positive weight.")
        return cls(values, schema, response, weights, usable)

    @property
    def n_without_response(self) -> int:
        return int(np.isnan(self.y).sum())

    def usable_values(self) -> np.ndarray:
        return self.values if self.usable.all() else self.values[self.usable]


@dataclass(frozen=True)
class Units:
    """The solver sees (X - centre) * gain and y - y_centre. A gain of 0 keeps a column out."""

    centre: Array
    gain: Array
    y_centre: float
    #: Each completed column's standard deviation.
    scales: Array

    def restore(self, coefs: Array, intercepts: Any) -> Any:
        """Put coefficients, or rows of them, in the data's units, and return their intercepts."""
        used = np.flatnonzero(np.atleast_2d(coefs).any(axis=0))
        coefs[..., used] = restored = coefs[..., used] * self.gain[used]
        return intercepts + self.y_centre - restored @ self.centre[used]


@dataclass(frozen=True)
class Prepared:
    sample: Rows
    units: Units
    covariates: CovariateModel
    #: The count of values in each column, among the usable rows.
    observed: Array


def prepare(table: Table, covariates: Any, standardize: bool, fit_intercept: bool) -> Prepared:
    """Fit the covariate model to all rows, then complete and standardise the usable ones."""
    model = fitted_model(covariates, table.values, table.schema)
    values = table.usable_values()
    observed = column_moments(values)
    complete = observed.count.min() == len(values)
    X = np.array(values, np.float64, order="C") if complete else model._impute_values(values)
    y, weights = table.y[table.usable], table.weights[table.usable]
    shares = weights / weights.sum()
    centre, scales = _weighted_moments(X, shares, observed)
    y_centre = float(y[0] + shares @ (y - y[0]))
    units = choose_units(observed, centre, scales, y_centre, standardize, fit_intercept)

    def rescale(rows: slice) -> None:
        X[rows] -= units.centre
        X[rows] *= units.gain

    parallel_map(rescale, row_blocks(*X.shape))
    sample = Rows(X, y - units.y_centre, weights, np.arange(len(X)), fit_intercept)
    return Prepared(sample, units, model, observed.count)


def standardised_products(
    parts: list[Products], observed: Moments, response: Moments, standardize: bool
) -> Units:
    """Replace products about the observed means of X and y by products in the solver's units."""
    origin = np.append(observed.mean, response.mean)
    sums = np.sum([(part.matrix[-1], part.matrix.diagonal()) for part in parts], axis=0)
    offset, square = sums[:, :-1] / sums[0, -1]
    centre, scales = origin + offset, np.sqrt(np.maximum(square - offset**2, 0))
    units = choose_units(
        observed, centre[:-1], scales[:-1], float(centre[-1]), standardize, parts[0].fit_intercept
    )
    shift, gain = origin - np.append(units.centre, units.y_centre), np.append(units.gain, 1)
    for k, part in enumerate(parts):
        parts[k] = part.mapped(shift, gain)
    return units


def pooled(a: Moments, b: Moments) -> Moments:
    """The moments of two sets of rows together."""
    count = a.count + b.count
    share, step = b.count / np.maximum(count, 1), b.mean - a.mean
    within = np.hypot(np.sqrt(1 - share) * a.scale, np.sqrt(share) * b.scale)
    scale = np.hypot(within, np.sqrt(share * (1 - share)) * step)
    empty = [a.count == 0, b.count == 0]
    low = np.select(empty, [b.low, a.low], np.minimum(a.low, b.low))
    high = np.select(empty, [b.high, a.high], np.maximum(a.high, b.high))
    return Moments(count, a.mean + share * step, scale, low, high)


def choose_units(
    observed: Moments,
    centre: Array,
    scales: Array,
    y_centre: float,
    standardize: bool,
    fit_intercept: bool,
) -> Units:
    """A column with one observed value is left out, unless it can stand in for the intercept."""
    constant = observed.low == observed.high
    scales = np.where(constant, 0, scales)
    sizes = scales
    if not standardize:
        check_magnitude(scales.max(), "X")
    if not fit_intercept:
        sizes = np.where(constant & (observed.count > 1), np.abs(centre), scales)
        centre, y_centre = np.zeros_like(centre), 0.0
    return Units(
        centre, reciprocal(sizes, 0.0) if standardize else np.sign(sizes), y_centre, scales
    )


def _weighted_moments(X: Array, shares: Array, observed: Moments) -> tuple[Array, Array]:
    """Means and standard deviations. Sums about the observed means lose no digits."""

    gain = reciprocal(observed.scale, 1.0)

    def sums(rows: slice) -> Array:
        deviations = X[rows] - observed.mean
        deviations *= gain
        return np.array([shares[rows] @ deviations, shares[rows] @ (deviations * deviations)])

    blocks = row_blocks(len(X), X.shape[1], max(1 << 17, 32 * X.shape[1]))
    offset, square = np.sum(parallel_map(sums, blocks), axis=0)
    return observed.mean + offset / gain, np.sqrt(np.maximum(square - offset**2, 0)) / gain


def warn_of_gaps(n_without_response: int, observed: Array, schema: Schema) -> None:
    """Called from the public function."""
    if n_without_response:
        warnings.warn(
            f"y is missing in {n_without_response:,} rows. They inform the covariate model only.",
            stacklevel=3,
        )
    if empty := [schema.feature_names[j] for j in np.flatnonzero(observed == 0)]:
        warnings.warn(
            f"These columns are empty, and get coefficient 0: {quote(empty)}.", stacklevel=3
        )
