"""A solved regression becomes a `Fit`: what is left to estimate, and the data's own units."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._inputs.schema import Schema
from .._missingness.report import Missingness
from .._solver.families import Cox
from .._util.types import Array
from ..covariates._mean_fill import conditional
from .data import RegressionData
from .effects import MissingEffects, missing_effects
from .folds import Validation
from .links import depletion, variance_coef
from .penalised import Plan, Regression, implied_intercept, noise_level
from .prepare import Prepared
from .result import Fit
from .samples import RowSample, as_path
from .scores import null_error, with_ranking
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
    sample, table = prepared.sample, data.usable_rows
    regression = replace(regression, intercept=implied_intercept(sample, regression))
    solution = as_path(regression.coef, regression.intercept)
    with np.errstate(over="ignore"):  # which `in_data_units` refuses
        coef = regression.coef * prepared.units.gain
    incomplete = prepared.observed.count.min() < sample.n_rows
    solved, effects, baseline = regression.marginal or sample, None, None
    residuals = None
    if isinstance(family := data.family, Cox):
        rows, plain = conditional(prepared.covariates, table), sample.predictors(solution)[:, 0]
        q = rows.contrast_variances(coef) if incomplete else np.zeros_like(plain)
        hazard = partial(
            BaselineHazard.estimate,
            family,
            sample.y,
            q=q,
            weights=sample.weights,
            depletion=depletion(solved, regression.coef),
        )
        baseline, residuals = hazard(plain)
    if regression.cv and incomplete and not data.sparse:
        counts = sample.n_rows - prepared.observed.count
        effects = missing_effects(table.values, counts, solved, solution, validation, residuals)
    if effects:
        regression = _with_effects(regression, effects, solved)
        names = (column.name for column, span in data.schema.spans if effects.shifts[span].any())
        missingness = replace(missingness, informative=tuple(names))
        baseline = baseline and hazard(plain + effects.fitted)[0]
    if regression.cv and regression.held_out:
        tests = [sample.subset(split.test) for split in validation.splits]
        regression = replace(regression, cv=with_ranking(regression.cv, tests, regression.held_out))

    return Fit(
        **in_data_units(regression, prepared.units, plan, data.schema),
        covariates=prepared.covariates,
        missing_rates=1 - prepared.observed.count / sample.n_rows,
        missing_effects=effects.shifts if effects else np.zeros(len(coef)),
        variance_coef=variance_coef("poisson", table, coef)
        if data.family.name == "poisson"
        else None,
        missingness=missingness,
        n_rows=len(data.y),
        n_rows_used=sample.n_rows,
        n_rows_without_response=data.n_without_response,
        null_error=null_error(prepared.sample, validation if regression.cv else None),
        weighted=bool(sample.weights.min() < sample.weights.max()),
        n_groups=None if (groups := data.usable_groups) is None else len(np.unique(groups)),
        level_counts=_level_counts(table.values, data.schema),
        family=data.family.name,
        sparse=data.sparse,
        findings=data.findings,
        classes=data.classes,
        has_offset=data.offset is not None,
        baseline=baseline,
    )


def _with_effects(regression: Regression, effects: MissingEffects, sample: RowSample) -> Regression:
    """With the intercept and the errors of the regression and the effects together."""
    assert regression.cv
    offset = effects.fitted if sample.offset is None else effects.fitted + sample.offset
    return replace(
        regression,
        intercept=regression.intercept + effects.intercept,
        sigma=noise_level(replace(sample, offset=offset), regression.coef, regression.intercept),
        cv=replace(regression.cv, error=max(regression.cv.error - effects.gain, 0.0)),
        held_out=list(map(np.add, regression.held_out, effects.held_out)),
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
