"""Proper multiple imputation (Rubin, 1987): each table is drawn under its own parameters."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from .._inputs.findings import leave_empty, report, review
from .._inputs.parsed import Table
from .._inputs.splits import read_groups
from .._inputs.tables import write_table
from .._missingness.joint import with_outcome
from .._regression.data import RegressionData
from .._solver.families import GAUSSIAN, Family, FamilyName, read_family
from .._util import options as _options
from .._util.progress import progress_map, show_progress
from .._util.threads import use_threads
from .._util.types import Array, Seed, TableLike, VectorLike
from ..covariates._auto import Auto
from ..covariates._base import CovariateModel
from ..covariates._limits.options import Censoring, declared_limits
from ..covariates._resolve import as_model
from .augmentation import Posterior
from .bootstrap import Bootstrap, Outcome
from .design import made_dense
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
    rng = _options.generator(random_state)
    streams = rng.spawn(_options.count(n_draws, "n_draws"))
    model = as_model(covariates)
    data = None
    if y is None:
        table, findings = review(Table.read(X))
        joint, codes = table, read_groups(groups, X, len(table))
    else:
        data = RegressionData.read(X, y, None, read_family(family, y=y), groups=groups)
        data = replace(data, X=made_dense(data.X)).reviewed()
        table, codes, findings = data.X, data.groups, list(data.findings)
        joint = _with_y(table, data.y, data.family)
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
                outcome = Outcome.of(data, model, censored, rng) if data else None
                bootstrap = Bootstrap(table, joint, kinds, model, limits, codes, outcome)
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
