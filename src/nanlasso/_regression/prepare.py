"""From a table with gaps to a complete, standardised sample, and the way back to its units."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._inputs.encoding import quote
from .._inputs.magnitudes import check_magnitude
from .._inputs.parsed import Table
from .._inputs.schema import Schema
from .._inputs.tables import read_response, read_weights
from .._kernels.gaussian.columns import standardise
from .._util.moments import TINY, Moments, column_extremes, mean_and_scale, reciprocal
from .._util.rows import by_blocks
from .._util.threads import parallel_map, row_blocks
from .._util.types import Array
from ..covariates._base import CovariateModel
from ..covariates._resolve import fitted_model
from .samples import GramSample, RowSample


@dataclass(frozen=True)
class RegressionData:
    """The caller's data, validated. `usable` marks the rows that enter the regression."""

    X: Table
    y: Array
    weights: Array
    usable: NDArray[np.bool_]

    @classmethod
    def read(cls, X: Any, y: Any, sample_weight: Any) -> "RegressionData":
        values = Table.read(X)
        response = read_response(y, X, len(values), allow_missing=True)
        weights = read_weights(sample_weight, X, len(values))
        weights = np.ones(len(values)) if weights is None else weights / weights.max()
        usable = ~np.isnan(response) & (weights > 0)
        if not usable.any():
            raise ValueError("No row has both a response and a positive weight.")
        return cls(values, response, weights, usable)

    @property
    def n_without_response(self) -> int:
        return int(np.isnan(self.y).sum())

    @property
    def schema(self) -> Schema:
        return self.X.schema

    def usable_rows(self) -> Table:
        return self.X if self.usable.all() else self.X.rows(self.usable)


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
    sample: RowSample
    units: Units
    covariates: CovariateModel
    #: The count of values in each column, among the usable rows.
    observed: Array


def prepare(
    table: RegressionData, covariates: Any, standardize: bool, fit_intercept: bool
) -> Prepared:
    """Fit the covariate model to all rows, then complete and standardise the usable ones."""
    model = fitted_model(covariates, table.X)
    usable = table.usable_rows()
    values = usable.values
    count, low, high = column_extremes(values)
    for j in np.flatnonzero((low < high) & (high - low < 2 * TINY) & bool(standardize))[:1]:
        check_magnitude(high[j] - low[j], f"In X, {table.schema.place_of(j)}")
    if count.min() == len(values):
        X = by_blocks(values.shape, np.dtype(np.float64), lambda rows: values[rows])
    else:
        X = model.given(usable).mean()
    y, weights = table.y[table.usable], table.weights[table.usable]
    shares = weights / weights.sum()
    # A column with one observed value need not be constant once it is completed.
    width = np.abs(low) * (low == high)
    centre, scales = mean_and_scale(X, low - width, high + width, shares, np.ones(len(count)))
    y_centre = float(y[0] + shares @ (y - y[0]))
    moments = Moments(count, centre, scales, low, high)
    units = choose_units(moments, y_centre, standardize, fit_intercept)

    def rescale(rows: slice) -> None:
        standardise(X[rows], None, units.centre, units.gain, X[rows])

    parallel_map(rescale, row_blocks(*X.shape))
    sample = RowSample(X, y - units.y_centre, weights, np.arange(len(X)), fit_intercept)
    return Prepared(sample, units, model, count)


def standardised_products(
    parts: list[GramSample], observed: Moments, response: Moments, standardize: bool
) -> Units:
    """Replace products about the observed means of X and y by products in the solver's units."""
    origin = np.append(observed.mean, response.mean)
    sums = np.sum([(part.matrix[-1], part.matrix.diagonal()) for part in parts], axis=0)
    offset, square = sums[:, :-1] / sums[0, -1]
    centre, scales = origin + offset, np.sqrt(np.maximum(square - offset**2, 0))
    moments = replace(observed, mean=centre[:-1], scale=scales[:-1])
    units = choose_units(moments, float(centre[-1]), standardize, parts[0].fit_intercept)
    shift, gain = origin - np.append(units.centre, units.y_centre), np.append(units.gain, 1)
    for k, part in enumerate(parts):
        parts[k] = part.mapped(shift, gain)
    return units


def choose_units(
    moments: Moments, y_centre: float, standardize: bool, fit_intercept: bool
) -> Units:
    """From the completed columns' means and scales, and the observed counts and extremes.

    A column with one observed value is left out, unless it can stand in for the intercept.
    """
    constant = moments.low == moments.high
    centre, scales = moments.mean, np.where(constant, 0, moments.scale)
    sizes = scales
    if not standardize:
        check_magnitude(scales.max(), "X")
    if not fit_intercept:
        sizes = np.where(constant & (moments.count > 1), np.abs(centre), scales)
        centre, y_centre = np.zeros_like(centre), 0.0
    return Units(
        centre, reciprocal(sizes, 0.0) if standardize else np.sign(sizes), y_centre, scales
    )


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
