"""The main job: impute, standardise, choose the penalty and solve."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._inputs.magnitudes import least_sizes, refuse_lost_columns
from .._inputs.schema import Schema
from .._inputs.splits import fold_splits
from .._solver.problem import Settings, warn_unless_converged
from .._util import options as _options
from .._util.threads import use_threads
from .._util.types import Array
from ..covariates._base import CovariateModel
from .cv import Folds
from .debias import debiased
from .penalised import Regression, at_penalty, cross_validated, square_root
from .prepare import RegressionData, Units, prepare, warn_of_gaps
from .result import Fit


def fit(
    X: Any,
    y: Any,
    *,
    method: str = "lasso",
    alpha: float | None = None,
    covariates: Any = "auto",
    standardize: bool = True,
    fit_intercept: bool = True,
    cv: Any = 5,
    random_state: Any = 0,
    debias: bool = False,
    rule: str = "min",
    groups: Any = None,
    sample_weight: Any = None,
    penalty_factor: Any = None,
    l1_ratio: float = 1.0,
    tol: float = 1e-6,
    progress: bool = False,
    n_threads: int | None = None,
) -> Fit:
    """Fit a sparse linear model to a table with gaps.

    Each gap gets its conditional mean under a Gaussian model of X, and a LASSO is solved on the
    completed table. Coefficients come back in the units of X.

    Parameters
    ----------
    X
        An array or a data frame. NaN and nulls are gaps, and categories become indicators.
    y
        The response. Rows where it is missing inform the covariate model only.
    method
        "lasso", or "sqrt" for the square-root LASSO.
    alpha
        The penalty, on standardised columns if `standardize`. By default it comes from
        cross-validation for "lasso", and from `penalty.quantile` for "sqrt".
    covariates
        "auto", or a model from `nanlasso.covariates`. A fitted model is used as it is.
    standardize
        Give the completed columns unit variance, so that the penalty treats them alike.
    fit_intercept
        Without an intercept nothing is centred, and a constant column can serve as one.
    cv
        A number of shuffled folds, a fold label for each row, or a scikit-learn splitter.
    random_state
        Seeds the shuffle: an integer, a numpy generator, or None for a fresh one.
    debias
        Let cross-validation choose a refit with less shrinkage, where that is clearly better.
    rule
        "min" takes the penalty of least error, and "1se" the largest within a standard error.
    groups
        A label for each row. Rows with one label stay in one fold.
    sample_weight, penalty_factor, l1_ratio, tol
        As in `lasso`. `penalty_factor` may also map column names to factors.
    progress
        Show progress bars, through tqdm.
    n_threads
        By default, the available cores.
    """
    _options.choice(method, "method", ("lasso", "sqrt"))
    _options.choice(rule, "rule", ("min", "1se"))
    alpha = None if alpha is None else _options.number(alpha, "alpha")
    searches = method == "lasso" and alpha is None
    table = RegressionData.read(X, y, sample_weight)
    settings = Settings.read(table.schema, table.schema.n_features, penalty_factor, l1_ratio, tol)
    splits = fold_splits(cv, groups, X, y, table.usable, random_state) if searches or debias else []

    with use_threads(n_threads, table.X.values.size):
        prepared = prepare(table, covariates, standardize, fit_intercept)
        sample = prepared.sample
        if not standardize:
            y_size = 1.0 if method == "sqrt" else abs(sample.y).max()
            least = least_sizes(alpha, settings.penalty_factor, y_size)
            refuse_lost_columns(prepared.units.scales, least, table.schema)
        folds = (Folds.of_rows if searches else Folds.apart)(sample, splits)
        if method == "sqrt":
            regression = square_root(sample, alpha, settings)
        elif alpha is not None:
            regression = at_penalty(sample, alpha, settings)
        else:
            regression = cross_validated(folds, settings, rule, progress)
            if folds.whole is not sample and not regression.worst_gap <= tol:
                folds = Folds.apart(sample, splits)
                regression = cross_validated(folds, settings, rule, progress)
        if debias:
            regression = debiased(
                regression, table, prepared, splits, folds, settings, method, progress
            )

    warn_of_gaps(table.n_without_response, prepared.observed, table.schema)
    warn_unless_converged(regression.worst_gap, tol)
    rows = len(table.y), sample.n_rows, table.n_without_response
    return assemble(
        regression,
        prepared.units,
        prepared.covariates,
        table.schema,
        prepared.observed,
        rows,
        method,
        settings,
    )


def assemble(
    regression: Regression,
    units: Units,
    covariates: CovariateModel,
    schema: Schema,
    observed: Array,
    rows: tuple[int, int, int],
    method: str,
    settings: Settings,
) -> Fit:
    """The result, in the data's units. `rows` counts all rows, those used, and those without y."""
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
    return Fit(
        coef=regression.coef,
        intercept=intercept,
        alpha=regression.alpha,
        sigma=regression.sigma,
        gap=regression.gap,
        converged=bool(regression.worst_gap <= settings.tol),
        covariates=covariates,
        path=path,
        cv=regression.cv,
        method=method,
        l1_ratio=settings.l1_ratio,
        refit=regression.refit,
        variance_weighted=regression.variance_weighted,
        schema=schema,
        missing_rates=1 - observed / rows[1],
        scales=units.scales,
        n_rows=rows[0],
        n_rows_used=rows[1],
        n_rows_without_response=rows[2],
    )
