"""From the plain route's inputs to its outputs, by way of the likelihood."""

from dataclasses import replace
from itertools import zip_longest

import numpy as np

from ..._missingness.joint import keeps_paper_method, learned_with_outcome, recentred
from ..._missingness.likelihood import EXTRA_COLUMNS, Likelihood
from ..._solver.families import GAUSSIAN, Family
from ..._solver.problem import Settings
from ..._solver.results import Solution
from ...covariates._base import CovariateModel
from ..cv import cross_validate
from ..data import RegressionData
from ..debias import refit_grid
from ..folds import Fold, Folds, Validation
from ..links import marginal_sample
from ..penalised import Plan, Regression, noise_level, solve
from ..prepare import Prepared, prepare
from ..samples import RowSample
from ..scores import held_out_predictors
from ..unseen import Learner
from .held_out import HeldOut
from .refit import best_refit, refitted
from .scoring import Step, first_step, pilot, settle, step_at, widened

#: The law's means are corrected at most this many times.
RECENTRINGS = 3
#: The folds keep their expansions if those hold no more entries than this in all.
KEPT_ENTRIES = 1 << 23
#: A table of more entries than this is expanded in float32, if the sizes of its columns and of y
#: are within the next factor of 1. That rounding is far below the error of the covariate model.
SINGLE_ENTRIES, SINGLE_RANGE = 1 << 21, 1e8


def takes_likelihood(asked: CovariateModel, family: Family) -> bool:
    """Whether this route serves the caller's covariate model and outcome."""
    return family.name in ("gaussian", "binomial") and not keeps_paper_method(asked)


def by_likelihood(
    data: RegressionData,
    alone: Prepared,
    plan: Plan,
    validation: Validation,
    learn: Learner,
) -> tuple[Prepared, Regression]:
    """The rows under the law that is estimated with y, and the regression in their units.

    `alone` and `validation` are the plain route's, under the law from X alone. Their rows are
    put in the new units, in place.
    """
    model = learned_with_outcome(
        data.joint_table(), data.schema, data.groups, alone.covariates, learn
    )
    prepared = prepare(data, model, plan.standardize, plan.fit_intercept)
    likelihood = likelihood_of(data, prepared)
    settings = widened(plan.settings, data.schema.n_features)

    if plan.searches:
        step, alpha = pilot(likelihood, settings)
        in_sigmas = False
    else:
        step, in_sigmas = first_step(likelihood), plan.method == "sqrt"
        alpha = solve(Folds(prepared.sample, []), plan).alpha if plan.alpha is None else plan.alpha
    step, found = settle(step, alpha, settings, in_sigmas)
    # Under a detection limit, a blank row is not imputed by the means.
    for _ in range(0 if model.limits else RECENTRINGS):
        others = data.X.rows(~data.usable)
        moved = recentred(prepared.covariates, step.expansion, prepared.units.centre, others)
        if moved is None:
            break
        prepared = prepare(data, moved, plan.standardize, plan.fit_intercept)
        likelihood = likelihood_of(data, prepared)
        step, found = settle(step_at(likelihood, found.coef), alpha, settings, in_sigmas)
    regression = replace(_regression(found), alpha=alpha)
    folds = _held_out(validation, alone, prepared, step, found.alpha)
    if plan.searches:
        step, regression = _searched(step, folds, plan, settings)
    if plan.debias:
        regression = _debiased(regression, step, found.alpha, folds, plan, settings)
    return prepared, _finished(regression, prepared.sample, likelihood, folds)


def likelihood_of(data: RegressionData, prepared: Prepared) -> Likelihood:
    sample, rows = prepared.sample, prepared.covariates.given(data.usable_rows)
    sizes = np.append(prepared.units.scales * prepared.units.gain, np.ptp(sample.y))
    moderate = np.abs(np.log(sizes[sizes > 0])).max(initial=0) < np.log(SINGLE_RANGE)
    return Likelihood(
        rows,
        prepared.units.gain,
        sample.X,
        sample.y,
        sample.weights,
        sample.family,
        sample.offset,
        sample.fit_intercept,
        np.float32 if moderate and sample.X.size > SINGLE_ENTRIES else np.float64,
    )


def _held_out(
    validation: Validation, alone: Prepared, prepared: Prepared, step: Step, alpha: float
) -> list[HeldOut]:
    if not validation.splits:
        return []
    old, new = alone.units, prepared.units
    ratio = np.divide(new.gain, old.gain, out=np.zeros_like(old.gain), where=old.gain > 0)
    for X in (alone.sample.X, *(validation.unseen or ())):
        X *= ratio
        X += (old.centre - new.centre) * new.gain
    pairs = zip_longest(validation.splits, validation.unseen or ())
    keeps = alone.sample.X.size * len(validation.splits) <= KEPT_ENTRIES
    return [HeldOut(split, step, alpha, alone.sample.X, unseen, keeps) for split, unseen in pairs]


def _searched(
    step: Step, folds: list[HeldOut], plan: Plan, settings: Settings
) -> tuple[Step, Regression]:
    """The path is that of the expansion about the solution chosen, so it is exact only there."""
    tasks = [Fold(fold.train, fold.errors, fold.weight) for fold in folds]
    search = cross_validate(Folds(step.sample, tasks, not folds[0].keeps), settings, plan.rule)
    alphas, chosen = search.path.alphas, search.chosen
    last, found = settle(step, float(alphas[chosen]), settings)
    path = search.path if last is step else last.sample.problem(settings).path(alphas)
    path.coefs[chosen], path.gaps[chosen] = found.coef, found.gap
    coefs, intercepts = path.coefs[:, :-EXTRA_COLUMNS], path.coefs[:, -EXTRA_COLUMNS]
    return last, replace(
        _regression(found),
        worst_gap=max(search.worst_gap, path.gaps.max()),
        path=replace(path, coefs=coefs.copy(), intercepts=intercepts.copy()),
        cv=search.cv,
        fold_fits=[fold.fit_at(chosen) for fold in folds],
    )


def _debiased(
    plain: Regression,
    step: Step,
    alpha: float,
    folds: list[HeldOut],
    plan: Plan,
    settings: Settings,
) -> Regression:
    """`alpha` is the LASSO penalty of the plain fit, if that was not searched for."""
    alphas, chosen = refit_grid(plain, plan) if plan.searches else (np.array([alpha]), 0)
    name, at, fits = best_refit(folds, alphas, chosen, settings)
    if name == "plain":
        return replace(plain, refit=name)
    point, gap = refitted(step, name, float(alphas[at]), settings)
    return replace(
        plain,
        coef=point[:-EXTRA_COLUMNS],
        intercept=float(point[-EXTRA_COLUMNS]),
        alpha=float(alphas[at]) if plan.searches else plain.alpha,
        gap=gap,
        worst_gap=max(plain.worst_gap, gap),
        fold_fits=fits,
        refit=name,
    )


def _finished(
    regression: Regression, sample: RowSample, likelihood: Likelihood, folds: list[HeldOut]
) -> Regression:
    """With the errors that the plain route reports: those of its predictions."""
    coef, intercept, fits = regression.coef, regression.intercept, regression.fold_fits
    if sample.family is not GAUSSIAN:
        q = likelihood.rows.contrast_variances(coef * likelihood.gain)
        sample = marginal_sample(sample, q, intercept)
        regression = replace(regression, marginal=sample)
    if (cv := regression.cv) is not None:
        tests = [fold.test.marginal(fit) for fold, fit in zip(folds, fits, strict=True)]
        errors = [test.errors(fit)[0] for test, fit in zip(tests, fits, strict=True)]
        error = float(np.average(errors, weights=[fold.weight for fold in folds]))
        # The curve is a log likelihood, known up to a constant. It is moved to meet that error.
        cv = replace(cv, mean=cv.mean + (error - cv.error), error=error)
        regression = replace(regression, cv=cv, held_out=held_out_predictors(tests, fits))
    return replace(regression, sigma=noise_level(sample, coef, intercept))


def _regression(found: Solution) -> Regression:
    return Regression(
        coef=found.coef[:-EXTRA_COLUMNS].copy(),
        intercept=float(found.coef[-EXTRA_COLUMNS]),
        alpha=found.alpha,
        sigma=np.nan,
        gap=found.gap,
        worst_gap=found.gap,
    )
