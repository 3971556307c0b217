"""A nonlinear link, averaged over what is unknown of a row.

Given its observed entries, a row's linear predictor is eta + u, where u is about normal with
variance q = Var(x'coef). The link of E[y] is then close to `attenuation * eta + shift`:

    logistic  1 / sqrt(1 + pi q / 8), and no shift (MacKay, 1992)
    Poisson   no attenuation, and a shift of q / 2, which is exact for normal columns
    Cox       u is a frailty, which first shifts the log hazard by q / 2. As the frail rows leave,
              it lowers and flattens the hazard in proportion to the cumulative hazard (Aalen, 1994)
"""

from dataclasses import replace

import numpy as np

from .._inputs.parsed import Table
from .._inputs.sparse import is_sparse
from .._solver.families import FamilyName
from .._util.moments import reciprocal
from .._util.types import Array
from .samples import RowSample, as_path

#: A penalised predictor is stretched by at most this factor to stand in for the true one.
MOST_STRETCH = 2.0
#: A mean rate over e^5 times the median rests on a tail that no sample shows.
MOST_SHIFT = 5.0
#: Cox's form is biased where q is large. So rows are discounted by a power of their attenuation,
#: which grows by 1 for this many events a coefficient, as bias comes to outweigh noise.
EVENTS_PER_POWER, MOST_POWER = 50, 6
#: The columns' shapes are judged from about this many entries.
SHAPE_ENTRIES = 1 << 22


def marginal_link(family: FamilyName, q: Array, depletion: float) -> tuple[Array, Array]:
    """Each row's attenuation and shift. `depletion` is the cumulative hazard of a typical event."""
    if family == "binomial":
        return (1 + np.pi / 8 * q) ** -0.5, np.zeros_like(q)
    if family == "cox":
        attenuation = (1 + 2 * depletion * q) ** -0.5
        return attenuation, (0.5 - depletion) * q * attenuation**2
    return np.ones_like(q), np.minimum(q / 2, MOST_SHIFT) * (family == "poisson")


def variance_coef(family: FamilyName, table: Table, coef: Array) -> Array:
    """For a log link, c such that c^2 Var(x) / 2 = log E exp(coef (x - E x)) in each column.

    E exp(u) is very sensitive to shape. A rare indicator with a large effect is far from normal.
    """
    used = np.flatnonzero(coef)
    if family != "poisson" or not len(used):
        return coef
    X = table.values[:: -(-len(table) * len(used) // SHAPE_ENTRIES)][:, used]
    X = X.toarray() if is_sparse(X) else X.astype(np.float64)  # type: ignore[attr-defined]
    seen = ~np.isnan(X)
    count = np.maximum(seen.sum(axis=0), 1)
    u = np.where(seen, X - np.nansum(X, axis=0) / count, 0) * coef[used]
    top, variance = u.max(axis=0), np.sum(u**2, axis=0) / count
    cumulant = top + np.log1p(np.sum(np.expm1(u - top) * seen, axis=0) / count)
    ratio = np.where(variance > 1e-8, 2 * np.maximum(cumulant, 0) * reciprocal(variance, 0.0), 1)
    adjusted = coef.copy()
    adjusted[used] *= np.sqrt(ratio)
    return adjusted


def depletion(sample: RowSample, coef: Array) -> float:
    """The mean cumulative hazard of the rows that have an event, when they have it."""
    if sample.family.name != "cox":
        return 0.0
    eta = sample.predictors(as_path(coef, 0))[:, 0]
    hazards = sample.family.curvature(sample.y, eta, sample.weights)
    return float(np.average(hazards, weights=sample.weights * sample.y[:, 1]))


def marginal_sample(
    sample: RowSample, q: Array, intercept: float, depletion: float = 0.0
) -> RowSample:
    """The sample on which the plain link gives the marginal one, near this `intercept`."""
    attenuation, offset = marginal_link(sample.family.name, q, depletion)
    offset += (attenuation - 1) * intercept
    if sample.offset is not None:
        offset += attenuation * sample.offset
    if sample.family.name == "poisson":
        return replace(sample, offset=offset)
    X = sample.X * attenuation[:, None]
    X = X.tocsc() if is_sparse(X) else X
    return replace(sample, X=X, offset=offset, attenuation=attenuation)


def discounted(sample: RowSample, coef: Array) -> RowSample:
    """A marginal Cox sample, to be fitted mainly on the rows whose hazards are proportional."""
    if sample.family.name != "cox" or sample.attenuation is None:
        return sample
    events = np.count_nonzero(sample.y[:, 1]) / max(int(np.count_nonzero(coef)), 1)
    power = min(events / EVENTS_PER_POWER, MOST_POWER)
    return replace(sample, weights=sample.weights * sample.attenuation**power)


def unshrinking(sample: RowSample, coef: Array, intercept: float) -> float:
    """One Newton step for the factor by which the penalty has shrunk `coef`.

    The rows are attenuated by the variance of their true predictor, which a shrunk one understates.
    """
    family, y, weights = sample.family, sample.y, sample.weights
    if family.name == "poisson" or not coef.any():
        return 1.0
    eta = sample.predictors(as_path(coef, intercept))[:, 0]
    own = eta if sample.offset is None else eta - sample.offset
    own = own - np.average(own, weights=weights * family.curvature(y, eta, weights))
    slope = weights @ (own * family.score(y, eta, weights))
    curvature = np.sum(family.hessian_root(own[:, None], y, eta, weights) ** 2)
    return float(np.clip(1 + slope / curvature, 1, MOST_STRETCH)) if curvature > 0 else 1.0
