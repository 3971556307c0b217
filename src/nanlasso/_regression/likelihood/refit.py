"""`debias` on the likelihood: the plain route's refits, of each fold's expansion."""

import numpy as np

from ..._missingness.likelihood import EXTRA_COLUMNS
from ..._solver.problem import Settings, SparsePath
from ..._util.progress import progress_map
from ..._util.types import Array
from ..debias import EVIDENCE
from ..refits import REFITS, Refitter
from ..samples import solutions
from .held_out import HeldOut, pooled, without_extras
from .scoring import Step, step_at

#: A refit lies away from the shrunken solution, so the likelihood is expanded anew this often.
EXPANSIONS = 3


def best_refit(
    folds: list[HeldOut], alphas: Array, plain: int, settings: Settings
) -> tuple[str, int, list[SparsePath]]:
    """The refit that clearly beats the plain fit at `alphas[plain]`, or else that fit.

    Returns its name, the position of its penalty, and each fold's version of it.
    """

    def paths_of(fold: HeldOut) -> dict[str, SparsePath]:
        sample = fold.step(settings).rows(fold.split.train)
        path = sample.problem(settings).sparse_path(alphas)
        refitter = Refitter(sample, path, alphas, settings)
        paths = {"plain": path} | {name: refitter.path(name) for name in REFITS}
        return {name: without_extras(each, fold.alone.shape[1]) for name, each in paths.items()}

    paths = progress_map(paths_of, folds, "debias: refits")
    losses = {name: pooled(folds, [each[name] for each in paths]) for name in paths[0]}
    best, most = ("plain", plain), 0.0
    for name in REFITS:
        at = int(losses[name].sum(axis=0).argmin())
        gains = losses["plain"][:, plain] - losses[name][:, at]
        if gains.sum() > max(most, EVIDENCE * np.hypot.reduce(gains - gains.mean())):
            best, most = (name, at), gains.sum()
    return *best, [solutions(each[best[0]], best[1]) for each in paths]


def refitted(step: Step, name: str, alpha: float, settings: Settings) -> tuple[Array, float]:
    """That refit on all rows, as a point of the expansion, and its duality gap."""
    likelihood, alphas = step.expansion.likelihood, np.array([alpha])
    rows = step.expansion.train
    point = np.zeros(len(step.expansion.coef) + EXTRA_COLUMNS)
    plain = None
    for count in range(EXPANSIONS):
        if count:
            step = step_at(likelihood, point)
        sample = step.rows(rows)
        plain = plain or sample.problem(settings).sparse_path(alphas)
        path = Refitter(sample, plain, alphas, settings).path(name)
        point = np.zeros_like(point)
        point[path.columns] = path.coefs[0]
    return point, float(path.gaps[0])
