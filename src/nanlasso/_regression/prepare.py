"""From a table with missing entries to a complete, standardised sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._inputs.findings import report
from .._inputs.levels import rows
from .._inputs.magnitudes import check_magnitude
from .._inputs.parsed import Table
from .._inputs.schema import Schema, quote
from .._inputs.sparse_table import SparseTable
from .._solver.families import GAUSSIAN, Family
from .._util.moments import TINY, Moments, column_moments, mean_and_scale
from .._util.rows import by_blocks
from .._util.types import Array, Indices
from ..covariates._base import CovariateModel
from ..covariates._mean_fill import MeanFill
from .data import RegressionData
from .samples import GramSample, RowSample
from .streaming import Unstored, draft_units, fold_products, in_solver_units
from .units import Scaling, Units


@dataclass(frozen=True)
class Prepared:
    """The usable rows, completed by `covariates` and in the solver's `units`."""

    sample: RowSample
    units: Units
    covariates: CovariateModel
    #: Of the observed entries in those rows.
    observed: Moments
    #: Each fold's cross-products, if the rows were streamed. The sample's X is then `Unstored`.
    products: list[GramSample] | None = None

    def stored(self) -> "Prepared":
        """With the completed table in memory."""
        if self.products is None:
            return self
        return replace(self, sample=replace(self.sample, X=self.sample.X[:]), products=None)


def prepare(
    data: RegressionData,
    model: CovariateModel,
    standardize: bool,
    fit_intercept: bool,
    folds: Indices | None = None,
) -> Prepared:
    """Complete the usable rows under a fitted model, and standardise them.

    Given each one's fold, they are streamed into the folds' cross-products.
    """
    table = data.usable_rows
    y, weights = data.y[data.usable], data.weights[data.usable]
    offset = None if data.offset is None else data.offset[data.usable]
    shares, y_centre = weights / weights.sum(), 0.0
    if data.family is GAUSSIAN:
        y, offset = y if offset is None else y - offset, None
        y_centre = float(y[0] + shares @ (y - y[0]))
    elif offset is not None and data.family.name == "cox":
        y_centre = -float(shares @ offset)
        offset = offset + y_centre
    sample = RowSample(None, y, weights, np.arange(len(y)), fit_intercept, data.family, offset)
    observed = _observed(table, standardize)
    scaling = Scaling(standardize, fit_intercept, observed, len(y), table.values.dtype)

    X: Any
    products = None
    if folds is not None:
        draft = draft_units(observed, y_centre)
        rows = replace(sample, X=Unstored(table, model, draft), y=y - y_centre)
        products = fold_products(rows, folds, folds.max() + 1)
        units = in_solver_units(products, len(products), draft, scaling)
        X = Unstored(table, model, units)
    elif isinstance(table, SparseTable):
        X, units = _sparse(table, model, shares, scaling, y_centre)
    else:
        X, units = _dense(table, model, shares, scaling, y_centre)
    if _is_flat(data.family, y, weights, offset) and fit_intercept:
        X, units = X * 0, replace(units, gain=np.zeros_like(units.gain))
    y = y - units.y_centre if data.family is GAUSSIAN else y
    return Prepared(replace(sample, X=X, y=y), units, model, observed, products)


def _observed(table: Table, standardize: bool) -> Moments:
    if isinstance(table, SparseTable):
        observed = table.moments(np.ones(len(table)))
    else:
        observed = column_moments(table.values)
    spread = observed.high - observed.low
    for j in np.flatnonzero((spread > 0) & (spread < 2 * TINY) & bool(standardize))[:1]:
        check_magnitude(spread[j], f"In X, {table.schema.place_of(j)}")
    return observed


def _is_flat(family: Family, y: Array, weights: Array, offset: Array | None) -> bool:
    """Whether the null model leaves only rounding to fit, as with equal counts or equal times."""
    if family is GAUSSIAN:
        return False
    eta = np.full(len(y), family.null_intercept(y, weights, offset))
    eta = eta if offset is None else eta + offset
    scores, sizes = family.score(y, eta, weights), family.curvature(y, eta, weights)
    return bool((np.abs(scores) <= 1e-12 * sizes).all())


def _dense(
    table: Table, model: CovariateModel, shares: Array, scaling: Scaling, y_centre: float
) -> tuple[Array, Units]:
    values, observed = table.values, scaling.observed
    if observed.count.min() == len(values):
        X = by_blocks(values.shape, np.dtype(np.float64), lambda rows: values[rows])
    else:
        X = model.given(table).mean("imputation")
    # A column with one observed value need not be constant once it is completed.
    low, high = observed.low, observed.high
    width = np.abs(low) * (low == high)
    centre, scales = mean_and_scale(X, low - width, high + width, shares, np.ones(len(low)))
    units = scaling.units(centre, scales, y_centre)
    return units.apply(X), units


def _sparse(
    table: SparseTable, model: CovariateModel, shares: Array, scaling: Scaling, y_centre: float
) -> tuple[Any, Units]:
    X = MeanFill.of(model, table).mean()
    completed = SparseTable(X, table.schema).moments(shares)
    units = scaling.units(completed.mean, completed.scale, y_centre)
    # Only a column with no absent entry can be centred here. The solver centres the rest.
    units = replace(units, centre=units.centre * (np.diff(X.indptr) == len(table)))
    columns = table.entry_columns
    X.data = (X.data - units.centre[columns]) * units.gain[columns]
    return X, units


def warn_of_gaps(
    n_without_response: int, observed: Moments, schema: Schema, findings: Sequence[str] = ()
) -> None:
    """One warning, of the rows and columns that the regression cannot use and of any findings."""
    notes = list(findings)
    if count := n_without_response:
        notes.append(f"y is missing in {rows(count)}. Such rows inform the covariate model only.")
    if empty := [schema.feature_names[j] for j in np.flatnonzero(observed.count == 0)]:
        notes.append(f"These columns are empty, and get coefficient 0: {quote(empty)}.")
    report(notes)
