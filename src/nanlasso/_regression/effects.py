"""Missing entries that themselves predict y, as an unstated income does a default.

Indicators in the main regression would bias its coefficients. So they get a LASSO of their own,
with the main regression as its offset.
"""

from dataclasses import dataclass, replace

import numpy as np

from .._solver.families import GAUSSIAN
from .._solver.problem import Settings
from .._util.moments import reciprocal
from .._util.threads import parallel_map, row_blocks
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
#: With more incomplete columns than this, only those that pass the test are tried, the best first.
MOST_COLUMNS = 200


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
    sample: RowSample,
    eta: Array,
    validation: Validation,
    residuals: Array | None = None,
) -> MissingEffects | None:
    """`values` are the sample's rows with their NaN, and `eta` is the main regression's fit.

    `residuals` replace the scores at eta in the first test, where the link is only approximate.
    """
    scores = sample.family.score(sample.y, eta, sample.weights) if residuals is None else residuals
    columns, counted = _candidates(values, sample, eta, sample.weights * scores)
    if not len(columns):
        return None
    missing = np.isnan(values)[:, columns]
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


def _candidates(
    values: np.ndarray, sample: RowSample, eta: Array, scores: Array
) -> tuple[Indices, bool]:
    """The columns worth trying, by robust score tests, and whether only their count matters."""
    from scipy.special import ndtri

    # What a free intercept and slope on eta would explain is only the penalty's shrinkage.
    own = eta if sample.offset is None else eta - sample.offset
    information = sample.weights * sample.family.curvature(sample.y, eta, sample.weights)
    for term in (np.ones_like(own), own - np.average(own, weights=information)):
        if size := information @ term**2:
            scores -= information * term * (scores @ term / size)
    scores *= reciprocal(np.abs(scores).max(keepdims=True), 0.0)
    terms = np.array([scores, scores**2, sample.weights], np.float32)

    counts = np.empty(len(values))

    def sums(rows: slice) -> np.ndarray:
        missing = np.isnan(values[rows]).astype(np.float32)
        counts[rows] = missing @ np.ones(values.shape[1], np.float32)
        return terms[:, rows] @ missing

    parts = np.array(parallel_map(sums, row_blocks(*values.shape)), np.float64)
    total, squares, weight = parts.sum(axis=0)
    rate = weight / sample.weights.sum()
    incomplete = np.flatnonzero((rate > 0) & (rate < 1 - 1e-6))
    variance = (1 - rate) ** 2 * squares + rate**2 * np.maximum(scores @ scores - squares, 0)
    z = (np.abs(total) * reciprocal(np.sqrt(variance), 0.0))[incomplete]
    critical = -ndtri(LEVEL / 2 / (len(z) + 1))
    # Spread evenly over k columns, an effect shows about sqrt(k) times as clearly in their count.
    parts = scores * (counts - np.average(counts, weights=sample.weights))
    if abs(parts.sum()) > max(critical, DIFFUSE * z.max(initial=0)) * np.linalg.norm(parts):
        return incomplete, True
    passed = np.count_nonzero(z > critical)
    if passed and len(z) <= MOST_COLUMNS:
        return incomplete, False
    return np.sort(incomplete[np.argsort(-z)[: min(passed, MOST_COLUMNS)]]), False
