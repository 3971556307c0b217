"""Draws from a covariate model that is fitted again for each table, and weighted by y.

A model that shrinks would weaken y's relation with X, if y were one more of its columns. So y has
a sparse regression of its own, and chooses among draws of each row (Rubin, 1988).
"""

import copy
from dataclasses import dataclass, replace

import numpy as np

from .._inputs.parsed import Table
from .._regression.data import RegressionData
from .._util.moments import column_extremes
from .._util.threads import checkpoint
from .._util.types import Array, Indices, Mask
from ..covariates._auto import Auto
from ..covariates._base import CovariateModel
from ..covariates._conditional import Conditional
from ..covariates._dense import Dense
from ..covariates._factor import Factor
from ..covariates._limits.options import Censoring, Declared
from ..covariates._limits.rules import Side
from .design import Design
from .factors import reference_levels
from .first_fit import first_fit
from .matching import Kinds
from .pilot import Pilot

#: y chooses among at most this many draws, times the square of the factor by which it narrows the
#: linear predictor's variance, and never more than the second.
CANDIDATES, MOST_CANDIDATES = 8, 64


@dataclass(frozen=True)
class Outcome:
    """The regression of y on X, in the `usable` rows."""

    design: Design
    pilot: Pilot
    usable: Mask
    #: Whether the missing entries were found to depend on y.
    causes: bool
    influence: Array
    n_candidates: int

    @classmethod
    def of(
        cls,
        data: RegressionData,
        model: CovariateModel,
        censored: Censoring,
        rng: np.random.Generator,
    ) -> "Outcome":
        references = reference_levels(data.usable_rows, None)
        design, pilot, found = first_fit(data, model, censored, references, rng)
        influence, count = np.zeros((1, 0)), 1
        if len(pilot.support):
            influence = pilot.errors(design)[0]
        if (c := pilot.equations.covariances) is not None:
            narrowing = 1 + np.mean(c @ pilot.coef * pilot.equations.terms.complete_curvature)
            count = int(min(CANDIDATES * narrowing**2, MOST_CANDIDATES))
        return cls(design, pilot, data.usable, found.depends_on_y, influence, count)

    def draw(self, rows: Conditional, rng: np.random.Generator) -> Array:
        """Each row's draw is picked in proportion to y's likelihood, under drawn coefficients.

        That is by rejection, and for a row whose candidates are all rejected, by their weights.
        """
        support, units = self.pilot.support, self.design.units
        coef = self.pilot.coef[support] + rng.standard_normal(len(self.influence)) @ self.influence
        positions, drawn = np.flatnonzero(self.usable), rows.draw(rng)
        waiting = np.flatnonzero(self.design.missing[:, support].any(axis=1))
        eta, best = np.zeros(len(positions)), np.full(len(positions), -np.inf)
        for k in range(self.n_candidates):
            if len(at := positions[waiting]) == 0:
                break
            checkpoint()
            candidate = replace(rows, table=rows.table.rows(at)).draw(rng) if k else drawn[at]
            eta[waiting] = (
                (candidate[:, support] - units.centre[support]) * units.gain[support] @ coef
            )
            logs = self.pilot.equations.likelihood.log_density(eta)[waiting]
            accepted = logs > -rng.exponential(size=len(at))
            # A rejected candidate's weight is its odds of acceptance. The largest of the log
            # weights plus Gumbel noise is a draw by those weights.
            keys = logs - np.log(-np.expm1(np.minimum(logs, -1e-12))) + rng.gumbel(size=len(at))
            better, best[waiting] = accepted | (keys > best[waiting]), np.fmax(keys, best[waiting])
            drawn[at[better]], waiting = candidate[better], waiting[~accepted]
        return drawn


@dataclass(frozen=True)
class Bootstrap:
    """Each table comes from the model as fitted to a resample (Honaker and King, 2010)."""

    rows: Table
    #: Those rows, with any columns for y after their own.
    joint: Table
    kinds: Kinds
    model: CovariateModel
    #: Of X's own columns, so that every resample has the same limits, and y has none.
    limits: Declared
    groups: Indices | None
    outcome: Outcome | None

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
        # Where y causes the missing entries, only a model with y in it has the right law of X.
        with_y = (
            self.outcome and self.outcome.causes and isinstance(self.model, Auto | Dense | Factor)
        )
        sample = (joint if with_y else self.rows).rows(rows)
        # The copies of a row are a group, so that none is held out while another is learnt from.
        model = copy.copy(self.model).fit(sample, censored=sides, groups=units[rows])
        given = (model.leading(self.rows.schema) if with_y else model).given(self.rows)
        drawn = np.array(joint.values, np.float64)
        drawn[:, : len(signs)] = self.outcome.draw(given, rng) if self.outcome else given.draw(rng)
        limited = np.zeros(len(seen.count), np.bool_)
        limited[np.flatnonzero(signs)] = True
        if joint.intervals:
            limited[joint.intervals.columns] = True
        return self.kinds.possible(drawn, joint, limited)
