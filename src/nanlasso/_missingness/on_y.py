"""Whether missing entries depend on y, given the observed columns.

Dependence on y must show three times: by itself, given the columns that predict the missing
entries, and given also what the completed row says of y. So a model of the missing entries, or one
of y, is enough to explain it away, as in double selection (Belloni, Chernozhukov and Hansen, 2014).
"""

from typing import NamedTuple

import numpy as np

from .._solver.problem import Problem, Settings
from .._util.types import Array, Indices, Mask
from ..penalty import quantile
from .evidence import LEVEL, correlations, critical_value, residuals, steps, z_scores
from .sample import CLIP, Sample

#: Beyond the columns, y must explain this share of the variance of being missing. Less biases
#: little, and is what the models' own faults leave where a column decides the matter.
LEAST_SHARE = 0.0025
#: With fewer rows than this, and no driver in sight, a model of y would only use up the evidence.
FEW_ROWS = 500
#: This many of the likeliest dependences on y get the full test.
CANDIDATES = 4
#: Columns are named if one has this share of the z-score of the count of missing entries.
SINGLED_OUT = 0.8
#: Controls come from a square-root LASSO at this share of the usual penalty, since a spare control
#: costs little and one left out misleads. There is at most one for this many rows.
LENIENCY, ROWS_PER_CONTROL = 0.6, 8
#: The chance of a missing entry may bend at these quantiles of its linear predictor.
KNOTS = (0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9)
#: It may also jump, as where only adults are asked: at this many values of its main predictors.
JUMPS, MAIN_PREDICTORS = 4, 3
#: A predictor's own missing entries lie at its mean, where bends and jumps could pick them out.
#: So their correlation with those to be predicted must be below these, for a jump and for any use.
UNRELATED, SAME_PANEL = 0.2, 0.95
#: Being missing is taken to shift y if the squared z-score against the reverse is larger by this.
SHIFT_EVIDENCE = 9.0
#: That test leaves out the drivers, found at this multiple of the usual penalty so as to be sure.
STRICTNESS = 1.5


class Dependence(NamedTuple):
    """Of the `indicators` on a `term` in y. With `shift`, it is y that depends on them."""

    term: int
    positive: bool
    indicators: Indices
    shift: bool


def dependence_on_y(
    sample: Sample, indicators: np.ndarray, terms: Array, has_drivers: bool
) -> Dependence | None:
    """The last of `indicators` is the count of missing entries. The first of `terms` is linear."""
    z = z_scores(indicators, terms.astype(np.float32))
    # The count of missing entries has half of the level to itself.
    critical = np.full((len(z), 1), critical_value(LEVEL / 2, z[:-1].size))
    critical[-1] = critical_value(LEVEL / 2, z.shape[1])
    excess = np.abs(z) / critical
    if excess.max() <= 1:
        return None
    expected = terms[:, :0]
    if has_drivers or len(terms) >= FEW_ROWS:
        expected = _expected(sample, terms[:, 0], squared=bool((excess[:, 1:] > 1).any()))
    unexplained = residuals(terms, expected).astype(np.float32)
    excess = np.minimum(excess, np.abs(z_scores(indicators, unexplained)) / critical)
    likeliest = np.argsort(-excess, axis=None, kind="stable")[:CANDIDATES]
    found = None
    for k, term in zip(*np.unravel_index(likeliest, z.shape), strict=True):
        if excess[k, term] > 1:
            pair = np.column_stack([indicators[:, k], terms[:, term]])
            adjusted = _adjusted_z(sample, pair, terms[:, :term], expected)
            if abs(adjusted) > critical[k, 0]:
                shift = _shifts_y(sample, pair[:, 0], terms[:, 0])
                singles = _singled_out(z[:, term], excess[:, term] > 1)
                dependence = Dependence(int(term), bool(adjusted > 0), singles, shift)
                if not shift:
                    return dependence
                found = found or dependence
    return found


def _shifts_y(sample: Sample, indicator: Array, y: Array) -> bool:
    """Whether being missing moves y, and not the reverse. The predictors of y tell the two apart.

    If y makes entries go missing, its predictors go with them, but not given y. If a missing entry
    moves y, they go with it only given y, which is then a collider (Pearl, 1988).
    """
    Z = sample.observed
    drivers, columns = _predictors(Z, indicator, STRICTNESS), _predictors(Z, y)
    apart = np.abs(correlations(sample.missing[:, columns], indicator)) < SAME_PANEL
    if not len(columns := columns[apart & ~np.isin(columns, drivers)]):
        return False
    # Each column is regressed on y where it is observed, as it is 0 elsewhere.
    seen, X = ~sample.missing[:, columns], Z[:, columns]
    centred = seen * (y[:, None] - y @ seen / np.maximum(seen.sum(axis=0), 1))
    given_y = X - centred * (y @ X / np.maximum(np.sum(centred**2, axis=0), 1e-9))
    coef = np.linalg.lstsq(residuals(X, Z[:, drivers]), y, rcond=1e-6)[0]

    def z_score(predictor: Array, controls: Array) -> float:
        return sample.clusters.z_score(
            *residuals(np.column_stack([indicator, predictor]), controls).T
        )

    alone = z_score(X @ coef, Z[:, drivers])
    conditional = z_score(given_y @ coef, np.column_stack([Z[:, drivers], y, y**2, y**3]))
    return conditional**2 - alone**2 > SHIFT_EVIDENCE


def _singled_out(z: Array, clear: Mask) -> Indices:
    """The `clear` indicators, strongest first, or none if their count shows it far better."""
    sizes = np.abs(z[:-1]) * clear[:-1]
    if sizes.max() < SINGLED_OUT * abs(z[-1]):
        return np.empty(0, np.intp)
    return np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]


def _expected(sample: Sample, y: Array, squared: bool) -> Array:
    """What each row's observed entries say of y, and perhaps its square, under a linear model."""
    Z, gain = sample.completed
    chosen = _predictors(Z, y)
    coef = np.zeros(Z.shape[1])
    coef[chosen] = np.linalg.lstsq(Z[:, chosen], y, rcond=1e-6)[0]
    mean = np.clip(Z[:, chosen] @ coef[chosen], -CLIP, CLIP)
    rows = sample.model.given(sample.table)
    variance = rows.contrast_variances(coef[: len(gain)] * gain) if squared else 0
    return np.column_stack([mean, mean**2 + variance])


def _adjusted_z(sample: Sample, pair: Array, lower: Array, expected: Array) -> float:
    """The weaker of the z-scores of an indicator with a term in y, under the sets of controls."""
    chosen = _predictors(sample.observed, pair[:, 0])
    likeness = np.abs(correlations(sample.missing[:, chosen], pair[:, 0]))
    jumpy, chosen = chosen[likeness < UNRELATED], chosen[likeness < SAME_PANEL]
    drivers = sample.observed[:, chosen]
    index = pair[:, :1] - residuals(pair[:, :1], drivers)
    bends = np.maximum(index - np.quantile(index, KNOTS), 0)
    jumps = steps(pair[:, 0], sample.observed[:, jumpy[:MAIN_PREDICTORS]], JUMPS)
    propensity = np.column_stack([drivers, bends, jumps, lower])
    sets, scores = [propensity], []
    if expected.size:
        sets.append(np.column_stack([propensity, sample.completed[0][:, chosen], expected]))
    for controls in sets:
        freedom = max(1 - (controls.shape[1] + 1) / len(pair), 0)
        indicator, term = residuals(pair, controls).T
        if (indicator @ term) ** 2 <= LEAST_SHARE * (pair[:, 0] @ pair[:, 0]) * (term @ term):
            return 0.0
        scores.append(sample.clusters.z_score(indicator, term) * freedom**0.5)
    return min(scores, key=abs) if scores[0] * scores[-1] > 0 else 0.0


def _predictors(Z: Array, target: Array, share: float = LENIENCY) -> Indices:
    problem = Problem.on_data(Z, np.ascontiguousarray(target), None, True, Settings(tol=1e-3))
    sizes = np.abs(problem.solve_sqrt(share * quantile(*Z.shape)).coef)
    return np.argsort(-sizes)[: min(np.count_nonzero(sizes), len(Z) // ROWS_PER_CONTROL)]
