"""The cases of the coverage table: a design, an outcome, and a cause of the gaps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from common.cases import DATA, draw_design
from scipy.special import expit

Array = np.ndarray
MISSING = 0.3
N_EFFECTS = 5
#: Each effect is this, or minus this, for one standard deviation of its column.
EFFECT = {"gaussian": 0.5, "binomial": 0.7, "poisson": 0.3, "cox": 0.45}
#: Rows, columns, and how the columns are correlated.
SIMULATED = {
    "narrow": (600, 12, "AR(1)", 0.6),
    "tall": (400, 50, "AR(1)", 0.6),
    "factors": (400, 50, "factors", 4),
    "wide": (200, 300, "AR(1)", 0.6),
}
#: Each draw takes this many of a real matrix's rows, and a run of this many of its columns.
REAL = {"mice_protein": (300, 40), "tcga_brca": (300, 40), "wheat": (300, 40)}


@dataclass(frozen=True)
class Case:
    design: str
    gaps: str = "random"
    family: str = "gaussian"
    #: Multiplies every effect.
    effect: float = 1.0

    @property
    def name(self) -> str:
        return f"{self.design}/{self.gaps}/{self.family}"

    @property
    def shape(self) -> tuple[int, int]:
        return (SIMULATED | REAL)[self.design][:2]

    @property
    def available(self) -> bool:
        return self.design in SIMULATED or (DATA / f"{self.design}.npz").exists()

    def draw(self, rng: np.random.Generator) -> tuple[Array, Array, Array, Array]:
        """The complete table, the table with gaps, y and the true coefficients."""
        X = _table(self.design, rng)
        truth = np.zeros(X.shape[1])
        effects = rng.choice(len(truth), N_EFFECTS, replace=False)
        truth[effects] = self.effect * EFFECT[self.family] * rng.choice([-1, 1], N_EFFECTS)
        y = _outcome(self.family, X @ truth, rng)
        severity = -np.log(y[:, 0]) + y[:, 1] if self.family == "cox" else y
        return X, np.where(GAPS[self.gaps](X, _standard(severity), rng), np.nan, X), y, truth


def _standard(values: Array) -> Array:
    return (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-12)


@cache
def _real(name: str) -> Array:
    X = np.load(DATA / f"{name}.npz")["X"].astype(float)
    X = X[:, np.isnan(X).mean(axis=0) < 0.05]
    X = X[~np.isnan(X).any(axis=1)]
    # A repeated column has no effect of its own to cover.
    return X[:, np.sort(np.unique(X, axis=1, return_index=True)[1])]


def _table(design: str, rng: np.random.Generator) -> Array:
    if design in SIMULATED:
        return _standard(draw_design(rng, *SIMULATED[design]))
    X, (n, p) = _real(design), REAL[design]
    start = rng.integers(X.shape[1] - p + 1)
    return _standard(X[rng.choice(len(X), n, replace=False), start : start + p])


def _outcome(family: str, eta: Array, rng: np.random.Generator) -> Array:
    if family == "gaussian":
        return eta + rng.standard_normal(len(eta))
    if family == "binomial":
        return (rng.random(len(eta)) < expit(eta)).astype(float)
    if family == "poisson":
        return rng.poisson(np.exp(eta)).astype(float)
    death, end = rng.exponential(np.exp(-eta)) ** 0.7, rng.exponential(3, len(eta))
    return np.column_stack([np.minimum(death, end), death <= end])


def _random(X: Array, y: Array, rng: np.random.Generator) -> Array:
    return rng.random(X.shape) < MISSING


def _by_columns(X: Array, y: Array, rng: np.random.Generator) -> Array:
    """Every third column is complete, and the next two are lost mostly where it is low."""
    position = np.arange(X.shape[1])
    chance = expit(-0.3 - 1.5 * X[:, position - position % 3])
    return (rng.random(X.shape) < chance) & (position % 3 > 0)


def _by_y(X: Array, y: Array, rng: np.random.Generator) -> Array:
    """The lower y is, the more entries are lost."""
    return rng.random(X.shape) < expit(-1.0 - y)[:, None]


def _extremes(X: Array, y: Array, rng: np.random.Generator) -> Array:
    """Three fifths of the columns are measured only where y is in an outer quartile."""
    low, high = np.quantile(y, [0.25, 0.75])
    return np.outer((low < y) & (y < high), np.arange(X.shape[1]) % 5 < 3)


GAPS: dict[str, Callable[[Array, Array, np.random.Generator], Array]] = {
    "random": _random,
    "columns": _by_columns,
    "y": _by_y,
    "extremes": _extremes,
}

CASES = [
    *(Case(design) for design in (*SIMULATED, *REAL)),
    *(Case(design, gaps) for gaps in ("columns", "y") for design in ("tall", "mice_protein")),
    Case("narrow", "extremes"),
    *(Case("tall", gaps, family) for family in ("binomial", "cox") for gaps in list(GAPS)[:3]),
    Case("tall", "random", "poisson"),
    *(Case("wide", "random", family) for family in ("binomial", "cox")),
    *(Case("wide", gaps) for gaps in ("columns", "y")),
    Case("mice_protein", "extremes"),
]

IMPUTATION_CASES = [
    *(Case("narrow", gaps) for gaps in GAPS),
    Case("narrow", "random", "binomial"),
    Case("narrow", "random", "cox"),
    Case("tall"),
    Case("wide"),
]
