"""The covariate model and the pilot regression, by whichever route the missing entries need."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._inputs.parsed import Table
from .._missingness.diagnosis import diagnose
from .._missingness.joint import keeps_paper_method, learned_with_outcome
from .._missingness.report import Missingness
from .._regression.data import RegressionData
from .._regression.prepare import prepare
from .._util.types import Indices
from ..covariates._base import CovariateModel
from ..covariates._independent import Independent
from ..covariates._limits.options import Censoring
from ..covariates._limits.rules import Side
from ..covariates._resolve import fitted_model
from .design import Design, set_up
from .pilot import Pilot, fit_pilot

#: The full likelihood's Hessian is averaged over draws of about this many rows, in up to this many
#: tables.
DRAWN_ROWS, MOST_DRAWS = 5000, 12


class FirstFit(NamedTuple):
    design: Design
    pilot: Pilot
    missingness: Missingness


def first_fit(
    data: RegressionData,
    asked: CovariateModel,
    censored: Censoring,
    references: dict[str, int],
    rng: np.random.Generator,
) -> FirstFit:
    model = asked if np.isnan(data.usable_rows.values.min()) else Independent()
    model = fitted_model(model, data.X, censored=censored, groups=data.groups)
    prepared = prepare(data, model, True, True)
    design, likelihood = set_up(data, prepared, references)
    codes, offset = data.usable_groups, prepared.sample.offset
    found = diagnose(
        design.table, likelihood.y, model, data.family, codes, data.classes, offset=offset
    )
    if not found.depends_on_y or keeps_paper_method(asked):
        return FirstFit(design, fit_pilot(design, likelihood), found)
    model = _learned_with_y(data, asked, model)
    design, likelihood = set_up(data, prepare(data, model, True, True), references)
    start = fit_pilot(design, likelihood)
    design = design.with_deviations(min(-(-DRAWN_ROWS // len(design.X)), MOST_DRAWS), rng)
    pilot = fit_pilot(design, replace(start.equations.likelihood, full=True), start)
    return FirstFit(design, pilot, replace(found, likelihood=True))


def _learned_with_y(
    data: RegressionData, asked: CovariateModel, alone: CovariateModel
) -> CovariateModel:
    """The model of X from a table that has y too, with the limits that X `alone` showed."""
    limits: dict[str, Side | float] = {
        limit.column: limit.side if limit.soft else limit.value
        for limit in alone.limits
        if limit.source != "text"
    }

    def learn(table: Table, codes: Indices | None) -> CovariateModel:
        return fitted_model(asked, table, censored=limits, groups=codes)

    return learned_with_outcome(data.joint_table(), data.schema, data.groups, alone, learn)
