"""`Auto`'s search beyond one Gaussian: when it is made, and which models it tries."""

from collections.abc import Callable

import numpy as np

from ..._util.types import Array, Mask
from .._fitted.average import Average
from .._fitted.base import Distribution
from .._laws.base import without_gaps
from .._shape.calibration import calibrated
from .._shape.copula import Copula
from .._shape.levels import Categorical, Levels, affordable, with_levels
from .._shape.transform import Transform, towards_normal
from .._training.sample import Training
from .blend import LEAST_GAIN, Blend, best_share, completed
from .mixtures import MixtureSearch

#: Nothing is tried unless this share of the columns, and two, have a Jarque-Bera (1987) statistic
#: above the next number. That spares all but a few in a thousand Gaussian tables.
SHAPED_SHARE = 0.2
JARQUE_BERA = 14.0
GATE_ROWS, GATE_COLUMNS = 1000, 128

#: Mixtures need this many rows, and two for each column. A row with m missing entries costs each
#: component about p^2 + m^3 / 2, and past the last number they would cost more than all the rest.
FEWEST_ROWS, MOST_COLUMNS, MOST_ROW_WORK = 50, 160, 32_000

#: The normal scores' weight in the transform. The second suits columns that are as skewed as
#: lognormal ones, and is tried where the median skewness passes `SKEWED`.
MILD, STRONG = 0.5, 0.95
SKEWED = 1.2

#: Past this many columns, only skewed ones repay a second Gaussian for the sake of the levels.
MOST_JUDGED = 64

#: Fits a Gaussian to another table.
Learn = Callable[[Array], Distribution]


def reshape(
    training: Training, gaussian: Blend, factors: tuple[Categorical, ...], learn: Learn
) -> Blend:
    """`gaussian`, or an improvement on it."""
    if training.n < FEWEST_ROWS // 2 or training.p < 2 or not training.truth.any():
        return gaussian
    indicators = np.zeros(len(training.moments.mean), bool)
    for factor in factors:
        indicators[factor.span] = True
    indicators = indicators[training.columns]
    skewness, shaped = _departures(training.visible, ~indicators | (np.sum(~indicators) < 2))
    if shaped.sum() < max(2, SHAPED_SHARE * len(shaped)):
        return gaussian
    weights = (MILD, STRONG) if np.median(np.abs(skewness)) > SKEWED else (MILD,)
    factors = affordable(factors, len(training.moments.mean))
    cheap = training.p <= MOST_JUDGED or STRONG in weights
    if factors and cheap and training.rate[indicators].any():
        copula = _copula(training, weights[-1], learn)
        gaussian = _with_judged_levels(training, gaussian, factors, copula, indicators)
    work = training.p**2 + np.mean(np.count_nonzero(training.gaps, axis=1) ** 3.0) / 2
    narrow = training.p <= MOST_COLUMNS and work <= MOST_ROW_WORK
    if narrow and training.n >= max(FEWEST_ROWS, 2 * training.p):
        return MixtureSearch(training, gaussian, indicators).run(weights)
    if STRONG in weights:
        return _with_copula(training, gaussian, _copula(training, STRONG, learn), factors)
    return gaussian


def _departures(Z: np.ndarray, columns: Mask) -> tuple[Array, Mask]:
    """The skewness of some of these columns, and whether each is clearly not normal."""
    tested = np.flatnonzero(columns)
    Z = Z[:: -(-len(Z) // GATE_ROWS), tested[:: -(-len(tested) // GATE_COLUMNS)]]
    count = np.maximum(len(Z) - np.isnan(Z).sum(axis=0), 1)
    centred = without_gaps(Z - without_gaps(Z).sum(axis=0) / count)
    squares = centred * centred
    variance = np.maximum(squares.sum(axis=0) / count, 1e-12)
    skewness = np.einsum("ij,ij->j", squares, centred) / count / variance**1.5
    kurtosis = np.einsum("ij,ij->j", squares, squares) / count / variance**2 - 3
    # No transform changes a column of two values, which alone has this least kurtosis.
    curable = kurtosis + 2 > skewness**2 + 0.01
    return skewness * curable, count * (skewness**2 / 6 + kurtosis**2 / 24) > JARQUE_BERA


def _copula(training: Training, weight: float, learn: Learn) -> Copula:
    """One Gaussian of the visible entries after a transform."""
    mean, scale, visible = training.moments.mean, training.moments.scale, training.in_given_order()
    standard = towards_normal(visible, weight)
    transform = Transform(mean[:, None] + scale[:, None] * standard.values)
    return Copula(transform, learn(standard.latent(visible)))


def _hidden_values(training: Training, model: Distribution) -> Array:
    mean, scale = training.moments.mean, training.moments.scale
    rows, position = np.unique(training.hidden[0], return_inverse=True)
    columns = training.columns[training.hidden[1]]
    filled = completed(model, mean + scale * training.in_given_order()[rows])
    return (filled[position, columns] - mean[columns]) / scale[columns]


def _with_judged_levels(
    training: Training,
    gaussian: Blend,
    factors: tuple[Categorical, ...],
    copula: Copula,
    indicators: Mask,
) -> Blend:
    """Discriminant analysis assumes normal columns, so it is given the transformed ones."""
    moments = training.moments
    X = moments.mean + moments.scale * training.in_given_order()
    model = Levels(gaussian.distribution, calibrated(copula, factors, X), copula)
    hidden = indicators[training.hidden[1]]
    return Blend(model, np.where(hidden, _hidden_values(training, model), gaussian.imputed))


def _with_copula(
    training: Training, gaussian: Blend, copula: Copula, factors: tuple[Categorical, ...]
) -> Blend:
    """For a table too wide for mixtures."""
    second = with_levels(copula, factors)
    step = _hidden_values(training, second) - gaussian.imputed
    share, gain = best_share(gaussian.imputed - training.truth, step)
    if gain < LEAST_GAIN:
        return gaussian
    average = Average(gaussian.distribution, second, share)
    return Blend(average, gaussian.imputed + share * step, f"{share:.0%} copula")
