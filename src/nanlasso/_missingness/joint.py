"""The law of X, estimated with y beside it.

Where entries go missing because of y, the observed ones are a biased sample of X. With y among
the columns they are missing at random again (Rubin, 1976), and a model of that table is right.
"""

import copy
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._inputs.parsed import Table
from .._inputs.schema import Schema
from .._solver.families import Family
from .._util.moments import reciprocal
from .._util.types import Array, Indices
from ..covariates._auto import Auto, BestGaussian
from ..covariates._base import CovariateModel
from ..covariates._dense import Dense
from ..covariates._factor import Factor
from ..covariates._fitted.gaussian import FittedGaussian
from ..covariates._graph import Graph
from .likelihood import Expansion
from .outcome import outcome_columns
from .sample import clipped_scores

#: With this many rows a column, and no more columns than this, `Auto` keeps to Gaussians, as
#: mixtures remember the rows' y.
FEWEST_ROWS, MOST_COLUMNS = 5, 200
#: From this many it gives way to `Dense`, which links y to every column, as a sparse law may not.
#: With fewer, the noise in those links would make intervals too short.
DENSE_ROWS = 10
#: Where y's variance beside a column's observed entries is this many times its own, the prior is
#: cut to this many rows a column. Past this many real rows a column it has faded anyway.
OVERSPREAD, LIGHT_PRIOR, MOST_ROWS = 1.2, 0.1, 100
#: EM's step is divided by the share of the information that is known, or by this if more.
LEAST_KNOWN = 0.4
#: The means are left alone if they are within this many standard errors, of at most so many rows.
NEAR_ENOUGH, ENOUGH_ROWS = 0.25, 300


def keeps_paper_method(model: CovariateModel) -> bool:
    """Whether the caller's model is to be used as it is: one already fitted, or the plug-in."""
    return model.fitted or (isinstance(model, Graph) and model.estimator == "plugin")


def with_outcome(table: Table, y: Array, family: Family) -> Table:
    """The table with `outcome_columns` after its own."""
    columns, schema = outcome_columns(y, family), table.schema
    names = schema.names
    if names is not None:
        unused = "y" * (1 + max(map(len, names)))
        names += tuple(f"{unused}{k}" for k in range(columns.shape[1]))
    wider = Schema(schema.n_features + columns.shape[1], names, schema.categories)
    return Table(np.hstack([table.values, columns]), wider, table.intervals)


def learned_with_outcome(
    joint: Table,
    schema: Schema,
    groups: Indices | None,
    alone: CovariateModel,
    learn: Callable[[Table, Indices | None], CovariateModel],
) -> CovariateModel:
    """A model of the columns in `schema` alone, from the `joint` table of them and y.

    `learn` fits a model of the kind that the caller asked for, and gave `alone` for X alone.
    """
    n, p = len(joint), schema.n_features
    narrow = p <= MOST_COLUMNS and n >= FEWEST_ROWS * p
    if narrow and isinstance(alone, Auto) and alone.fitted and not alone.limits:
        light = n <= MOST_ROWS * p and _overspread(joint, p)
        dense = Dense(LIGHT_PRIOR * p / n if light else None)
        found = dense if light or n >= DENSE_ROWS * p else BestGaussian()
        found = found.fit(joint, censored=False, groups=groups).leading(schema)
        model = copy.copy(alone)
        model.distribution, model.adjacency = found.distribution, None
        model.choice = f"{found.describe()}, learned with y"
        return model
    if isinstance(alone, Auto | Dense | Factor):
        return learn(joint, groups).leading(schema)
    # A chain or a graph has no place for y. It learns from a table completed by a model that has.
    drawn = Auto().fit(joint, groups=groups).given(joint).draw(np.random.default_rng(0))
    return learn(Table(np.ascontiguousarray(drawn[:, : schema.n_features]), schema), groups)


def _overspread(joint: Table, p: int) -> bool:
    """Whether the first p columns were mostly observed in rows where y is extreme.

    Their entries then spread too widely, and shrinkage keeps a model from undoing that. Hidden
    entries cannot show it, as they come from the same rows.
    """
    n = len(joint)
    y = clipped_scores(joint.values[:, p : p + 1])[:, 0]
    seen = ~np.isnan(joint.values[:, :p])
    counts = np.maximum(seen.sum(axis=0), 1)
    variances = y**2 @ seen / counts - (y @ seen / counts) ** 2
    return bool((n - counts) @ variances > OVERSPREAD * (n - counts).sum() * y.var())


def recentred(
    model: CovariateModel, near: Expansion, centre: Array, others: Table
) -> CovariateModel | None:
    """The model with means that agree with the rows given their y, or None if they already do.

    On a wide table a sparse model may serve X best and leave y unlinked, and its means are then
    those of the selected sample. This is EM's step for them, lengthened by the share of the
    information that is missing. `centre` is the origin of the likelihood's columns, and `others`
    are the model's rows that are not in the regression.
    """
    data, (n, p) = near.likelihood, near.g.shape
    slope, curvature = near.given_y()
    blank = Table(np.full((1, p), np.nan), others.schema)
    means = (model.given(blank).mean()[0] - centre) * data.gain
    total = data.X.sum(axis=0) + slope @ near.g
    if len(others):
        total += (model.given(others).mean() - centre).sum(axis=0) * data.gain
    step = total / (n + len(others)) - means
    variance = np.var(data.X @ near.coef) + near.q.mean()
    if (step @ near.coef) ** 2 * min(n, ENOUGH_ROWS) <= NEAR_ENOUGH**2 * variance:
        return None
    known = 1 - np.mean(near.q * (1 - curvature * near.q)) / variance
    shift = step * reciprocal(data.gain, 0.0) / max(known, LEAST_KNOWN) * near.g.any(axis=0)
    return _shifted(model, shift)


def _shifted(model: CovariateModel, shift: Array) -> CovariateModel:
    """A copy, with its first columns' means moved."""

    def moved(gaussian: FittedGaussian) -> FittedGaussian:
        padded = np.pad(shift, (0, gaussian.n_features - len(shift)))
        return replace(gaussian, mean=gaussian.mean + padded)

    model = copy.copy(model)
    model.distribution = model.distribution and model.distribution.map_gaussians(moved)
    return model
