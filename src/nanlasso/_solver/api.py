"""The public solvers, for complete data. They neither impute nor standardise."""

from contextlib import AbstractContextManager
from typing import Any, Literal

import numpy as np
from scipy.linalg.blas import dnrm2

from .._inputs.arrays import first_invalid_size, read_per_column, read_vector
from .._inputs.magnitudes import SMALLEST, least_sizes, refuse_lost_columns
from .._inputs.parsed import Table
from .._inputs.schema import Schema
from .._inputs.sparse import is_sparse, read_sparse, refuse_nonfinite_entries, stored_spreads
from .._inputs.tables import (
    read_complete,
    read_weights,
    refuse_nonfinite,
)
from .._util import options as _options
from .._util.blas_threads import limit_blas
from .._util.threads import row_blocks, use_threads
from .._util.types import Array, PenaltyFactors, TableLike, VectorLike
from .families import GAUSSIAN, FamilyName, Ties, read_family
from .gram import check_residual, read_gram
from .outcomes import read_offset
from .problem import MAX_ITER, N_ALPHAS, NotFiniteError, Problem, Settings, warn_unless_converged
from .results import Path, Solution, SqrtSolution

Method = Literal["auto", "cd"]

#: With fewer dense entries no step is long enough to share among threads.
SHARED_ENTRIES = 1 << 19
#: A stored entry of a sparse X takes as long as this many dense ones.
SPARSE_ENTRY = 4


def lasso(
    X: TableLike,
    y: VectorLike,
    alpha: float,
    *,
    family: FamilyName = "gaussian",
    offset: VectorLike | None = None,
    ties: Ties = "efron",
    fit_intercept: bool = True,
    tol: float = 1e-6,
    solver: Method = "auto",
    coef_init: VectorLike | None = None,
    sample_weight: VectorLike | None = None,
    penalty_factor: PenaltyFactors | None = None,
    l1_ratio: float = 1.0,
    max_iter: int = MAX_ITER,
    n_threads: int | None = None,
) -> Solution:
    """Minimise `|y - intercept - X coef|^2 / (2 n) + alpha |coef|_1`, or another family's loss.

    Parameters
    ----------
    X
        Dense, or scipy sparse with zeros for the absent entries. It is not copied, unless it is
        sparse and not CSC of float64.
    family
        The loss is half the mean deviance, as in glmnet. For "binomial", y has two classes, and the
        later is modelled. For "cox", y has two columns, time and event, and the intercept is 0.
    offset
        A known term of each row's linear predictor, such as the log of its exposure.
    ties
        Cox's rule for events at the same time.
    fit_intercept
        If false, the intercept is 0. It is never penalised.
    tol
        The largest duality gap, as a share of the objective at zero coefficients.
    solver
        "auto" mixes coordinate descent with an exact active-set method; "cd" is descent alone.
    coef_init
        Coefficients to start from.
    sample_weight
        Turns the mean loss into a weighted mean.
    penalty_factor
        Multiplies each column's penalty, and is not rescaled; 0 leaves a column unpenalised.
    l1_ratio
        Below 1, a coefficient's penalty is `l1_ratio |c| + (1 - l1_ratio) c^2 / 2`.
    max_iter
        The most sweeps, or active-set rounds, on one working set at one penalty.
    n_threads
        For a large X; by default the available cores. The result does not depend on it.
    """
    alpha = _options.number(alpha, "alpha")
    options = penalty_factor, l1_ratio, tol, solver, max_iter, read_family(family, ties)
    values = _read_design(X)
    with _threads(n_threads, values):
        problem = _open(X, values, y, fit_intercept, sample_weight, offset, alpha, options)
        if coef_init is not None:
            problem.solver.warm_start(read_per_column(coef_init, "coef_init", problem.n_features))
        solution = problem.solve(alpha)
    warn_unless_converged(solution.gap, tol)
    return solution


def lasso_path(
    X: TableLike,
    y: VectorLike,
    alphas: VectorLike | None = None,
    *,
    family: FamilyName = "gaussian",
    offset: VectorLike | None = None,
    ties: Ties = "efron",
    fit_intercept: bool = True,
    tol: float = 1e-6,
    solver: Method = "auto",
    n_alphas: int = N_ALPHAS,
    eps: float | None = None,
    sample_weight: VectorLike | None = None,
    penalty_factor: PenaltyFactors | None = None,
    l1_ratio: float = 1.0,
    max_iter: int = MAX_ITER,
    n_threads: int | None = None,
) -> Path:
    """Solve `lasso` for each of `alphas`, and return the solutions in the same order.

    By default there are `n_alphas` penalties, evenly spaced in logarithm from the least that gives
    zero coefficients down to `eps` times it: 0.0001 with more rows than columns, and else 0.01.
    """
    alphas = _read_alphas(alphas)
    least = None if alphas is None else alphas.min()
    options = penalty_factor, l1_ratio, tol, solver, max_iter, read_family(family, ties)
    values = _read_design(X)
    with _threads(n_threads, values):
        problem = _open(X, values, y, fit_intercept, sample_weight, offset, least, options)
        path = _trace(problem, alphas, n_alphas, eps)
    warn_unless_converged(path.gaps.max(), tol)
    return path


def lasso_path_gram(
    XtX: TableLike,
    Xty: VectorLike,
    yty: float,
    n: float,
    alphas: VectorLike | None = None,
    *,
    tol: float = 1e-6,
    solver: Method = "auto",
    n_alphas: int = N_ALPHAS,
    eps: float | None = None,
    penalty_factor: PenaltyFactors | None = None,
    l1_ratio: float = 1.0,
    max_iter: int = MAX_ITER,
) -> Path:
    """`lasso_path` from X'X, X'y, y'y and the number of rows, with no intercept.

    For an intercept, centre X and y first; it is then `mean(y) - mean(X) @ coef`. For weights,
    pass X'WX, X'Wy, y'Wy and the sum of the weights.
    """
    gram, alphas = read_gram(XtX, Xty, yty, n), _read_alphas(alphas)
    settings = Settings.read(XtX, len(gram.XtX), penalty_factor, l1_ratio, tol, solver, max_iter)
    with limit_blas(gram.XtX.size):
        path = _trace(Problem.on_gram(gram, settings), alphas, n_alphas, eps)
        check_residual(gram, path.coefs[path.alphas.argmin()])
    warn_unless_converged(path.gaps.max(), tol)
    return path


def sqrt_lasso(
    X: TableLike,
    y: VectorLike,
    alpha: float | None = None,
    *,
    fit_intercept: bool = True,
    tol: float = 1e-6,
    solver: Method = "auto",
    sample_weight: VectorLike | None = None,
    penalty_factor: PenaltyFactors | None = None,
    l1_ratio: float = 1.0,
    max_iter: int = MAX_ITER,
    n_threads: int | None = None,
) -> SqrtSolution:
    """Minimise `|y - intercept - X coef| / sqrt(n) + alpha |coef|_1`.

    The default `alpha` needs no noise level: it is `penalty.quantile(n, p)` times the root mean
    square of the (centred) columns. The other arguments are those of `lasso`.
    """
    alpha = None if alpha is None else _options.number(alpha, "alpha")
    options = penalty_factor, l1_ratio, tol, solver, max_iter, GAUSSIAN
    values = _read_design(X)
    with _threads(n_threads, values):
        problem = _open(
            X, values, y, fit_intercept, sample_weight, None, alpha, options, square_root=True
        )
        solution = problem.solve_sqrt(alpha)
    warn_unless_converged(solution.gap, tol)
    return solution


def _threads(n_threads: int | None, X: Any) -> AbstractContextManager[None]:
    entries = X.size if isinstance(X, np.ndarray) else SPARSE_ENTRY * X.nnz
    if n_threads is None and entries < SHARED_ENTRIES:
        return limit_blas(entries if isinstance(X, np.ndarray) else SHARED_ENTRIES)
    return use_threads(n_threads, entries)


def _read_design(X: TableLike) -> Any:
    return read_sparse(X) if is_sparse(X) else read_complete(X)


def _open(
    X: TableLike,
    values: Any,
    y: VectorLike,
    centre: bool,
    sample_weight: VectorLike | None,
    offset: VectorLike | None,
    least_alpha: float | None,
    options: tuple[Any, ...],
    square_root: bool = False,
) -> Problem:
    n, p = values.shape
    settings, dense = Settings.read(X, p, *options), isinstance(values, np.ndarray)
    response, weights = settings.family.read(y, X, n).values, read_weights(sample_weight, X, n)
    try:
        problem = Problem.on_data(
            values, response, weights, centre, settings, read_offset(offset, X, n)
        )
    except NotFiniteError:
        refuse_nonfinite(X) if dense else refuse_nonfinite_entries(values)
        refuse_nonfinite(response.ravel(), "y")
        raise
    least = least_sizes(
        least_alpha, settings.penalty_factor, 1 if square_root else dnrm2(response.ravel())
    )
    if (least if isinstance(least, float) else least.min()) < SMALLEST:
        suspects = np.flatnonzero((problem.column_norms() < SMALLEST) & (least < SMALLEST))
        if (sizes := _spreads(values, suspects, weights, centre)).any():
            refuse_lost_columns(sizes, least, Table.read(X).schema if dense else Schema(p))
    return problem


def _spreads(X: Any, columns: np.ndarray, weights: Array | None, centre: bool) -> Array:
    """How far these columns move in the rows that count, found without squares. Others get 0."""
    sizes = np.zeros(X.shape[1])
    if len(columns) and is_sparse(X):
        sizes[columns] = stored_spreads(X[:, columns], weights, centre)
    elif len(columns):
        rows = np.arange(len(X)) if weights is None else np.flatnonzero(weights)
        origin = X[rows[0], columns] * centre
        for block in row_blocks(len(rows), len(columns)):
            moves = np.abs(X[np.ix_(rows[block], columns)] - origin).max(axis=0)
            sizes[columns] = np.maximum(sizes[columns], moves)
    return sizes


def _read_alphas(alphas: VectorLike | None) -> Array | None:
    if alphas is None:
        return None
    values = read_vector(alphas, "alphas").copy()
    if len(values) == 0 or first_invalid_size(values) is not None:
        raise ValueError("alphas must hold one or more penalties, finite and not negative.")
    return values


def _trace(problem: Problem, alphas: Array | None, n_alphas: int, eps: float | None) -> Path:
    if alphas is None:
        eps = None if eps is None else _options.number(eps, "eps", 0, 1)
        return problem.path(problem.grid(_options.count(n_alphas, "n_alphas"), eps))
    order = np.argsort(-alphas, kind="stable")
    path = problem.path(alphas[order])
    if (path.alphas == alphas).all():
        return path
    back = np.argsort(order)
    return Path(alphas, path.coefs[back], path.intercepts[back], path.gaps[back], path.converged)
