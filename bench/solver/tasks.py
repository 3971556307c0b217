"""What each solver is asked to do, and the independent check of its answer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from common.cases import Case
from solver.peers import OURS, OURS_SQRT, PEERS, SQRT_PEERS, Solver

import nanlasso
from nanlasso.covariates import Independent

TOL = 1e-6


@dataclass(frozen=True)
class Task:
    name: str
    #: The row of the summary that it counts towards.
    group: str
    ours: Solver
    peers: list[Solver]
    run: Callable[[Solver, float], object]
    #: An answer's worst duality gap and worst suboptimality, relative to the objective at zero.
    judge: Callable[[object], tuple[float, float]]


def lasso_bounds(X, y, alphas, coefs) -> tuple[np.ndarray, np.ndarray]:
    """The primal values, and the dual values at the rescaled residuals, over |y|^2 / 2."""
    residuals = y[:, None] - X @ coefs.T
    limits = len(y) * alphas
    primal = (residuals**2).sum(axis=0) / 2 + limits * np.abs(coefs).sum(axis=1)
    u = residuals / np.maximum(1, np.abs(X.T @ residuals).max(axis=0) / limits)
    return primal / (y @ y / 2), (y @ u - (u**2).sum(axis=0) / 2) / (y @ y / 2)


def sqrt_gap(X, y, alpha, coef) -> float:
    r, root = y - X @ coef, np.sqrt(len(y))
    u = r / max(np.linalg.norm(r), np.abs(X.T @ r).max() / (alpha * root))
    return (np.linalg.norm(r) + root * alpha * np.abs(coef).sum() - y @ u) / np.linalg.norm(y)


def _lasso_judge(X, y, alphas) -> Callable[[np.ndarray], tuple[float, float]]:
    """Any dual value bounds the optimum from below, whichever solver it came from."""
    _, optimum = lasso_bounds(X, y, alphas, OURS.solve(X, y, alphas, 1e-10))

    def judge(coefs: np.ndarray) -> tuple[float, float]:
        if len(coefs) != len(alphas):
            return np.inf, np.inf
        primal, dual = lasso_bounds(X, y, alphas, coefs)
        return (primal - dual).max(), (primal - np.maximum(dual, optimum)).max()

    return judge


def _lasso(case: Case, name: str, group: str, alphas: np.ndarray) -> Task:
    X, y = case.X, case.y
    return Task(
        name,
        group,
        OURS,
        PEERS,
        lambda solver, tol: solver.solve(X, y, alphas, tol),
        _lasso_judge(X, y, alphas),
    )


def _square_root(case: Case) -> Task:
    X, y, alpha = case.X, case.y, nanlasso.penalty.quantile(*case.X.shape)
    return Task(
        "square-root",
        "Square-root LASSO",
        OURS_SQRT,
        SQRT_PEERS,
        lambda solver, tol: solver.solve(X, y, alpha, tol),
        lambda coefs: (sqrt_gap(X, y, alpha, coefs[0]),) * 2,
    )


def _cross_validation(case: Case, group: str) -> Task:
    """We run `fit`. A peer runs its path on each fold of our grid, then one fit on all rows."""
    X, y, labels = case.X, case.y, np.arange(len(case.y)) % 5
    options = {"covariates": Independent(), "standardize": False, "fit_intercept": False}
    alphas = nanlasso.fit(X, y, cv=labels, **options).cv.alphas
    judges = [_lasso_judge(X[labels != k], y[labels != k], alphas) for k in range(5)]
    whole = _lasso_judge(X, y, alphas)

    def run(solver: Solver, tol: float) -> object:
        if solver is OURS:
            return nanlasso.fit(X, y, cv=labels, tol=tol, **options)
        paths, errors = [], 0
        for test in (labels == k for k in range(5)):
            paths.append(solver.solve(np.asfortranarray(X[~test]), y[~test], alphas, tol))
            errors += ((X[test] @ paths[-1].T - y[test, None]) ** 2).sum(axis=0)
        solver.solve(X, y, alphas[[np.argmin(errors)]], tol)
        return paths

    def judge(answer: object) -> tuple[float, float]:
        if isinstance(answer, nanlasso.Fit):
            return whole(answer.path.coefs) if answer.converged else (np.inf, np.inf)
        return tuple(np.max([one(path) for one, path in zip(judges, answer, strict=True)], axis=0))

    return Task("5-fold CV", group, OURS, PEERS, run, judge)


WIDE_PATHS = "Paths and CV with p > n"
OTHER_FITS = "Single fits, and tall or tiny paths"


def tasks(case: Case, with_cv: bool) -> Iterator[Task]:
    n, p = case.X.shape
    for divisor in case.singles:
        yield _lasso(case, f"max / {divisor}", OTHER_FITS, np.array([case.alpha_max / divisor]))
    grid = case.alpha_max * np.geomspace(1, 1 / case.depth, 100)
    yield _lasso(case, f"path to / {case.depth}", WIDE_PATHS if p > n else OTHER_FITS, grid)
    yield _square_root(case)
    if with_cv and p > n:
        yield _cross_validation(case, WIDE_PATHS)
