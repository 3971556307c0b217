"""The main job: impute, standardise, choose the penalty and solve."""

from dataclasses import replace
from numbers import Integral
from typing import Literal, get_args

from .._inputs.magnitudes import least_sizes, refuse_lost_columns
from .._inputs.parsed import Table
from .._inputs.sparse_table import SparseTable
from .._missingness.diagnosis import diagnose
from .._missingness.report import Missingness
from .._solver.families import GAUSSIAN, FamilyName, Ties, read_family
from .._solver.problem import Settings, warn_unless_converged
from .._util import options as _options
from .._util.progress import show_progress
from .._util.threads import use_threads
from .._util.types import FoldsLike, Indices, PenaltyFactors, Seed, TableLike, VectorLike
from ..covariates._base import CovariateModel
from ..covariates._limits.options import Censoring
from ..covariates._mean_fill import mean_fill_model
from ..covariates._resolve import as_model, fitted_model
from .assemble import assemble
from .cv import Rule
from .data import RegressionData
from .folds import Validation
from .likelihood.route import by_likelihood, takes_likelihood
from .penalised import Method, Plan
from .prepare import Prepared, prepare, warn_of_gaps
from .regress import regress
from .result import Fit
from .unseen import unseen_rows

#: From this many rows, completing a sample of them again for the tests costs less than a copy.
STREAMED_ROWS = 200_000
#: With weights further apart than this, cross-products about the plain means could lose digits.
LEAST_WEIGHT = 1e-6


def fit(
    X: TableLike,
    y: VectorLike | TableLike,
    *,
    family: Literal["auto"] | FamilyName = "auto",
    offset: VectorLike | float | None = None,
    ties: Ties = "efron",
    method: Method = "lasso",
    alpha: float | None = None,
    covariates: Literal["auto"] | CovariateModel = "auto",
    censored: Censoring = "auto",
    standardize: bool = True,
    fit_intercept: bool = True,
    cv: FoldsLike = 5,
    random_state: Seed = 0,
    debias: bool = False,
    rule: Rule = "min",
    groups: VectorLike | None = None,
    sample_weight: VectorLike | float | None = None,
    penalty_factor: PenaltyFactors | None = None,
    l1_ratio: float = 1.0,
    tol: float = 1e-6,
    progress: bool = False,
    n_threads: int | None = None,
) -> Fit:
    """Fit a sparse linear model to a table with gaps.

    Each gap gets its conditional mean under a model of X, and a LASSO is solved on the completed
    table. Coefficients come back in the units of X.

    Parameters
    ----------
    X
        An array or a data frame. NaN and nulls are gaps, and categories become indicators.
        In a scipy sparse matrix an absent entry is zero, and a stored NaN gets its column's mean.
    y
        The response. Rows where it is missing inform the covariate model only. For "cox" it has
        two columns: the time, and 1 for an event or 0 for censoring.
    family
        "gaussian", "binomial", "poisson" or "cox". "auto" is binomial for a y that is boolean, all
        0 and 1, or two labels, and gaussian otherwise or with `method="sqrt"`.
    offset
        A known term of each row's linear predictor, such as the log of an exposure time.
    ties
        "efron" or "breslow": how Cox's likelihood treats events at the same time.
    method
        "lasso", or "sqrt" for the square-root LASSO.
    alpha
        The penalty, on standardised columns if `standardize`. By default it comes from
        cross-validation for "lasso", and from `penalty.quantile` for "sqrt".
    covariates
        "auto", or a model from `nanlasso.covariates`. A fitted model is used as it is.
    censored
        "auto" finds hard detection limits. "low" or "high" says that the gaps of numeric columns
        lie beyond such a limit, which may be soft. A dict gives that, or a limit, by column.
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
        A label for each row. Rows with one label stay in one fold, and held-out rows are imputed
        without them.
    sample_weight, penalty_factor, l1_ratio, tol
        As in `lasso`. `penalty_factor` may also map column names to factors.
    progress
        Show progress bars, through tqdm.
    n_threads
        By default, the available cores.
    """
    _options.choice(method, "method", get_args(Method))
    _options.choice(rule, "rule", get_args(Rule))
    alpha = None if alpha is None else _options.number(alpha, "alpha")
    loss = read_family("gaussian" if (method, family) == ("sqrt", "auto") else family, ties, y)
    if method == "sqrt" and loss is not GAUSSIAN:
        raise ValueError(f'method="sqrt" is for squared error. Use "lasso" for a {family} fit.')
    data = RegressionData.read(X, y, sample_weight, loss, offset, groups)
    settings = Settings.read(data.schema, data.schema.n_features, penalty_factor, l1_ratio, tol)
    # Cox's baseline hazard is an intercept, whatever the caller says.
    centred = bool(fit_intercept) or loss.name == "cox"
    plan = Plan(settings, method, alpha, rule, debias, standardize, centred)

    def learn(table: Table, codes: Indices | None) -> CovariateModel:
        if isinstance(table, SparseTable):
            _options.choice(censored, "censored, for a sparse X,", ("auto", False))
            return mean_fill_model(covariates, table)
        return fitted_model(covariates, table, censored=censored, groups=codes)

    with use_threads(n_threads, data.X.values.size), show_progress(progress):
        data = data.reviewed()
        splits = data.splits(cv, random_state, X, y, groups) if plan.searches or debias else []
        # Shuffled rows are independent, and the models impute them no better than new ones.
        dependent = groups is not None or not isinstance(cv, Integral)
        refits = dependent and not (as_model(covariates).fitted or data.sparse)
        validation = Validation([split.among(data.usable) for split in splits])
        folds = validation.labels() if not refits and _streams(data, plan, validation) else None
        prepared = prepare(data, learn(data.X, data.groups), standardize, centred, folds)
        warn_of_gaps(data.n_without_response, prepared.observed, data.schema, data.findings)
        _refuse_lost_columns(prepared, plan, data)
        if refits and splits and prepared.observed.count.min() < prepared.sample.n_rows:
            validation = Validation(
                validation.splits, unseen_rows(data, splits, learn, prepared.units)
            )
        missingness = _diagnosis(data, prepared)
        if missingness.depends_on_y and takes_likelihood(as_model(covariates), loss):
            prepared, regression = by_likelihood(data, prepared.stored(), plan, validation, learn)
            missingness = replace(missingness, likelihood=True)
        else:
            regression = regress(prepared, data.usable_rows, plan, validation)
        result = assemble(regression, prepared, data, plan, validation, missingness)

    warn_unless_converged(regression.worst_gap, tol)
    return result


def _diagnosis(data: RegressionData, prepared: Prepared) -> Missingness:
    if data.sparse:
        return Missingness()
    return diagnose(
        data.usable_rows,
        prepared.sample.y,
        prepared.covariates,
        data.family,
        data.usable_groups,
        imputed=(prepared.sample.X, prepared.units.gain),
        classes=data.classes,
        offset=prepared.sample.offset,
    )


def _streams(data: RegressionData, plan: Plan, validation: Validation) -> bool:
    """Whether the table is long, and the regression needs only each fold's cross-products."""
    weights = data.weights[data.usable]
    plain = data.family is GAUSSIAN and plan.searches and not plan.debias and not data.sparse
    long = len(weights) >= STREAMED_ROWS and weights.min() >= LEAST_WEIGHT * weights.max()
    return plain and long and validation.shares_gram(len(weights), data.schema.n_features)


def _refuse_lost_columns(prepared: Prepared, plan: Plan, data: RegressionData) -> None:
    if not plan.standardize:
        y_size = 1.0 if plan.method == "sqrt" else abs(prepared.sample.y).max()
        least = least_sizes(plan.alpha, plan.settings.penalty_factor, y_size)
        refuse_lost_columns(prepared.units.scales, least, data.schema)
