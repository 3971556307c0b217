"""A solved regression becomes a `Fit`: what is left to estimate, and the data's own units."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._inputs.schema import Schema
from .._missingness.report import Missingness
from .._solver.families import Cox
from .._util.types import Array
from ..covariates._mean_fill import conditional
from .data import RegressionData
from .effects import missing_effects
from .folds import Validation
from .links import depletion
from .penalised import Plan, Regression, implied_intercept
from .prepare import Prepared
from .result import Fit
from .samples import as_path
from .scores import null_error
from .survival import BaselineHazard
from .units import Units


def assemble(
    regression: Regression,
    prepared: Prepared,
    data: RegressionData,
    plan: Plan,
    validation: Validation,
    missingness: Missingness,
) -> Fit:
    sample, values = regression.marginal or prepared.sample, data.usable_rows.values
    incomplete = prepared.observed.count.min() < sample.n_rows
    regression = replace(regression, intercept=implied_intercept(prepared.sample, regression))
    solution = as_path(regression.coef, regression.intercept)
    eta = sample.predictors(solution)[:, 0]
    shifts, shifted, baseline = np.zeros(data.schema.n_features), np.zeros_like(eta), None
    cv = regression.cv if incomplete and not data.sparse else None
    if cv and (effects := missing_effects(values, sample, eta, validation)):
        shifts, shifted = effects.shifts, effects.fitted
        cv = replace(cv, error=max(cv.error - effects.gain, 0.0))
        regression = replace(regression, intercept=regression.intercept + effects.intercept, cv=cv)
        names = (column.name for column, span in data.schema.spans if shifts[span].any())
        missingness = replace(missingness, informative=tuple(names))
    if isinstance(data.family, Cox):
        rows = conditional(prepared.covariates, data.usable_rows)
        q = (
            rows.contrast_variances(regression.coef * prepared.units.gain)
            if incomplete
            else 0 * eta
        )
        eta = prepared.sample.predictors(solution)[:, 0] + shifted
        y, weights = sample.y, sample.weights
        baseline = BaselineHazard.estimate(
            data.family, y, eta, q, weights, depletion(sample, regression.coef)
        )

    return Fit(
        **in_data_units(regression, prepared.units, plan, data.schema),
        covariates=prepared.covariates,
        missing_rates=1 - prepared.observed.count / sample.n_rows,
        missing_effects=shifts,
        missingness=missingness,
        n_rows=len(data.y),
        n_rows_used=sample.n_rows,
        n_rows_without_response=data.n_without_response,
        null_error=null_error(prepared.sample, validation if regression.cv else None),
        weighted=bool(sample.weights.min() < sample.weights.max()),
        n_groups=None if (groups := data.usable_groups) is None else len(np.unique(groups)),
        level_counts=_level_counts(values, data.schema),
        family=data.family.name,
        sparse=data.sparse,
        findings=data.findings,
        classes=data.classes,
        has_offset=data.offset is not None,
        baseline=baseline,
    )


def in_data_units(
    regression: Regression, units: Units, plan: Plan, schema: Schema
) -> dict[str, Any]:
    """The fields of a `Fit` that come from its regression, whose arrays are overwritten."""
    path = regression.path
    with np.errstate(over="ignore", invalid="ignore"):
        if path is not None:
            path = replace(path, intercepts=units.restore(path.coefs, path.intercepts))
        intercept = float(units.restore(regression.coef, regression.intercept))
    if (lost := np.isinf(regression.coef)).any():
        raise ValueError(
            f"In X, {schema.place_of(int(lost.argmax()))} is so small that its coefficient leaves "
            "double precision. Rescale it."
        )
    copied = "coef", "alpha", "sigma", "gap", "cv", "refit", "variance_weighted"
    return {name: getattr(regression, name) for name in copied} | {
        "intercept": intercept,
        "path": path,
        "converged": bool(regression.worst_gap <= plan.settings.tol),
        "method": plan.method,
        "l1_ratio": plan.settings.l1_ratio,
        "schema": schema,
        "scales": units.scales,
    }


def _level_counts(values: np.ndarray, schema: Schema) -> Array | None:
    if not schema.categories:
        return None
    counts = np.zeros(schema.n_features)
    for column, span in schema.spans:
        if column.levels:
            counts[span] = np.count_nonzero(values[:, span] == 1, axis=0)
    return counts
