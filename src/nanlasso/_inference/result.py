"""Estimates with their uncertainty, as `infer` and `pool` return them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._missingness.report import Missingness
from .._regression.estimates import RATIOS
from .._solver.families import FamilyName
from .._util import options as _options
from .._util.digits import interval_text
from .._util.report import Report, percent
from .._util.types import Array, Indices

MAX_ROWS = 30


class JointTest(NamedTuple):
    """Wald's test that all the levels of a factor have the same effect, as an F test."""

    statistic: float
    df: int
    denominator_df: float
    p_value: float


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Inference:
    """Estimates, standard errors, intervals and p-values, with an entry for each name.

    What the data cannot identify has the estimate 0, an infinite interval and the p-value 1.
    """

    feature_names: tuple[str, ...]
    estimate: Array
    se: Array
    #: The degrees of freedom of each estimate's t distribution.
    df: Array
    level: float
    #: From `infer`: the share of rows in which each column is missing.
    missing_rates: Array | None = None
    #: From `pool`: the fraction of missing information.
    fmi: Array | None = None
    family: FamilyName | None = None
    #: For each factor, the level that its others are compared with.
    references: dict[str, str] = field(default_factory=dict)
    #: For each factor of three or more levels, its test as a whole.
    joint_tests: dict[str, JointTest] = field(default_factory=dict)
    #: From `infer`: what the missing entries were found to depend on.
    missingness: Missingness | None = None
    #: The summary's title, and the named sentences under it.
    title: str = ""
    facts: tuple[tuple[str, str], ...] = ()

    @cached_property
    def lower(self) -> Array:
        return self.estimate - self._margin

    @cached_property
    def upper(self) -> Array:
        return self.estimate + self._margin

    @cached_property
    def p_value(self) -> Array:
        """Two-sided, for no effect."""
        from scipy.special import stdtr

        with np.errstate(divide="ignore", invalid="ignore"):
            sizes = np.where(self.estimate == 0, 0, np.abs(self.estimate) / self.se)
        return np.where(sizes == 0, 1, 2 * stdtr(self._df, -sizes))

    @cached_property
    def q_value(self) -> Array:
        """The least false discovery rate at which each is selected (Benjamini and Hochberg, 1995).

        Columns that are not identified do not count as tests.
        """
        tested = np.flatnonzero(np.isfinite(self.se))
        order = tested[np.argsort(self.p_value[tested])][::-1]
        scaled = self.p_value[order] * len(order) / np.arange(len(order), 0, -1)
        q_value = np.ones(len(self.se))
        q_value[order] = np.minimum.accumulate(scaled)
        return q_value

    @property
    def _df(self) -> Array:
        return np.where(self.df > 0, np.minimum(self.df, 1e12), 1)

    @cached_property
    def _margin(self) -> Array:
        from scipy.special import stdtrit

        return -stdtrit(self._df, (1 - self.level) / 2) * self.se

    def selected(self, fdr: float = 0.05) -> Indices:
        """The positions in `estimate` of the discoveries, of which a share `fdr` may be false."""
        fdr = _options.number(fdr, "fdr", 0, 1)
        return np.flatnonzero((self.q_value <= fdr) & np.isfinite(self.se))

    def selected_names(self, fdr: float = 0.05) -> tuple[str, ...]:
        return tuple(self.feature_names[j] for j in self.selected(fdr))

    def table(self) -> dict[str, Any]:
        """A row for each name, in their order, in a form that `DataFrame` accepts."""
        table: dict[str, Any] = {"column": list(self.feature_names)}
        for name in ("estimate", "se", "lower", "upper", "p_value", "q_value", "df"):
            table[name] = getattr(self, name)
        if ratio := RATIOS.get(self.family or ""):
            with np.errstate(over="ignore"):
                table[ratio] = np.exp(self.estimate)
                table[f"{ratio}_lower"], table[f"{ratio}_upper"] = np.exp([self.lower, self.upper])
        extras = {"missing": self.missing_rates, "fmi": self.fmi}
        return table | {name: values for name, values in extras.items() if values is not None}

    def summary(self, max_rows: int | None = MAX_ROWS) -> str:
        """What `print` shows. Of more than `max_rows`, it lists those with the least p-values."""
        return self._report(max_rows).text()

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return self._report(MAX_ROWS).html()

    def _report(self, max_rows: int | None) -> Report:
        shown, table = np.arange(len(self.se)), self.table()
        if max_rows is not None and len(shown) > max_rows:
            shown = np.argsort(self.p_value, kind="stable")[:max_rows]
        ratio = RATIOS.get(self.family or "")
        ends = (f"{ratio}_lower", f"{ratio}_upper") if ratio else ("lower", "upper")

        def cells(key: str, write: Callable[[float], str] = "{:.4g}".format) -> list[str]:
            return [write(value) for value in table[key][shown]]

        columns = {"Column": [self.feature_names[j] for j in shown]}
        columns |= {"Estimate": cells("estimate"), "SE": cells("se")}
        intervals = list(map(interval_text, *(table[key][shown] for key in (*ends, ratio) if key)))
        header = f"{100 * self.level:g}% interval"
        if ratio:
            header = f"{ratio.replace('_', ' ').capitalize()} ({header})"
        columns[header] = intervals
        columns["p"] = cells("p_value", _p_value)
        for key, header in (("missing", "Missing"), ("fmi", "Missing information")):
            if key in table:
                columns[header] = cells(key, percent)
        rows = list(zip(*columns.values(), strict=True))
        hidden = len(self.se) - len(shown)
        footnote = f"and {hidden:,} with larger p-values: summary(None) lists all" * bool(hidden)
        return Report(self.title, self._facts(), list(columns), rows, footnote)

    def _facts(self) -> list[tuple[str, str]]:
        facts = list(self.facts)
        for name, reference in self.references.items():
            fact = f"{name}: each level against {reference}"
            if (test := self.joint_tests.get(name)) and test.df:
                statistic = f"F({test.df}, {test.denominator_df:.0f}) = {test.statistic:.3g}"
                fact += f"; as a whole, {statistic}, p {_p_value(test.p_value, '= ')}"
            facts.append(("Factors", fact))
        if lost := np.count_nonzero(np.isinf(self.se)):
            facts.append(("Unidentified", f"{lost:,}, whose intervals are infinite"))
        found = f"{len(self.selected()):,} of {len(self.se):,}, at a false discovery rate of 5%"
        return [*facts, ("Discoveries", found)]


def read_level(level: float) -> float:
    if not 0 < (level := _options.number(level, "level")) < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return level


def _p_value(p_value: float, sign: str = "") -> str:
    return "<1e-16" if p_value < 1e-16 else f"{sign}{p_value:.2g}"
