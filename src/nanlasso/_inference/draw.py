"""Proper multiple imputation (Rubin, 1987): each table is drawn under its own parameters."""

import copy
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .._inputs.findings import leave_empty, report, review
from .._inputs.parsed import Table
from .._inputs.splits import read_groups
from .._inputs.tables import write_table
from .._missingness.joint import with_outcome
from .._solver.families import GAUSSIAN, Family, FamilyName, read_family
from .._util import options as _options
from .._util.moments import column_extremes
from .._util.progress import progress_map, show_progress
from .._util.threads import use_threads
from .._util.types import Array, Indices, Seed, TableLike, VectorLike
from ..covariates._auto import Auto
from ..covariates._base import CovariateModel
from ..covariates._dense import Dense
from ..covariates._factor import Factor
from ..covariates._limits.options import Censoring, Declared, declared_limits
from ..covariates._limits.rules import Side
from ..covariates._resolve import as_model
from .augmentation import Posterior
from .matching import Kinds


def draw(
    X: TableLike,
    y: TableLike | None = None,
    *,
    n_draws: int = 20,
    random_state: Seed = 0,
    family: FamilyName | Literal["auto"] = "auto",
    covariates: Literal["auto"] | CovariateModel = "auto",
    censored: Censoring = "auto",
    groups: VectorLike | None = None,
    progress: bool = False,
    n_threads: int | None = None,
) -> list[Any]:
    """Completed copies of X, whose gaps vary as much as they are in doubt.

    Analyse each table as if it were complete, and combine the results with `pool`. The tables are
    of the kind that X is, and keep its observed entries. Draws respect bounds, levels and limits.

    Parameters
    ----------
    y
        The outcome of the later analysis. Give it if there is one: gaps that are drawn without it
        are unrelated to it, which weakens every effect.
    n_draws
        About as many as the percentage of incomplete rows make the pooled results repeatable.
    family
        How y is read, as in `fit`. Survival data needs "cox".
    covariates
        "auto", or a model from `nanlasso.covariates`, which is fitted again for each table.
    groups
        A label for each row. The parameters then vary as they would over samples of groups.
    random_state, censored, progress, n_threads
        As in `fit`.
    """
    streams = _options.generator(random_state).spawn(_options.count(n_draws, "n_draws"))
    model = as_model(covariates)
    table, findings = review(Table.read(X))
    joint, codes = table, read_groups(groups, X, len(table))
    if y is not None:
        if not isinstance(model, Auto | Dense | Factor):
            raise ValueError(
                f"{type(model).__name__} has no place for y among its columns. To draw given y, "
                'use covariates="auto", Dense or Factor.'
            )
        loss = read_family(family, y=y)
        joint = _with_y(table, loss.read(y, X, len(table), allow_missing=True).values, loss)
    with use_threads(n_threads, n_draws * joint.values.size), show_progress(progress):
        limits = declared_limits(censored, table, search=isinstance(model, Auto))
        if not np.isnan(table.values.min()):
            drawn = [np.array(table.values, np.float64) for _ in streams]
        else:
            kinds = Kinds.of(joint, table.schema.n_features)
            plain = isinstance(model, Auto) and not limits.signs.any() and not table.intervals
            if plain and codes is None and (posterior := Posterior.of(joint, kinds)):
                drawn = posterior.tables(streams)
            else:
                bootstrap = _Bootstrap(joint, kinds, model, limits, codes)
                drawn = progress_map(bootstrap.table, streams, "draws")
    tables, empty = [], []
    while drawn:
        values = np.ascontiguousarray(drawn.pop(0)[:, : table.schema.n_features])
        empty = leave_empty(values, table)
        tables.append(write_table(values, table.schema, X))
    report(findings + empty)
    return tables


def _with_y(table: Table, y: Array, family: Family) -> Table:
    """A strong effect is nearly linear in the log of the cumulative hazard, so that joins too."""
    joint = with_outcome(table, y, family)
    if family.name == "cox":
        event, hazard = joint.values[:, -2:].T
        logs = np.log(hazard + 1 / len(y))
        for column in logs, event * logs:
            joint = with_outcome(joint, column, GAUSSIAN)
    return joint


@dataclass(frozen=True)
class _Bootstrap:
    """Each table comes from the model as fitted to a resample (Honaker and King, 2010)."""

    joint: Table
    kinds: Kinds
    model: CovariateModel
    #: Of X's own columns, so that every resample has the same limits, and y has none.
    limits: Declared
    groups: Indices | None

    def table(self, rng: np.random.Generator) -> Array:
        joint, signs = self.joint, self.limits.signs
        units = np.arange(len(joint)) if self.groups is None else self.groups
        count = int(units.max()) + 1
        times = np.bincount(rng.integers(count, size=count), minlength=count)[units]
        # A rare level or a nearly empty column must not vanish from the resample.
        _, low, high = column_extremes(joint.values[times > 0])
        seen = self.kinds.observed
        for j in np.flatnonzero((low == high) & (seen.count > 0)):
            ends = [np.nanargmin(joint.values[:, j]), np.nanargmax(joint.values[:, j])]
            times[ends] = np.maximum(times[ends], 1)
        rows = np.repeat(np.arange(len(joint)), times)
        sides: dict[str, Side | float] = {
            joint.schema.feature_names[j]: (
                ("low" if signs[j] > 0 else "high") if np.isnan(limit) else float(limit)
            )
            for j, limit in enumerate(self.limits.limits)
            if signs[j]
        }
        # The copies of a row are a group, so that none is held out while another is learnt from.
        model = copy.copy(self.model).fit(joint.rows(rows), censored=sides, groups=units[rows])
        limited = np.zeros(len(seen.count), np.bool_)
        limited[np.flatnonzero(signs)] = True
        if joint.intervals:
            limited[joint.intervals.columns] = True
        return self.kinds.possible(model.given(joint).draw(rng), joint, limited)
