"""A quick test of what the missing entries depend on: nothing, other columns, or y.

Dependence on y must show three times: by itself, given the columns that predict the missing
entries, and given also what the completed row says of y. So a model of the missing entries, or one
of y, is enough to explain it away, as in double selection (Belloni, Chernozhukov and Hansen, 2014).
"""

from dataclasses import replace

import numpy as np

from .._inputs.parsed import Table
from .._inputs.schema import Level, label
from .._solver.families import GAUSSIAN, Family
from .._solver.problem import Problem, Settings
from .._util.rows import random_indices
from .._util.types import Array, Indices, Mask
from ..covariates._base import CovariateModel
from ..penalty import quantile
from .evidence import Clusters, correlations, critical_value, residuals, steps, z_scores
from .outcome import outcome_columns
from .report import MOST_NAMES, Missingness, Pattern
from .sample import CLIP, Sample, clipped_scores

#: The chance that random missing entries are put down to y, and that they are to other columns.
LEVEL = 0.01
#: Beyond the columns, y must explain this share of the variance of being missing. Less biases
#: little, and is what the models' own faults leave where a column decides the matter.
LEAST_SHARE = 0.0025
#: The rows that are looked at, which are enough to show that share.
MOST_ROWS = 6000
#: Of a wide table, fewer rows are taken to keep within this many entries, but at least this many.
MOST_ENTRIES, LEAST_ROWS = 1 << 21, 1000
#: At most this many columns' missing entries are tested singly. All count towards a row's number.
MOST_SINGLES = 2048
#: The search for drivers pairs this many columns that have missing entries with this many others.
MOST_AFFECTED, MOST_DRIVERS = 32, 512
#: It only names them, so it takes at most every fourth row, as long as that leaves `LEAST_ROWS`.
DRIVER_STRIDE = 4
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

#: For each term in y, where more is missing if its association is negative, and if positive.
_PATTERNS: tuple[tuple[Pattern, Pattern], ...] = (("low", "high"), ("middling", "extreme"))
_SURVIVAL_PATTERNS: tuple[tuple[Pattern, Pattern], ...] = (("late", "early"),)


def diagnose(
    table: Table,
    y: Array,
    model: CovariateModel,
    family: Family = GAUSSIAN,
    groups: Indices | None = None,
    classes: tuple[Level, ...] = (),
    imputed: tuple[Array, Array] | None = None,
) -> Missingness:
    """The finding for rows that all have a y. `model` is fitted to X alone.

    `groups` are integer codes. Missing entries that the model puts beyond a detection limit need
    no other cause. `imputed` spares imputing again: it is the completed
    table, shifted and multiplied by a gain for each column, and that gain.
    """
    n, p = table.values.shape
    size = min(MOST_ROWS, max(LEAST_ROWS, MOST_ENTRIES // p))
    whole = table
    if n > size:
        rows = random_indices(n, size)
        table, y, groups = table.rows(rows), y[rows], None if groups is None else groups[rows]
        imputed = imputed and (imputed[0][rows], imputed[1])
    sample = Sample(table, model, Clusters(groups), np.isnan(table.values), imputed)
    censored = model.censored_columns if model.limits else np.zeros(p, dtype=bool)
    found = Missingness(
        censored=sample.names(np.flatnonzero(censored)), limits=model.describe_limits()
    )
    counts = sample.missing.view(np.uint8).sum(axis=0, dtype=np.uint16).astype(np.intp)
    if not counts[~censored].any():
        if found.censored:
            return replace(found, cause="limits")
        return replace(found, cause="random" if np.isnan(whole.values.min()) else "none")
    # The indicators of a category go missing together, so the first stands for all.
    varies = (counts > 0) & (counts < len(table)) & ~censored
    gappy = np.flatnonzero(varies & (np.diff(sample.column_of, prepend=-1) > 0))
    if len(gappy) == 0:
        return replace(found, cause="random")
    gappy, indicators = _indicators(sample.missing, counts, gappy)
    drivers, affected = _drivers(sample, indicators, gappy, counts)
    found = replace(found, cause="columns" if drivers else "random", drivers=drivers)
    if dependence := _dependence_on_y(sample, indicators, _terms(y, family), bool(drivers)):
        term, positive, on_y = dependence
        pattern = (_SURVIVAL_PATTERNS if family.name == "cox" else _PATTERNS)[term][positive]
        affected = sample.names(gappy[on_y])
        level = label(classes[positive]) if classes else ""
        found = replace(found, cause="y", pattern=pattern, level=level)
    return replace(found, affected=affected)


def _indicators(missing: Mask, counts: Indices, gappy: Indices) -> tuple[Indices, np.ndarray]:
    """Those of `gappy` that are tested singly, the most informative first, and centred columns.

    The columns mark where each of those is missing, and last, count how many of `gappy` are.
    """
    n, ones = len(missing), missing.view(np.uint8)
    singles = gappy[np.argsort(counts[gappy] * (counts[gappy] - n), kind="stable")[:MOST_SINGLES]]
    ignored = np.setdiff1d(np.flatnonzero(counts), gappy, assume_unique=True)
    out = np.empty((n, len(singles) + 1), np.float32)
    out[:, :-1] = ones.take(singles, axis=1)
    out[:, -1] = ones.sum(axis=1, dtype=np.uint32) - ones[:, ignored].sum(axis=1, dtype=np.uint32)
    out -= out.mean(axis=0)
    return singles, out


def _drivers(
    sample: Sample, indicators: np.ndarray, gappy: Indices, counts: Indices
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The main columns whose values predict missing entries, and the columns that lose those."""
    n = len(indicators)
    tested = np.append(np.arange(min(len(gappy), MOST_AFFECTED)), len(gappy))
    rows = random_indices(n, max(LEAST_ROWS, n // DRIVER_STRIDE))
    fullest = np.sort(np.argsort(counts, kind="stable")[:MOST_DRIVERS])
    values = clipped_scores(sample.table.values.take(fullest, axis=1)[rows])
    indicators = indicators[:, tested][rows]
    indicators -= indicators.mean(axis=0)
    clusters, z = sample.clusters.among(rows), np.abs(z_scores(indicators, values.astype("f4")))
    critical = critical_value(LEVEL, z.size)
    # Each indicator names its strongest driver alone, and not that driver's correlates.
    best = z.argmax(axis=1)
    clear = [
        k
        for k in np.argsort(-z.max(axis=1), kind="stable")
        if z[k, best[k]] > critical
        and abs(clusters.z_score(indicators[:, k], values[:, best[k]])) > critical
    ]
    singles = [k for k in clear if tested[k] < len(gappy)]
    drivers = sample.names(fullest[best[singles or clear]])[:MOST_NAMES]
    every = len(gappy) <= MOST_AFFECTED
    return drivers, sample.names(gappy[tested[singles]]) if every else ()


def _terms(y: Array, family: Family) -> Array:
    """Standard scores of y, and then of its square if that says more."""
    columns = outcome_columns(y, family)
    if family.name == "cox":
        # The null model's martingale residual. It is high for an early event, and its mean does not
        # move with the censoring time, on which missing entries may depend without harm.
        return clipped_scores(columns[:, :1] - columns[:, 1:])
    linear = clipped_scores(columns)
    if np.isin(linear, (linear.min(), linear.max())).all():
        return linear
    return np.column_stack([linear, residuals(linear**2, linear)])


def _dependence_on_y(
    sample: Sample, indicators: np.ndarray, terms: Array, has_drivers: bool
) -> tuple[int, bool, Indices] | None:
    """A term in y that matters given the observed columns, its sign, and its indicators."""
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
    for k, term in zip(*np.unravel_index(likeliest, z.shape), strict=True):
        if excess[k, term] > 1:
            pair = np.column_stack([indicators[:, k], terms[:, term]])
            adjusted = _adjusted_z(sample, pair, terms[:, :term], expected)
            if abs(adjusted) > critical[k, 0]:
                return int(term), bool(adjusted > 0), _singled_out(z[:, term], excess[:, term] > 1)
    return None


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
    coef = np.zeros(len(gain))
    coef[chosen] = np.linalg.lstsq(Z[:, chosen], y, rcond=1e-6)[0]
    mean = np.clip(Z[:, chosen] @ coef[chosen], -CLIP, CLIP)
    rows = sample.model.given(sample.table)
    variance = rows.contrast_variances(coef * gain) if squared else 0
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


def _predictors(Z: Array, target: Array) -> Indices:
    problem = Problem.on_data(Z, np.ascontiguousarray(target), None, True, Settings(tol=1e-3))
    sizes = np.abs(problem.solve_sqrt(LENIENCY * quantile(*Z.shape)).coef)
    return np.argsort(-sizes)[: min(np.count_nonzero(sizes), len(Z) // ROWS_PER_CONTROL)]
