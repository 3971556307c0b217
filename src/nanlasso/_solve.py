"""The public solvers, for complete data. They neither impute nor standardise."""

from typing import Any

import numpy as np

from . import _options
from ._blas_threads import single_threaded_blas
from ._inputs import (
    Array,
    read_complete,
    read_response,
    read_vector,
    read_weights,
    refuse_nonfinite,
)
from ._problem import (
    MAX_ITER,
    N_ALPHAS,
    Gram,
    NotFiniteError,
    Problem,
    Settings,
    warn_unless_converged,
)
from ._results import Path, Solution, SqrtSolution
from ._threads import row_blocks

#: The relative error allowed in Gram input, which may have been summed in float32.
GRAM_SLACK = 1e-5


def lasso(
    X: Any,
    y: Any,
    alpha: float,
    *,
    fit_intercept: bool = True,
    tol: float = 1e-6,
    solver: str = "auto",
    coef_init: Any = None,
    sample_weight: Any = None,
    penalty_factor: Any = None,
    l1_ratio: float = 1.0,
    max_iter: int = MAX_ITER,
) -> Solution:
    """Minimise `|y - intercept - X coef|^2 / (2 n) + alpha |coef|_1`.

    Parameters
    ----------
    tol
        The largest duality gap, as a share of the objective at zero coefficients.
    solver
        "auto" mixes coordinate descent with an exact active-set method; "cd" is descent alone.
    coef_init
        Coefficients to start from.
    sample_weight
        Turns the mean of the squared residuals into a weighted mean.
    penalty_factor
        Multiplies each column's penalty, and is not rescaled; 0 leaves a column unpenalised.
    l1_ratio
        Below 1, a coefficient's penalty is `l1_ratio |c| + (1 - l1_ratio) c^2 / 2`.
    max_iter
        The most sweeps, or active-set rounds, on one working set at one penalty.
    """
    alpha = _options.number(alpha, "alpha")
    with single_threaded_blas:
        problem = _open(
            X, y, fit_intercept, sample_weight, penalty_factor, l1_ratio, tol, solver, max_iter
        )
        if coef_init is not None:
            problem.solver.warm_start(_read_finite(coef_init, "coef_init", problem.n_features))
        solution = problem.solve(alpha)
    warn_unless_converged(solution.gap, tol)
    return solution


def lasso_path(
    X: Any,
    y: Any,
    alphas: Any = None,
    *,
    fit_intercept: bool = True,
    tol: float = 1e-6,
    solver: str = "auto",
    n_alphas: int = N_ALPHAS,
    eps: float | None = None,
    sample_weight: Any = None,
    penalty_factor: Any = None,
    l1_ratio: float = 1.0,
    max_iter: int = MAX_ITER,
) -> Path:
    """Solve `lasso` for each of `alphas`, and return the solutions in the same order.

    By default there are `n_alphas` penalties, evenly spaced in logarithm from the least that gives
    zero coefficients down to `eps` times it: 0.0001 with more rows than columns, and else 0.01.
    """
    with single_threaded_blas:
        problem = _open(
            X, y, fit_intercept, sample_weight, penalty_factor, l1_ratio, tol, solver, max_iter
        )
        path = _trace(problem, alphas, n_alphas, eps)
    warn_unless_converged(path.gaps.max(), tol)
    return path


def lasso_path_gram(
    XtX: Any,
    Xty: Any,
    yty: float,
    n: float,
    alphas: Any = None,
    *,
    tol: float = 1e-6,
    solver: str = "auto",
    n_alphas: int = N_ALPHAS,
    eps: float | None = None,
    penalty_factor: Any = None,
    l1_ratio: float = 1.0,
    max_iter: int = MAX_ITER,
) -> Path:
    """`lasso_path` from X'X, X'y, y'y and the number of rows, with no intercept.

    For an intercept, centre X and y first; it is then `mean(y) - mean(X) @ coef`. For weights,
    pass X'WX, X'Wy, y'Wy and the sum of the weights.
    """
    gram = read_complete(XtX, "XtX").astype(np.float64, copy=False)
    correlation = _read_finite(Xty, "Xty", len(gram))
    yty, n = _options.number(yty, "yty"), _options.number(n, "n", np.finfo(float).tiny)
    _check_gram(gram, correlation, yty)
    settings = Settings.read(XtX, len(gram), penalty_factor, l1_ratio, tol, solver, max_iter)
    with single_threaded_blas:
        problem = Problem.on_gram(
            Gram(gram, correlation, yty, n, int(min(n, 2**53)) or 1), settings
        )
        path = _trace(problem, alphas, n_alphas, eps)
        _check_residual(gram, correlation, yty, path.coefs[path.alphas.argmin()])
    warn_unless_converged(path.gaps.max(), tol)
    return path


def sqrt_lasso(
    X: Any,
    y: Any,
    alpha: float | None = None,
    *,
    fit_intercept: bool = True,
    tol: float = 1e-6,
    solver: str = "auto",
    sample_weight: Any = None,
    penalty_factor: Any = None,
    l1_ratio: float = 1.0,
    max_iter: int = MAX_ITER,
) -> SqrtSolution:
    """Minimise `|y - intercept - X coef| / sqrt(n) + alpha |coef|_1`.

    The default `alpha` needs no noise level: it is `penalty.quantile(n, p)` times the root mean
    square of the (centred) columns. The other arguments are those of `lasso`.
    """
    alpha = None if alpha is None else _options.number(alpha, "alpha")
    with single_threaded_blas:
        problem = _open(
            X, y, fit_intercept, sample_weight, penalty_factor, l1_ratio, tol, solver, max_iter
        )
        solution = problem.solve_sqrt(alpha)
    warn_unless_converged(solution.gap, tol)
    return solution


def _open(X: Any, y: Any, fit_intercept: bool, sample_weight: Any, *options: Any) -> Problem:
    values = read_complete(X)
    n, p = values.shape
    response, weights = read_response(y, X, n), read_weights(sample_weight, X, n)
    try:
        return Problem.on_data(
            values, response, weights, fit_intercept, Settings.read(X, p, *options)
        )
    except NotFiniteError as overflow:
        error = overflow
    refuse_nonfinite(X)
    refuse_nonfinite(y, "y")
    raise error


def _trace(problem: Problem, alphas: Any, n_alphas: int, eps: float | None) -> Path:
    if alphas is None:
        eps = None if eps is None else _options.number(eps, "eps", 0, 1)
        return problem.path(problem.grid(_options.count(n_alphas, "n_alphas"), eps))
    alphas = read_vector(alphas, "alphas").copy()
    order = np.argsort(-alphas, kind="stable")
    if len(alphas) == 0 or not (alphas[order[0]] < np.inf and alphas[order[-1]] >= 0):
        raise ValueError("alphas must hold one or more penalties, finite and not negative.")
    path = problem.path(alphas[order])
    if (path.alphas == alphas).all():
        return path
    back = np.argsort(order)
    return Path(alphas, path.coefs[back], path.intercepts[back], path.gaps[back], path.converged)


def _read_finite(vector: Any, name: str, length: int) -> Array:
    values = read_vector(vector, name)
    if len(values) != length:
        raise ValueError(f"{name} has {len(values)} values, but there are {length} columns.")
    if not np.isfinite(values).all():
        raise ValueError(f"{name} holds NaN or infinity at {np.isfinite(values).argmin()}.")
    return values


def _check_gram(gram: Array, correlation: Array, response_square: float) -> None:
    """What can be checked in one pass: symmetry, and the Cauchy-Schwarz inequality."""
    if gram.shape[0] != gram.shape[1]:
        raise ValueError(f"XtX must be square, but it has shape {gram.shape}.")
    refuse_nonfinite(gram, "XtX")
    if (gram.diagonal() < 0).any():
        raise ValueError("XtX has a negative diagonal entry, so it is not X'X for any X.")
    norms, slack = np.sqrt(gram.diagonal()), GRAM_SLACK
    for rows in row_blocks(*gram.shape):
        block, bound = gram[rows, rows.start :], np.outer(norms[rows], norms[rows.start :])
        if (np.abs(block - gram[rows.start :, rows].T) > slack * bound).any():
            raise ValueError("XtX must be symmetric.")
        if (np.abs(block) > (1 + slack) * bound).any():
            raise ValueError("XtX implies a correlation above 1, so it is not X'X for any X.")
    if (np.abs(correlation) > (1 + slack) * norms * np.sqrt(response_square)).any():
        raise ValueError("Xty is too large for XtX and yty. All three must come from one X and y.")


@np.errstate(all="ignore")
def _check_residual(gram: Array, correlation: Array, response_square: float, coef: Array) -> None:
    """A solution with a negative sum of squares shows what `_check_gram` cannot."""
    square = response_square + coef @ (gram @ coef - 2 * correlation)
    if not -GRAM_SLACK * (response_square + gram.diagonal() @ coef**2) <= square < np.inf:
        raise ValueError(
            "XtX, Xty and yty are not positive semidefinite together, so they are not from one X "
            "and y. Pairwise covariances of data with gaps often are not: use nanlasso.fit."
        )
