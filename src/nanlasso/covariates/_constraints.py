"""What a table says of its missing entries apart from any model: bounds, levels and limits."""

from dataclasses import dataclass, replace

import numpy as np

from .._inputs.parsed import Table
from .._util.rows import random_indices
from .._util.types import Array
from ._fitted.base import Distribution
from ._fitted.leading import Leading
from ._limits.censored import Censored
from ._limits.fit import fit_margins, settled
from ._limits.options import Censoring, declared_limits
from ._limits.rules import SIDES, Limit, Rules, Source
from ._shape.calibration import calibrated
from ._shape.levels import Categorical, categoricals, with_levels
from ._shape.support import support

#: Bounds are read from a table with its censored entries filled in, of about this many entries.
SETTLED_ENTRIES = 1 << 20


@dataclass(frozen=True, eq=False)
class Constraints:
    bounds: Array | None
    factors: tuple[Categorical, ...]
    #: The limits, on the data's own scale, for a distribution that does not yet have them.
    rules: Rules | None = None

    @classmethod
    def of(cls, table: Table, censored: Censoring = "auto") -> "Constraints":
        """For a Gaussian in the data's own units, which is estimated elsewhere."""
        declared = declared_limits(censored, table, search=True)
        if not (declared.signs.any() or table.intervals):
            return cls(support(table), categoricals(table.schema))
        transform, rules = fit_margins(table, declared)
        centres = transform.latent(rules.limits[None])
        ends = [transform.original(centres + side * rules.softness) for side in (-1, 1)]
        rules = replace(rules, softness=np.nan_to_num(ends[1] - ends[0])[0] / 2)
        # Each censored column's values, with one from well into its tail.
        tail = transform.original(np.nan_to_num(centres) - rules.signs)
        values = np.vstack([table.values, np.where(rules.signs != 0, tail, np.nan)])
        return cls(support(Table(values, table.schema)), categoricals(table.schema), rules)

    @classmethod
    def beside(cls, table: Table, model: Distribution) -> "Constraints":
        """For a model that was fitted to the table, with its limits."""
        factors = categoricals(table.schema)
        if isinstance(model, Censored):
            rows = random_indices(len(table), max(SETTLED_ENTRIES // model.n_features, 100))
            values = settled(model, table.rows(rows))
            extremes = [np.fmin.reduce(table.values), np.fmax.reduce(table.values)]
            bounds = support(Table(np.vstack([values, extremes]), table.schema))
            return cls(bounds, calibrated(model.rest, factors, values))
        return cls(support(table, model), calibrated(model, factors, table.values))

    def around(self, core: Distribution) -> Distribution:
        """`core`, with imputations and draws that keep to the constraints."""
        if self.rules:
            core = with_limits(core, self.rules)
        if self.bounds is not None:
            core = core.within(self.bounds)
        return with_levels(core, self.factors)


def with_limits(model: Distribution, rules: Rules) -> Distribution:
    """A model that was fitted without limits, with its Gaussian cut off at these."""
    if isinstance(model, Leading):
        return Leading(with_limits(model.joint, rules.widened(model.joint.n_features)), model.size)
    gaussian = model.gaussians()[0]
    return Censored(model, rules, gaussian, None, gaussian.bounds)


def listed(table: Table, rules: Rules, source: Source) -> tuple[Limit, ...]:
    """The limits in force in a table, for its user."""
    names = table.schema.feature_names
    found = {
        (j, sign): Limit(
            names[j], SIDES[sign], float(rules.limits[j]), bool(rules.softness[j]), source
        )
        for j in np.flatnonzero(rules.signs).tolist()
        for sign in [int(rules.signs[j])]
    }
    if text := table.intervals:
        for sign, ends, unnamed in zip((1, -1), (text.high, text.low), rules.unnamed, strict=True):
            for j, own in zip(text.columns.tolist(), ends.T, strict=True):
                own = np.where(np.isnan(own), unnamed[j], own)
                if len(own := own[np.isfinite(own)]):
                    found[j, sign] = Limit(
                        names[j], SIDES[sign], float(np.median(own)), False, "text"
                    )
    return tuple(found[key] for key in sorted(found))
