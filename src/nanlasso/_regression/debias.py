"""Cross-validation among the plain fit and its refits, with or without weights for imputed rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .._solver.families import GAUSSIAN
from .._solver.problem import SparsePath
from .._util.progress import progress_map
from .._util.types import Array
from .folds import Folds, Validation
from .penalised import Plan, Regression, noise_level
from .refits import REFITS, Refitter
from .samples import RowSample, solutions
from .scores import gain_and_se

#: Refits are tried at every third penalty of the grid, this many in all.
GRID_STEP, GRID_SIZE = 3, 22
#: A refit must beat the plain fit by this many standard errors of their paired difference.
EVIDENCE = 1.25
#: The noise in y is taken to be at least this share of the held-out error.
LEAST_NOISE = 0.1
#: These paths are short, so a new Gram matrix for the folds to share pays only up to this width.
FEW_COLUMNS = 600


@dataclass(frozen=True)
class _Choice:
    """One penalty on the paths of all folds."""

    paths: list[SparsePath]
    index: int

    @classmethod
    def best(cls, paths: list[SparsePath], judges: Folds) -> "_Choice":
        return cls(paths, int(judges.errors(paths).argmin()))

    @property
    def fits(self) -> list[SparsePath]:
        return [solutions(path, self.index) for path in self.paths]

    def error(self, judges: Folds) -> float:
        return float(judges.errors(self.fits)[0])


def debiased(
    plain: Regression,
    given: RowSample,
    variances: Callable[[Array], Array],
    validation: Validation,
    folds: Folds,
    plan: Plan,
) -> Regression:
    """The plain regression, or the variant of it that clearly predicts better.

    `variances` gives each row's Var(x'coef). `folds` are in the form that served `plain`.
    """
    alphas, chosen = refit_grid(plain, plan)
    sample, settings = given, plan.settings

    def paths_of(folds: Folds) -> list[SparsePath]:
        return progress_map(
            lambda fold: fold.train(settings).sparse_path(alphas), folds.folds, "debias: paths"
        )

    unweighted = validation.apart(given)
    base, weighted = _Choice(paths_of(folds), chosen), given
    if given.family is GAUSSIAN:
        weighted = _weighted_by_precision(given, variances(plain.coef), base.error(unweighted))
    # Rows with less imputation noise tell more about every candidate, so all are scored this way.
    judges = validation.apart(weighted)
    if weighted is not given:
        shares_gram = folds.whole is not given and len(plain.coef) <= FEW_COLUMNS
        rival = _Choice.best(
            paths_of(validation.folds(weighted) if shares_gram else judges), judges
        )
        if rival.error(judges) < base.error(judges):
            base, sample = rival, weighted

    def refits_of(k: int) -> dict[str, SparsePath]:
        train = sample.subset(validation.splits[k].train)
        refitter = Refitter(train, base.paths[k], alphas, settings)
        return {name: refitter.path(name) for name in REFITS}

    refits = progress_map(refits_of, range(len(validation.splits)), "debias: refits")
    choices = {name: _Choice.best([fold[name] for fold in refits], judges) for name in REFITS}
    gains, tests = {"plain": 0.0}, validation.tests(weighted)
    for name, choice in choices.items():
        gain = base.error(judges) - choice.error(judges)
        if gain > EVIDENCE * gain_and_se(tests, base.fits, choice.fits)[1]:
            gains[name] = gain
    name = max(gains, key=gains.__getitem__)
    if name == "plain" and sample is given:
        return replace(plain, refit=name)

    choice = choices.get(name, base)
    path, at = sample.problem(settings).sparse_path(alphas), choice.index
    if name != "plain":
        path, at = Refitter(sample, path, alphas, settings).path(name, slice(at, at + 1)), 0
    coef = np.zeros(len(plain.coef))
    coef[path.columns] = path.coefs[at]
    intercept, gap = float(path.intercepts[at]), float(path.gaps[at])
    return replace(
        plain,
        coef=coef,
        intercept=intercept,
        alpha=plain.alpha if plain.cv is None else float(alphas[choice.index]),
        sigma=noise_level(given, coef, intercept),
        gap=gap,
        worst_gap=max(plain.worst_gap, gap),
        cv=plain.cv and replace(plain.cv, error=choice.error(unweighted)),
        fold_fits=choice.fits,
        refit=name,
        variance_weighted=sample is not given,
    )


def refit_grid(plain: Regression, plan: Plan) -> tuple[Array, int]:
    """LASSO penalties to try, and the position of the plain fit's among them."""
    if plain.cv is None:
        return np.array([plain.alpha * (plain.sigma if plan.method == "sqrt" else 1)]), 0
    chosen = int((plain.cv.alphas == plain.alpha).argmax())
    stop = chosen + 1 + (GRID_STEP if plain.cv.rule == "min" else 0)
    alphas = plain.cv.alphas[chosen % GRID_STEP : stop : GRID_STEP][-GRID_SIZE:]
    return alphas, int((alphas == plain.alpha).argmax())


def _weighted_by_precision(sample: RowSample, variances: Array, error: float) -> RowSample:
    """The sample with each weight divided by sigma^2 + Var(x'coef | the row's observed entries)."""
    if error == 0 or not variances.any():
        return sample
    noise = max(error - float(np.average(variances, weights=sample.weights)), LEAST_NOISE * error)
    return replace(sample, weights=sample.weights * noise / (noise + variances))
