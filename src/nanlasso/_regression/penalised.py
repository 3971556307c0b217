"""One penalised regression on complete rows, in the solver's units."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from .._solver.problem import Settings, SparsePath
from .._solver.results import CrossValidation, Path
from .._util.types import Array
from ..penalty import quantile
from .cv import Rule, cross_validate
from .folds import Folds, Validation
from .samples import GramSample, RowSample, as_path

Method = Literal["lasso", "sqrt"]


@dataclass(frozen=True)
class Plan:
    """What the caller asked of the regression."""

    settings: Settings
    method: Method = "lasso"
    alpha: float | None = None
    rule: Rule = "min"
    debias: bool = False
    standardize: bool = True
    fit_intercept: bool = True

    @property
    def searches(self) -> bool:
        """Whether cross-validation chooses the penalty."""
        return self.method == "lasso" and self.alpha is None


@dataclass(frozen=True, kw_only=True)
class Regression:
    coef: Array
    intercept: float
    alpha: float
    sigma: float
    gap: float
    #: The largest gap of any solve that the result rests on.
    worst_gap: float
    path: Path | None = None
    cv: CrossValidation | None = None
    #: Each fold's own version of this solution. Not kept for squared error.
    fold_fits: list[SparsePath] = field(default_factory=list)
    #: What those make of their held-out rows, up to a constant for each fold.
    held_out: list[Array] = field(default_factory=list)
    refit: str | None = None
    variance_weighted: bool = False
    #: The sample that was solved, if a nonlinear link had it allow for the imputed entries.
    marginal: RowSample | None = None


def penalised(sample: RowSample, plan: Plan, validation: Validation) -> tuple[Regression, Folds]:
    """The plain regression, and the folds in the form that served it."""
    folds = (validation.folds if plan.searches else validation.apart)(sample)
    regression = solve(folds, plan)
    if folds.whole is not sample and not regression.worst_gap <= plan.settings.tol:
        folds = validation.apart(sample)
        regression = solve(folds, plan)
    return regression, folds


def solve(folds: Folds, plan: Plan) -> Regression:
    sample = folds.whole
    if plan.searches:
        search = cross_validate(folds, plan.settings, plan.rule)
        path, chosen = search.path, search.chosen
        coef, intercept = path.coefs[chosen].copy(), float(path.intercepts[chosen])
        return Regression(
            coef=coef,
            intercept=intercept,
            alpha=float(path.alphas[chosen]),
            sigma=noise_level(sample, coef, intercept),
            gap=float(path.gaps[chosen]),
            worst_gap=search.worst_gap,
            path=path,
            cv=search.cv,
            fold_fits=search.fold_fits,
        )
    problem = sample.problem(plan.settings)
    if plan.method == "sqrt":
        alpha = plan.alpha
        if alpha is None and plan.standardize and plan.fit_intercept:
            # A nearly empty column is narrower than 1, and must not lower the others' penalty.
            factor, norms = plan.settings.penalty_factor, problem.column_norms()
            count = int(np.count_nonzero(norms if factor is None else norms * factor))
            alpha = quantile(sample.n_rows, count) if count else 0.0
        root = problem.solve_sqrt(alpha)
        coef, intercept, alpha, gap, sigma = (
            root.coef,
            root.intercept,
            root.alpha,
            root.gap,
            root.sigma,
        )
    else:
        assert plan.alpha is not None
        found = problem.solve(plan.alpha)
        coef, intercept, alpha, gap = found.coef, found.intercept, found.alpha, found.gap
        sigma = noise_level(sample, coef, intercept)
    return Regression(
        coef=coef, intercept=intercept, alpha=alpha, sigma=sigma, gap=gap, worst_gap=gap
    )


def noise_level(sample: RowSample | GramSample, coef: Array, intercept: float) -> float:
    """sqrt(deviance / (n - parameters)), counting a parameter for each nonzero coefficient."""
    error = max(sample.errors(as_path(coef, intercept))[0], 0)
    freedom = sample.n_rows - int(np.count_nonzero(coef)) - sample.fit_intercept
    return float(np.sqrt(error * sample.n_rows / max(freedom, 1)))


def implied_intercept(sample: RowSample, regression: Regression) -> float:
    """Cox's loss ignores the intercept. It is taken to centre the linear predictor."""
    if sample.family.name != "cox":
        return regression.intercept
    eta = sample.predictors(as_path(regression.coef, 0))[:, 0]
    return -float(np.average(eta, weights=sample.weights))
