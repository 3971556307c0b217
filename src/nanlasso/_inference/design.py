"""The rows and columns that inference works on, and what is unknown of them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._inputs.parsed import Table
from .._inputs.sparse_table import SparseTable
from .._regression.data import RegressionData
from .._regression.prepare import Prepared
from .._regression.units import Units
from .._solver.families import GAUSSIAN
from .._util.moments import Moments
from .._util.types import Array, Indices, Mask
from ..covariates._base import CovariateModel
from .equations import Equations
from .likelihood import Likelihood

#: The entries of the largest sparse table that is made dense unasked: 400 MB.
MOST_MADE_DENSE = 50_000_000


@dataclass(frozen=True)
class Design:
    """A column whose gain in `units` is 0, such as a factor's reference level, is all zeros."""

    table: Table
    model: CovariateModel
    units: Units
    observed: Moments
    #: The table, completed and standardised.
    X: Array
    #: What a Gaussian y was divided by.
    y_scale: float
    #: A code for each row's cluster, counted from 0, or None if the rows are independent.
    clusters: Indices | None = None
    deviations: tuple[Array, ...] = ()

    @cached_property
    def missing(self) -> Mask:
        return np.isnan(self.table.values)

    def without(self, columns: Indices) -> "Design":
        """The same rows, as they would be completed if these columns were never observed."""
        values = self.table.values.copy()
        values[:, columns] = np.nan
        table = replace(self.table, values=values)
        X, changed = self.X.copy(), np.flatnonzero(~self.missing[:, columns].all(axis=1))
        X[changed] = self.units.apply(self.model.given(table.rows(changed)).mean())
        return replace(self, table=table, X=X, deviations=())

    def with_deviations(self, count: int, rng: np.random.Generator) -> "Design":
        rows = self.model.given(self.table)
        draws = (self.units.apply(rows.draw(rng)) - self.X for _ in range(count))
        return replace(self, deviations=tuple(draw / count**0.5 for draw in draws))

    def covariances(self, coef: Array) -> Array | None:
        """Cov(x, x'coef | observed), or None where that is 0 in every row."""
        if not self.missing[:, coef != 0].any():
            return np.zeros(self.X.shape) if self.deviations else None
        gain = self.units.gain
        return self.model.given(self.table).contrast_covariances(coef * gain) * gain

    def equations(self, likelihood: Likelihood, coef: Array, refit: bool = True) -> Equations:
        """At `coef`, and if `refit`, at the other parameters that go best with it."""
        covariances, m = self.covariances(coef), self.X @ coef
        q = np.zeros(len(m)) if covariances is None else np.maximum(covariances @ coef, 0)
        likelihood = likelihood.refitted(m, q) if refit else likelihood
        return Equations(likelihood, likelihood.terms(m, q), self.X, covariances, self.deviations)

    def by_cluster(self, rows: Array) -> Array:
        """The sums of a matrix's rows over each independent unit."""
        if self.clusters is None:
            return rows
        order, starts = self._runs
        return np.add.reduceat(rows[order], starts)

    @cached_property
    def _runs(self) -> tuple[Indices, Indices]:
        assert self.clusters is not None
        sizes = np.bincount(self.clusters)
        return np.argsort(self.clusters, kind="stable"), np.cumsum(sizes) - sizes


def made_dense(table: Table) -> Table:
    """A sparse table as a dense one. Completing it, or partialling columns out, fills it anyway."""
    if not isinstance(table, SparseTable):
        return table
    n, p = table.values.shape
    if n * p > MOST_MADE_DENSE:
        raise ValueError(
            f"X is sparse, and its {n:,} x {p:,} entries are past the {MOST_MADE_DENSE:,} that "
            "this call makes dense. Keep fewer columns, or pass X.toarray() if there is room."
        )
    return Table(table.values.toarray(order="C"), table.schema)


def require_units(data: RegressionData, least: int, purpose: str) -> None:
    codes = data.usable_groups
    count = int(data.usable.sum()) if codes is None else len(np.unique(codes))
    if count < least:
        kind = "rows" if codes is None else "groups"
        found = f"there {'is' if count == 1 else 'are'} {count}"
        raise ValueError(f"{purpose} needs {least} {kind} or more, but {found}.")


def set_up(
    data: RegressionData, prepared: Prepared, references: dict[str, int]
) -> tuple[Design, Likelihood]:
    """`references` has the position of each factor's reference level, whose column is left out."""
    sample, gain, X = prepared.sample, prepared.units.gain.copy(), prepared.sample.X
    for column, span in data.schema.spans if references else ():
        if len(column.codes) > 2:
            gain[span.start + references[column.name]] = 0
    if (gain != prepared.units.gain).any():
        X = X * (gain != 0)
    y_scale = (float(np.abs(sample.y).max()) or 1.0) if data.family is GAUSSIAN else 1.0
    weights, offset = sample.weights / sample.weights.mean(), sample.offset
    likelihood = Likelihood(
        data.family, sample.y / y_scale, weights, 0.0 if offset is None else offset
    )
    codes = data.usable_groups
    design = Design(
        table=data.usable_rows,
        model=prepared.covariates,
        units=replace(prepared.units, gain=gain),
        observed=prepared.observed,
        X=X,
        y_scale=y_scale,
        clusters=None if codes is None else np.unique(codes, return_inverse=True)[1],
    )
    return design, likelihood.started()
