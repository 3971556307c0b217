"""One adapter for each solver. All take the same objective, with no intercept.

A LASSO adapter maps (X, y, alphas, tol) to a row of coefficients for each penalty, and a
square-root adapter maps (X, y, alpha, tol) to one row. Tolerances mean different things to each
solver, so each comes with a ladder of them, loosest first.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import adelie
import celer
import numpy as np
import skglm
from skglm.experimental import SqrtLasso
from sklearn import linear_model

import nanlasso

MANY = 1_000_000


@dataclass(frozen=True)
class Solver:
    name: str
    solve: Callable[..., np.ndarray]
    ladder: tuple[float, ...]
    max_columns: float = np.inf


def ours(X, y, alphas, tol):
    if len(alphas) == 1:
        return nanlasso.lasso(X, y, alphas[0], fit_intercept=False, tol=tol).coef[None]
    return nanlasso.lasso_path(X, y, alphas, fit_intercept=False, tol=tol).coefs


def sklearn_descent(X, y, alphas, tol, precompute):
    options = {"tol": tol, "max_iter": MANY, "precompute": precompute, "copy_X": False}
    return linear_model.lasso_path(X, y, alphas=alphas, **options)[1].T


def sklearn_lars(X, y, alphas, tol):
    """The exact path is linear between its knots."""
    gram = "auto" if X.shape[1] <= 1500 else None
    options = {"method": "lasso", "alpha_min": alphas[-1], "max_iter": 20 * min(X.shape)}
    knots, _, coefs = linear_model.lars_path(X, y, Gram=gram, **options)
    place = np.interp(-alphas, -knots, np.arange(len(knots)))
    below, above = np.floor(place).astype(int), np.ceil(place).astype(int)
    return (coefs[:, below] + (place - below) * (coefs[:, above] - coefs[:, below])).T


def celer_path(X, y, alphas, tol, p0):
    options = {"tol": tol, "p0": p0, "prune": True, "max_iter": 200}
    return celer.celer_path(X, y, "lasso", alphas=alphas, **options)[1].T


def skglm_path(X, y, alphas, tol):
    model = skglm.Lasso(alphas[0], tol=tol, fit_intercept=False, max_iter=200)
    if len(alphas) == 1:
        return model.fit(X, y).coef_[None]
    return model.path(X, y, alphas)[1].T


def adelie_path(X, y, alphas, tol, method):
    X = np.asfortranarray(X)
    options = {"tol": tol, "early_exit": False, "screen_rule": "strong", "progress_bar": False}
    if method == "cov":
        gram = adelie.matrix.lazy_cov(X)
        state = adelie.gaussian_cov(gram, X.T @ y, lmda_path=alphas * len(y), **options)
    else:
        glm = adelie.glm.gaussian(y)
        state = adelie.grpnet(X, glm, lmda_path=alphas, intercept=False, **options)
    return state.betas.toarray()[-len(alphas) :]


def ours_sqrt(X, y, alpha, tol):
    return nanlasso.sqrt_lasso(X, y, alpha, fit_intercept=False, tol=tol).coef[None]


def skglm_sqrt(X, y, alpha, tol):
    return SqrtLasso(alpha * np.sqrt(len(y)), tol=tol, fit_intercept=False).fit(X, y).coef_[None]


def sklearn_sqrt(X, y, alpha, tol):
    """What a scikit-learn user would write: alternate a warm-started LASSO with sigma."""
    X, coef, sigma = np.asfortranarray(X), None, np.sqrt(np.mean(y**2))
    options = {"tol": tol, "max_iter": MANY, "precompute": False, "copy_X": False}
    for _ in range(1000):
        coef = linear_model.lasso_path(X, y, alphas=[alpha * sigma], coef_init=coef, **options)[1]
        coef, previous = coef[:, 0], sigma
        sigma = np.sqrt(np.mean((y - X[:, coef != 0] @ coef[coef != 0]) ** 2))
        if abs(sigma - previous) <= tol * sigma:
            break
    return coef[None]


def decades(first: int, last: int, times: float = 1) -> tuple[float, ...]:
    return tuple(times * 10.0**-power for power in range(first, last + 1))


OURS = Solver("nanlasso", ours, decades(3, 6))
OURS_SQRT = Solver("nanlasso", ours_sqrt, decades(6, 6))
# A peer far behind the best so far is cut off, so those that need one run or often win come first.
PEERS = [
    Solver("scikit-learn LARS", sklearn_lars, (0,)),
    Solver("scikit-learn", partial(sklearn_descent, precompute=True), decades(3, 8, 5), 1500),
    Solver("adelie", partial(adelie_path, method="naive"), decades(6, 18)),
    Solver("celer", partial(celer_path, p0=100), decades(3, 11)),
    Solver("skglm", skglm_path, decades(2, 10)),
    Solver("scikit-learn", partial(sklearn_descent, precompute=False), decades(3, 8, 5)),
    Solver("celer", partial(celer_path, p0=10), decades(3, 11)),
    Solver("adelie", partial(adelie_path, method="cov"), decades(4, 18), 1500),
]
SQRT_PEERS = [
    Solver("skglm", skglm_sqrt, decades(3, 10)),
    Solver("scikit-learn", sklearn_sqrt, decades(4, 9)),
]
