"""Refits of a LASSO solution with less shrinkage.

Each is a LASSO again, with penalty factors taken from the plain coefficients, and so runs through
the one solver. It uses the columns that the plain path uses.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ._inputs import Array
from ._problem import Gram, Problem, Settings, SparsePath
from ._results import Solution
from ._samples import Rows
from ._threads import checkpoint

#: A ridge of this size, per unit of a column's variance, pulls a refit towards the plain fit.
#: Between near-duplicate columns the data cannot say better, and a free refit would guess.
ANCHOR = 0.03
#: The minimax concave penalty lets go of a coefficient at this many times the threshold.
CONCAVITY = 3.0
REWEIGHTINGS = 2
#: Refits use at most this many columns: those with the largest plain coefficients.
MAX_COLUMNS = 1000
EXCLUDED = 1e30

Solve = Callable[[Array], Solution]


def _relaxed(solve: Solve, coef: Array, full_size: Array) -> Solution:
    """No penalty on the selected columns, and no others."""
    return solve(np.where(coef != 0, 0.0, EXCLUDED))


def _reweighted(solve: Solve, coef: Array, full_size: Array) -> Solution:
    """Local linear steps on the minimax concave penalty, whose slope is 0 from `full_size` on."""
    for _ in range(REWEIGHTINGS):
        size = np.abs(coef)
        found = solve(1 - np.divide(size, full_size, out=np.sign(size), where=size < full_size))
        coef = found.coef
    return found


REFITS = {"relaxed": _relaxed, "reweighted": _reweighted}


def refit_path(
    sample: Rows, plain: SparsePath, alphas: Array, settings: Settings
) -> dict[str, SparsePath]:
    """Each refit of each solution on the `plain` path."""
    if len(plain.columns) == 0:
        return dict.fromkeys(REFITS, plain)
    largest = np.argsort(-np.abs(plain.coefs).max(axis=0))[:MAX_COLUMNS]
    columns = plain.columns[largest]
    gram = sample.products(columns).gram()
    variances = gram.XtX.diagonal() / gram.weight
    factor = 1.0 if settings.penalty_factor is None else settings.penalty_factor[columns]
    reach = np.divide(factor, variances, out=np.zeros(len(columns)), where=variances > 0)
    ridge = ANCHOR * gram.XtX.diagonal()
    damped = gram.XtX + np.diag(ridge)

    solutions: dict[str, list[Solution]] = {name: [] for name in REFITS}
    for alpha, coef in zip(alphas, plain.coefs[:, largest], strict=True):
        checkpoint()
        # |y - X b|^2 + sum(ridge (b - coef)^2), as a Gram matrix
        Xty, yty = gram.Xty + ridge * coef, gram.yty + ridge @ coef**2
        solve = _solver(replace(gram, XtX=damped, Xty=Xty, yty=yty), alpha, factor, settings)
        for name, refit in REFITS.items():
            solutions[name].append(
                refit(solve, coef, CONCAVITY * alpha * settings.l1_ratio * reach)
            )
    return {
        name: SparsePath(
            columns,
            np.array([solution.coef for solution in found]),
            np.array([solution.intercept for solution in found]),
            np.array([solution.gap for solution in found]),
        )
        for name, found in solutions.items()
    }


def _solver(gram: Gram, alpha: float, factor: Array | float, settings: Settings) -> Solve:
    """Solves with each column's penalty multiplied by its share."""
    return lambda shares: Problem.on_gram(
        gram, replace(settings, penalty_factor=factor * shares)
    ).solve(alpha)
