"""The regression step of `fit`, in the solver's units."""

from dataclasses import dataclass

import numpy as np

from .._solver.problem import Settings
from .._solver.results import CrossValidation, Path, Solution
from .._util.types import Array
from .cv import Folds, cross_validate
from .samples import GramSample, RowSample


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
    refit: str | None = None
    variance_weighted: bool = False


def at_penalty(sample: RowSample | GramSample, alpha: float, settings: Settings) -> Regression:
    found = sample.problem(settings).solve(alpha)
    return _of_solution(found, noise_level(sample, found.coef, found.intercept))


def square_root(sample: RowSample, alpha: float | None, settings: Settings) -> Regression:
    found = sample.problem(settings).solve_sqrt(alpha)
    return _of_solution(found, found.sigma)


def _of_solution(found: Solution, sigma: float) -> Regression:
    return Regression(
        coef=found.coef,
        intercept=found.intercept,
        alpha=found.alpha,
        sigma=sigma,
        gap=found.gap,
        worst_gap=found.gap,
    )


def cross_validated(folds: Folds, settings: Settings, rule: str, progress: bool) -> Regression:
    path, cv, worst_gap = cross_validate(folds, settings, rule, progress)
    alpha = cv.alpha_min if rule == "min" else cv.alpha_1se
    chosen = int((path.alphas == alpha).argmax())
    coef, intercept = path.coefs[chosen].copy(), float(path.intercepts[chosen])
    return Regression(
        coef=coef,
        intercept=intercept,
        alpha=alpha,
        sigma=noise_level(folds.whole, coef, intercept),
        gap=float(path.gaps[chosen]),
        worst_gap=max(worst_gap, path.gaps.max()),
        path=path,
        cv=cv,
    )


def noise_level(sample: RowSample | GramSample, coef: Array, intercept: float) -> float:
    """sqrt(RSS / (n - parameters)), counting a parameter for each nonzero coefficient."""
    used = np.flatnonzero(coef)
    error = sample.errors(used, coef[None, used], np.array([intercept]))[0]
    freedom = sample.n_rows - len(used) - sample.fit_intercept
    return float(np.sqrt(error * sample.n_rows / max(freedom, 1)))
