"""From a table with missing entries to a complete, standardised sample."""

from dataclasses import dataclass

import numpy as np

from .._inputs.encoding import quote
from .._inputs.magnitudes import check_magnitude
from .._inputs.schema import Schema
from .._kernels.gaussian.columns import standardise
from .._solver.families import GAUSSIAN
from .._util.moments import TINY, Moments, column_moments, mean_and_scale
from .._util.rows import by_blocks
from .._util.threads import parallel_map, row_blocks
from .._util.types import Array
from .._util.warn import warn
from ..covariates._base import CovariateModel
from .data import RegressionData
from .samples import RowSample
from .units import Scaling, Units


@dataclass(frozen=True)
class Prepared:
    """The usable rows, completed by `covariates` and in the solver's `units`."""

    sample: RowSample
    units: Units
    covariates: CovariateModel
    #: Of the observed entries in those rows.
    observed: Moments


def prepare(
    data: RegressionData, model: CovariateModel, standardize: bool, fit_intercept: bool
) -> Prepared:
    """Complete the usable rows under a fitted model, and standardise them."""
    table = data.usable_rows
    values, observed = table.values, column_moments(table.values)
    low, high = observed.low, observed.high
    for j in np.flatnonzero((low < high) & (high - low < 2 * TINY) & bool(standardize))[:1]:
        check_magnitude(high[j] - low[j], f"In X, {data.schema.place_of(j)}")
    if observed.count.min() == len(values):
        X = by_blocks(values.shape, np.dtype(np.float64), lambda rows: values[rows])
    else:
        X = model.given(table).mean()

    y, weights = data.y[data.usable], data.weights[data.usable]
    offset = None if data.offset is None else data.offset[data.usable]
    shares, y_centre = weights / weights.sum(), 0.0
    if data.family is GAUSSIAN:
        y, offset = y if offset is None else y - offset, None
        y_centre = float(y[0] + shares @ (y - y[0]))
    elif offset is not None and data.family.name == "cox":
        y_centre = -float(shares @ offset)
        offset = offset + y_centre
    # A column with one observed value need not be constant once it is completed.
    width = np.abs(low) * (low == high)
    centre, scales = mean_and_scale(X, low - width, high + width, shares, np.ones(len(low)))
    scaling = Scaling(standardize, fit_intercept, observed, len(X), values.dtype)
    units = scaling.units(centre, scales, y_centre)
    rows, y = np.arange(len(X)), y - units.y_centre if data.family is GAUSSIAN else y
    sample = RowSample(in_units(X, units), y, weights, rows, fit_intercept, data.family, offset)
    return Prepared(sample, units, model, observed)


def in_units(X: Array, units: Units) -> Array:
    """Completed rows, put in the solver's units in place."""
    parallel_map(
        lambda rows: standardise(X[rows], None, units.centre, units.gain, X[rows]),
        row_blocks(*X.shape),
    )
    return X


def warn_of_gaps(n_without_response: int, observed: Moments, schema: Schema) -> None:
    if n_without_response:
        warn(f"y is missing in {n_without_response:,} rows. They inform the covariate model only.")
    if empty := [schema.feature_names[j] for j in np.flatnonzero(observed.count == 0)]:
        warn(f"These columns are empty, and get coefficient 0: {quote(empty)}.")
