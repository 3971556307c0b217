"""Stability selection (Meinshausen and Buehlmann, 2010), on complementary halves of the rows."""

from dataclasses import dataclass, replace
from math import isqrt
from typing import Any, Literal

import numpy as np

from .._inputs.penalty_factors import read_penalty_factor
from .._inputs.sparse_table import SparseTable
from .._regression.data import RegressionData
from .._regression.prepare import Prepared, prepare, warn_of_gaps
from .._regression.samples import RowSample
from .._solver.families import FamilyName, Ties, read_family
from .._solver.problem import Problem, Settings
from .._util import options as _options
from .._util.progress import progress_map, show_progress
from .._util.report import Report, percent
from .._util.threads import use_threads
from .._util.types import Array, Indices, Mask, PenaltyFactors, Seed, TableLike, VectorLike
from ..covariates._base import CovariateModel
from ..covariates._limits.options import Censoring
from ..covariates._mean_fill import mean_fill_model
from ..covariates._resolve import fitted_model
from .design import MOST_MADE_DENSE, made_dense, require_units, set_up
from .pilot import searched_pilot

#: A half of up to this many entries (32 MB) is copied out of the table.
MOST_COPIED = 1 << 22
#: The chance that any column without an effect is taken to have a clear one.
CLEAR = 0.02
#: A half's path falls to this share of its largest penalty, in stretches, until it has its columns.
DEPTH, STRETCHES, STRETCH = 1e-4, 12, 10


@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """How often each column was among the first `n_first` to enter the LASSO path."""

    frequencies: Array
    feature_names: tuple[str, ...]
    threshold: float
    #: A bound on the expected number of selected columns that have no effect.
    false_selections: float
    n_first: int
    n_subsamples: int
    missing_rates: Array
    #: The positions of the unpenalised columns. Every half has them, besides its `n_first`.
    adjusted: Indices

    @property
    def selected(self) -> Indices:
        """The positions of the columns whose frequency reaches the threshold."""
        return np.flatnonzero(self.frequencies >= self.threshold)

    @property
    def selected_names(self) -> tuple[str, ...]:
        return tuple(self.feature_names[j] for j in self.selected)

    def table(self) -> dict[str, Any]:
        """The selected columns, most frequent first, in a form that `DataFrame` accepts."""
        order = self.selected[np.argsort(-self.frequencies[self.selected], kind="stable")]
        return {
            "column": [self.feature_names[j] for j in order],
            "frequency": self.frequencies[order],
            "missing": self.missing_rates[order],
            "adjusted": np.isin(order, self.adjusted),
        }

    def __repr__(self) -> str:
        return self._report().text()

    def _repr_html_(self) -> str:
        return self._report().html()

    def _report(self) -> Report:
        rows = [
            (name, "unpenalised" if adjusted else f"{frequency:.0%}", percent(rate))
            for name, frequency, rate, adjusted in zip(*self.table().values(), strict=True)
        ]
        rule = (
            f"among the first {self.n_first:,} to enter in at least {self.threshold:.0%} of "
            f"{self.n_subsamples:,} halves of the rows"
        )
        facts = [("Rule", rule), ("False", f"at most {self.false_selections:.2g} expected")]
        title = f"Stability selection: {len(rows):,} of {len(self.frequencies):,} columns selected"
        return Report(title, facts, ("Column", "Frequency", "Missing"), rows)


def stability_selection(
    X: TableLike,
    y: TableLike,
    *,
    family: FamilyName | Literal["auto"] = "auto",
    covariates: Literal["auto"] | CovariateModel = "auto",
    censored: Censoring = "auto",
    false_selections: float = 1.0,
    threshold: float = 0.75,
    n_subsamples: int = 100,
    penalty_factor: PenaltyFactors | None = None,
    groups: VectorLike | None = None,
    sample_weight: VectorLike | None = None,
    offset: VectorLike | None = None,
    ties: Ties = "efron",
    random_state: Seed = 0,
    progress: bool = False,
    n_threads: int | None = None,
) -> Stability:
    """Find the columns that the LASSO picks from most halves of the rows.

    Each half picks the first columns on its path. Picks of columns with a clear effect cost
    nothing. If q picks go to the p others, and those with no effect are equally likely to be
    picked, at most q^2 / ((2 threshold - 1) p) of them are expected to be selected. A half picks
    as many columns as keep this within `false_selections`, and at least one.

    A column whose `penalty_factor` is 0 is adjusted for: every half has it, and it uses no pick.
    `n_subsamples` is rounded up to whole pairs of halves. The other arguments are those of `fit`.
    """
    false_selections = _options.number(false_selections, "false_selections")
    if not 0.5 < (threshold := _options.number(threshold, "threshold")) <= 1:
        raise ValueError(f"threshold must be above 0.5 and at most 1, not {threshold}.")
    n_pairs = (_options.count(n_subsamples, "n_subsamples", 2) + 1) // 2
    data = RegressionData.read(X, y, sample_weight, read_family(family, ties, y), offset, groups)
    if len(data.y) * data.schema.n_features <= MOST_MADE_DENSE:
        data = replace(data, X=made_dense(data.X))
    data = data.reviewed()
    factors = read_penalty_factor(penalty_factor, data.schema, data.schema.n_features)
    require_units(data, 4, "Stability selection")
    data.family.check(data.y[data.usable], least=2)
    seeds = _options.generator(random_state).integers(2**63, size=n_pairs)

    with use_threads(n_threads, data.X.values.size), show_progress(progress):
        if isinstance(data.X, SparseTable):
            _options.choice(censored, "censored, for a sparse X,", ("auto", False))
            model = mean_fill_model(covariates, data.X)
        else:
            model = fitted_model(covariates, data.X, censored=censored, groups=data.groups)
        prepared = prepare(data, model, standardize=True, fit_intercept=True)
        varied = prepared.units.gain != 0
        adjusted = varied & (False if factors is None else factors == 0)
        clear = varied & ~adjusted & (False if data.sparse else _clear_effects(data, prepared))
        n_others = int(np.count_nonzero(varied & ~adjusted & ~clear))
        allowed = false_selections * (2 * threshold - 1) * n_others
        most = max(int(clear.sum()) + min(isqrt(int(allowed)), n_others), 1)
        settings, halves = Settings(factors), _Halves.of(data)

        def pick_twice(seed: int) -> list[Indices]:
            return [_pick(prepared.sample, rows, settings, most) for rows in halves.drawn(seed)]

        pairs = progress_map(pick_twice, seeds, "stability selection")

    picks = np.array([order for pair in pairs for order in pair])
    # For each count of picks, the mean number that go to the other columns.
    spent = np.cumsum((picks >= 0) & ~clear[picks], axis=1).mean(axis=0)
    n_first = max(int(np.count_nonzero(spent**2 <= allowed + 1e-9)), 1)
    counts = np.bincount(picks[:, :n_first].ravel() + 1, minlength=len(clear) + 1)[1:]
    warn_of_gaps(data.n_without_response, prepared.observed, data.schema, data.findings)
    return Stability(
        frequencies=np.where(adjusted, 1, counts / len(picks)),
        feature_names=data.schema.feature_names,
        threshold=threshold,
        false_selections=float(spent[n_first - 1] ** 2 / ((2 * threshold - 1) * max(n_others, 1))),
        n_first=n_first,
        n_subsamples=len(picks),
        missing_rates=1 - prepared.observed.count / prepared.sample.n_rows,
        adjusted=np.flatnonzero(adjusted),
    )


def _clear_effects(data: RegressionData, prepared: Prepared) -> Mask:
    """The columns of a sparse model of all the rows that pass Wald's test, after Bonferroni."""
    from scipy.special import stdtrit

    design, likelihood = set_up(data, prepared, {})
    pilot, clear = searched_pilot(design, likelihood), np.zeros(data.schema.n_features, np.bool_)
    if len(pilot.support):
        influence, nominal = pilot.errors(design)
        # The sandwich alone is too small for a rare value, and the model's own for clusters.
        variances = np.maximum(np.sum(influence**2, axis=0), nominal)
        freedom = max(len(influence) - len(pilot.support) - 1, 1)
        critical = stdtrit(freedom, CLEAR / 2 / np.count_nonzero(design.units.gain))
        clear[pilot.support] = pilot.coef[pilot.support] ** 2 > critical**2 * variances
    return clear


@dataclass(frozen=True)
class _Halves:
    #: For each usable row, its group or else its position.
    units: Indices
    #: The units that hold a member of a binary y's second class or an event, or None.
    marked: Mask | None

    @classmethod
    def of(cls, data: RegressionData) -> "_Halves":
        codes, y = data.usable_groups, data.y[data.usable]
        units = np.arange(len(y)) if codes is None else np.unique(codes, return_inverse=True)[1]
        if data.family.name == "gaussian":
            return cls(units, None)
        return cls(units, np.bincount(units, y.reshape(len(y), -1)[:, -1]) > 0)

    def drawn(self, seed: int) -> list[Indices]:
        """Two halves of equal size, which share out the marked units evenly."""
        count = int(self.units.max()) + 1
        ranks = np.random.default_rng(seed).permutation(count)
        side = ranks // (count // 2)
        if self.marked is not None:
            side[np.lexsort((ranks, ~self.marked))] = np.arange(count) % 2
        return [np.flatnonzero(side[self.units] == half) for half in (0, 1)]


def _pick(sample: RowSample, rows: Indices, settings: Settings, count: int) -> Indices:
    """The first `count` penalised columns to enter on these rows, padded with -1."""
    picks = np.full(count, -1)
    try:
        sample.family.check(sample.y[rows])
    except ValueError:  # a half that has one class or no events says nothing
        return picks
    # A copy of the rows halves the cost of every pass, but each thread needs room for one.
    copied = isinstance(sample.X, np.ndarray) and len(rows) * sample.X.shape[1] <= MOST_COPIED
    half = sample.with_rows(rows, sample.X.take(rows, axis=0)) if copied else sample.subset(rows)
    entered = _first_to_enter(half.problem(settings), count)
    picks[: len(entered)] = entered
    return picks


def _first_to_enter(problem: Problem, count: int) -> list[int]:
    """Of columns that enter between two penalties, the larger is taken to have come first."""
    factors = problem.settings.penalty_factor
    entered: dict[int, None] = {}
    for alphas in problem.grid(STRETCHES * STRETCH + 1, DEPTH)[1:].reshape(STRETCHES, STRETCH):
        path = problem.sparse_path(alphas)
        for coef in path.coefs if factors is None else path.coefs * factors[path.columns]:
            largest = np.argsort(-np.abs(coef))[: np.count_nonzero(coef)]
            entered |= dict.fromkeys(path.columns[largest].tolist())
            if len(entered) >= count:
                return list(entered)[:count]
    return list(entered)
