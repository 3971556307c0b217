"""Missing entries that themselves predict y, as an unstated income does a default.

Indicators in the main regression would bias its coefficients. So they get a LASSO of their own,
with the main regression as its offset.
"""

from dataclasses import dataclass, replace

import numpy as np

from .._solver.families import GAUSSIAN
from .._solver.problem import Settings, SparsePath
from .._util.moments import reciprocal
from .._util.rows import random_indices
from .._util.threads import BLOCK_ENTRIES, parallel_map, row_blocks
from .._util.types import Array, Indices
from .cv import cross_validate
from .folds import Validation
from .refits import EXCLUDED
from .samples import RowSample, as_path
from .scores import gain_and_se, held_out_predictors, null_error

#: Nothing is tried unless a score test finds some column's indicator at this level, over them all.
LEVEL = 0.01
#: The indicators are kept if they lower the held-out deviance by this many standard errors.
EVIDENCE = 2.0
#: The gain must also pass this share of the null error, below which the solver resolves nothing.
LEAST_GAIN = 1e-6
#: Of the indicators, only the first on the path are kept: those that bring this share of the gain.
NEEDED = 0.9
#: All columns share one effect if their count scores this many times as high as any one of them.
DIFFUSE = 1.25
#: With more incomplete columns than this, or more entries in them, only those that pass the test
#: are tried, the best first.
MOST_COLUMNS, MOST_ENTRIES = 200, 1 << 24
#: The test reads this many rows, and more to see this many of each column's missing entries.
TESTED_ROWS, FEW_MISSING = 40_000, 200
#: A covariate model's means are taken to be no better than those of this many rows.
MODEL_ROWS = 10_000


@dataclass(frozen=True)
class MissingEffects:
    """What to add to the linear predictor: `intercept`, and a shift for each missing entry."""

    shifts: Array
    intercept: float
    #: The fall in the held-out mean deviance.
    gain: float
    #: What they add for each row of the sample.
    fitted: Array
    #: The same for each fold's held-out rows, from its own fit and up to a constant.
    held_out: list[Array]


def missing_effects(
    values: np.ndarray,
    n_missing: Array,
    sample: RowSample,
    solution: SparsePath,
    validation: Validation,
    residuals: Array | None = None,
) -> MissingEffects | None:
    """`values` are the sample's rows with their NaN, and `solution` is the main regression's.

    `residuals` replace its scores in the first test, where the link is only approximate.
    """
    rows = _tested_rows(values, n_missing)
    eta = sample.subset(rows).predictors(solution)[:, 0]
    y, weights = sample.y[rows], sample.weights[rows]
    scores = sample.family.score(y, eta, weights) if residuals is None else residuals[rows]
    information = weights * sample.family.curvature(y, eta, weights)
    own = eta if sample.offset is None else eta - sample.offset[rows]
    scores = _unexplained(weights * scores, information, own)
    columns, counted = _candidates(values, rows, weights, scores)
    if not len(columns):
        return None
    if len(rows) < len(values):
        eta = sample.predictors(solution)[:, 0]
    missing = np.isnan(values).take(columns, axis=1)
    if counted:
        indicators, pattern = missing.mean(axis=1, keepdims=True), np.zeros(len(columns), np.intp)
    else:  # columns that are always missing together get one indicator, and share its effect
        packed = np.ascontiguousarray(np.packbits(missing, axis=0).T)
        _, first, pattern = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], True, True)
        indicators = np.ascontiguousarray(missing[:, first], dtype=np.float64)
    if sample.family is GAUSSIAN:
        rest = replace(sample, X=indicators, y=sample.y - eta)
    else:
        rest = replace(sample, X=indicators, offset=eta)
    folds = Validation(validation.splits)
    arranged = folds.folds(rest)
    search = cross_validate(arranged, Settings(), "min")
    gains = search.cv.mean[0] - search.cv.mean
    needed = search.path.coefs[np.argmax(gains >= NEEDED * gains.max())] != 0
    settings = Settings(penalty_factor=np.where(needed, 1, EXCLUDED))

    alphas = np.array([search.cv.alpha_min])
    found = arranged.whole.problem(settings).solve(alphas[0])
    coef, intercept = found.coef, found.intercept
    fits = parallel_map(lambda fold: fold.train(settings).sparse_path(alphas), arranged.folds)
    gain, se = gain_and_se(folds.tests(rest), [as_path(0 * coef, 0)] * len(fits), fits)
    if not (gain > max(EVIDENCE * se, LEAST_GAIN * null_error(sample, None)) and coef.any()):
        return None
    shifts = np.zeros(values.shape[1])
    shifts[columns] = (coef / np.bincount(pattern))[pattern]
    alone = folds.tests(replace(rest, offset=None))
    fitted = indicators @ coef + intercept
    return MissingEffects(shifts, float(intercept), gain, fitted, held_out_predictors(alone, fits))


def _tested_rows(values: np.ndarray, n_missing: Array) -> Indices:
    """A sample of the rows, and all that miss a column which the sample would show too little."""
    rows = random_indices(len(values), TESTED_ROWS)
    rare = np.flatnonzero((n_missing > 0) & (n_missing * len(rows) < FEW_MISSING * len(values)))
    if len(rows) == len(values) or not len(rare):
        return rows
    blocks = row_blocks(*values.shape)
    marks = parallel_map(lambda part: np.isnan(values[part, rare]).any(axis=1), blocks)
    return np.union1d(rows, np.flatnonzero(np.concatenate(marks)))


def _unexplained(scores: Array, information: Array, eta: Array) -> Array:
    """Without what a free intercept and slope on eta would explain, which is only shrinkage."""
    for term in (np.ones_like(eta), eta - np.average(eta, weights=information)):
        if size := information @ term**2:
            scores -= information * term * (scores @ term / size)
    return scores * reciprocal(np.abs(scores).max(keepdims=True), 0.0)


def _candidates(
    values: np.ndarray, rows: Indices, weights: Array, scores: Array
) -> tuple[Indices, bool]:
    """The columns worth trying, by robust score tests, and whether only their count matters."""
    from scipy.special import ndtri

    terms = np.array([scores, scores**2, weights], np.float32)
    counts = np.empty(len(rows))

    def sums(part: slice) -> np.ndarray:
        missing = np.isnan(values[part if len(rows) == len(values) else rows[part]])
        missing = missing.astype(np.float32)
        counts[part] = missing @ np.ones(values.shape[1], np.float32)
        return terms[:, part] @ missing

    blocks = row_blocks(len(rows), values.shape[1], max(BLOCK_ENTRIES, 16 * values.shape[1]))
    total, squares, weight = np.array(parallel_map(sums, blocks), np.float64).sum(axis=0)
    rate = weight / weights.sum()
    incomplete = np.flatnonzero((rate > 0) & (rate < 1 - 1e-6))
    variance = (1 - rate) ** 2 * squares + rate**2 * np.maximum(scores @ scores - squares, 0)
    # A long table's covariate model comes from a sample, and the other rows show its errors.
    doubt = len(rows) / MODEL_ROWS * (len(values) > MODEL_ROWS)
    variance *= 1 + doubt * rate
    z = (np.abs(total) * reciprocal(np.sqrt(variance), 0.0))[incomplete]
    critical = -ndtri(LEVEL / 2 / (len(z) + 1))
    # Spread evenly over k columns, an effect shows about sqrt(k) times as clearly in their count.
    parts = scores * (counts - np.average(counts, weights=weights))
    error = np.linalg.norm(parts) * np.sqrt(1 + doubt * rate.mean())
    if abs(parts.sum()) > max(critical, DIFFUSE * z.max(initial=0)) * error:
        return incomplete, True
    passed = np.count_nonzero(z > critical)
    if passed and len(z) <= min(MOST_COLUMNS, MOST_ENTRIES // len(values)):
        return incomplete, False
    return np.sort(incomplete[np.argsort(-z)[: min(passed, MOST_COLUMNS)]]), False
