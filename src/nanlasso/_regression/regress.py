"""The regression on conditional means: the paper's method, and its form for a nonlinear link."""

from dataclasses import replace

import numpy as np

from .._inputs.parsed import Table
from .._solver.families import GAUSSIAN
from .._util.types import Array
from ..covariates._mean_fill import conditional
from .debias import debiased
from .folds import Folds, Validation
from .links import depletion, discounted, marginal_sample, unshrinking, variance_coef
from .penalised import Plan, Regression, implied_intercept, penalised, solve
from .prepare import Prepared
from .scores import held_out_predictors

#: The variances of the rows' linear predictors have settled when none moves by this share of 1 + q.
SETTLED, MOST_ROUNDS = 0.01, 10


def regress(prepared: Prepared, usable: Table, plan: Plan, validation: Validation) -> Regression:
    if prepared.products:
        regression = solve(Folds.of_products(prepared.products), plan)
        if regression.worst_gap <= plan.settings.tol:
            return regression
        prepared = prepared.stored()
    sample, rows = prepared.sample, conditional(prepared.covariates, usable)

    def variances(coef: Array) -> Array:
        if (prepared.observed.count[coef != 0] == sample.n_rows).all():
            return np.zeros(sample.n_rows)
        coef = variance_coef(sample.family.name, usable, coef * prepared.units.gain)
        return rows.contrast_variances(coef)

    regression, folds = penalised(sample, plan, validation)
    q = np.zeros(sample.n_rows)
    # The variances depend on the coefficients. They settle at the first penalty found, and then
    # stay fixed for the search that counts.
    pilot, fixed = regression, replace(plan, alpha=regression.alpha)
    for _ in range(0 if sample.family is GAUSSIAN else MOST_ROUNDS):
        before, q = q, variances(pilot.coef * unshrinking(sample, pilot.coef, pilot.intercept))
        if (np.abs(q - before) <= SETTLED * (1 + q)).all():
            break
        intercept = implied_intercept(prepared.sample, pilot)
        sample = marginal_sample(prepared.sample, q, intercept, depletion(sample, pilot.coef))
        sample = discounted(sample, pilot.coef)
        pilot, folds = penalised(sample, fixed, validation)
    if sample is not prepared.sample:
        regression, folds = penalised(sample, plan, validation) if plan.searches else (pilot, folds)

    if plan.debias:
        regression = debiased(regression, sample, variances, validation, folds, plan)
    if sample is not prepared.sample:
        sample = replace(sample, weights=prepared.sample.weights)
        regression = replace(regression, marginal=sample)
    if (cv := regression.cv) is None or sample.family is GAUSSIAN:
        return regression
    if regression.marginal and sample.family.name == "cox":
        # The search discounted some rows. Its curve is moved to meet the error on all alike.
        error = float(validation.apart(sample).errors(regression.fold_fits)[0])
        cv = replace(cv, mean=cv.mean + (error - cv.error), error=error)
    etas = held_out_predictors(validation.tests(sample), regression.fold_fits)
    return replace(regression, cv=cv, held_out=etas)
