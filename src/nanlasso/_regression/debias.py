"""Cross-validation among the plain fit and its refits, with or without weights for imputed rows."""

from dataclasses import dataclass, replace

import numpy as np

from .._inputs.splits import Split
from .._solver.problem import Settings, SparsePath
from .._util.progress import progress_map
from .._util.types import Array
from .cv import Folds
from .penalised import Regression, noise_level
from .prepare import Prepared, RegressionData
from .refits import REFITS, Refitter
from .samples import RowSample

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
    def best(cls, paths: list[SparsePath], tests: list[RowSample]) -> "_Choice":
        errors = [
            test.weight * test.errors(path.columns, path.coefs, path.intercepts)
            for path, test in zip(paths, tests, strict=True)
        ]
        return cls(paths, int(np.sum(errors, axis=0).argmin()))

    def losses(self, tests: list[RowSample]) -> Array:
        """Each held-out row's squared residual, times its share of the weight."""
        at = [self.index]
        parts = [
            test.weights[rows] * residuals[:, 0] ** 2
            for path, test in zip(self.paths, tests, strict=True)
            for rows, residuals in test.residuals(path.columns, path.coefs[at], path.intercepts[at])
        ]
        return np.concatenate(parts) / sum(test.weight for test in tests)


def debiased(
    plain: Regression,
    table: RegressionData,
    prepared: Prepared,
    splits: list[Split],
    folds: Folds,
    settings: Settings,
    method: str,
    progress: bool,
) -> Regression:
    """The plain regression, or the variant of it that clearly predicts better.

    `folds` are the `splits` of the prepared sample, in the form that served the plain regression.
    """
    alphas, chosen = _grid(plain, method)
    sample = prepared.sample

    def paths_of(folds: Folds) -> list[SparsePath]:
        return progress_map(
            lambda fold: fold.train(settings).sparse_path(alphas),
            folds.folds,
            "debias: paths",
            progress,
        )

    unweighted = [sample.subset(test) for _, test in splits]
    base = _Choice(paths_of(folds), chosen)
    weighted = _weighted_by_precision(plain, table, prepared, base.losses(unweighted).sum())
    # Rows with less imputation noise tell more about every candidate, so all are scored this way.
    tests = [weighted.subset(test) for _, test in splits]
    if weighted is not sample:
        shares_gram = folds.whole is not sample and len(plain.coef) <= FEW_COLUMNS
        arrange = Folds.of_rows if shares_gram else Folds.apart
        rival = _Choice.best(paths_of(arrange(weighted, splits)), tests)
        if rival.losses(tests).sum() < base.losses(tests).sum():
            base, sample = rival, weighted

    def refits_of(k: int) -> dict[str, SparsePath]:
        refitter = Refitter(sample.subset(splits[k][0]), base.paths[k], alphas, settings)
        return {name: refitter.path(name) for name in REFITS}

    refits = progress_map(refits_of, range(len(splits)), "debias: refits", progress)
    choices = {name: _Choice.best([fold[name] for fold in refits], tests) for name in REFITS}
    name = _clear_winner(choices, base, tests)
    if name == "plain" and sample is prepared.sample:
        return replace(plain, refit=name)

    choice = choices.get(name, base)
    path, at = sample.problem(settings).sparse_path(alphas), choice.index
    if name != "plain":
        path, at = Refitter(sample, path, alphas, settings).path(name, slice(at, at + 1)), 0
    coef = np.zeros(len(plain.coef))
    coef[path.columns] = path.coefs[at]
    intercept, gap = float(path.intercepts[at]), float(path.gaps[at])
    error = float(choice.losses(unweighted).sum())
    return replace(
        plain,
        coef=coef,
        intercept=intercept,
        alpha=plain.alpha if plain.cv is None else float(alphas[choice.index]),
        sigma=noise_level(prepared.sample, coef, intercept),
        gap=gap,
        worst_gap=max(plain.worst_gap, gap),
        cv=plain.cv and replace(plain.cv, error=error),
        refit=name,
        variance_weighted=sample is not prepared.sample,
    )


def _grid(plain: Regression, method: str) -> tuple[Array, int]:
    """LASSO penalties to try, and the position of the plain fit's among them."""
    if plain.cv is None:
        return np.array([plain.alpha * (plain.sigma if method == "sqrt" else 1)]), 0
    chosen = int((plain.cv.alphas == plain.alpha).argmax())
    stop = chosen + 1 + (GRID_STEP if plain.cv.rule == "min" else 0)
    alphas = plain.cv.alphas[chosen % GRID_STEP : stop : GRID_STEP][-GRID_SIZE:]
    return alphas, int((alphas == plain.alpha).argmax())


def _weighted_by_precision(
    plain: Regression, table: RegressionData, prepared: Prepared, error: float
) -> RowSample:
    """The sample with each weight divided by sigma^2 + Var(x'coef | the row's observed entries)."""
    sample, coef = prepared.sample, plain.coef * prepared.units.gain
    variances = prepared.covariates.given(table.usable_rows()).contrast_variances(coef)
    if error == 0 or not variances.any():
        return sample
    noise = max(error - float(np.average(variances, weights=sample.weights)), LEAST_NOISE * error)
    return replace(sample, weights=sample.weights * noise / (noise + variances))


def _clear_winner(choices: dict[str, _Choice], base: _Choice, tests: list[RowSample]) -> str:
    reference, gains = base.losses(tests), {"plain": 0.0}
    for name, choice in choices.items():
        gain = reference - choice.losses(tests)
        if gain.sum() > EVIDENCE * np.hypot.reduce(gain - gain.mean()):
            gains[name] = gain.sum()
    return max(gains, key=gains.__getitem__)
