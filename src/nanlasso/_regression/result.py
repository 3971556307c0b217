"""The fitted regression that `fit` returns."""

from dataclasses import dataclass

import numpy as np

from .._inputs.arrays import read_vector
from .._inputs.findings import report, review_new_rows
from .._inputs.parsed import Table
from .._inputs.sparse_table import SparseTable, read_any_table
from .._saving import archive
from .._solver.families import read_family
from .._solver.outcomes import read_offset
from .._util.threads import row_blocks, use_threads
from .._util.types import Array, TableLike, VectorLike
from ..covariates._mean_fill import MeanFill
from .estimates import Estimates
from .links import marginal_link
from .summary import MAX_ROWS, as_html, as_text

Offset = VectorLike | float | None

#: `predict` imputes this many entries at a time, so that its memory does not grow with X.
PREDICT_ENTRIES = 1 << 22


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Fit(Estimates):
    """A sparse regression, with the covariate model that fills the gaps in its rows.

    In each method X may have gaps, or be a single row. A fit with an offset needs one for X.
    """

    def predict(
        self, X: TableLike, *, offset: Offset = None, n_threads: int | None = None
    ) -> Array:
        """E[y | observed entries]: a value, a probability or a rate. For Cox, a relative risk."""
        eta, q, effects = self._predictor(X, offset, n_threads, variance=self.family != "gaussian")
        if self.family == "gaussian":
            return np.asarray(eta + effects)
        depletion = self.baseline.depletion if self.baseline else 0.0
        attenuation, shift = marginal_link(self.family, q, depletion)
        return read_family(self.family).mean(attenuation * eta + shift + effects)

    def linear_predictor(
        self, X: TableLike, *, offset: Offset = None, n_threads: int | None = None
    ) -> Array:
        """The imputed row times `coef`, plus the intercept, offset and `missing_effects`.

        For a row with gaps `predict` is not its inverse link, which would ignore their variance.
        """
        eta, _, effects = self._predictor(X, offset, n_threads, variance=False)
        return np.asarray(eta + effects)

    def survival(
        self,
        X: TableLike,
        times: VectorLike | float,
        *,
        offset: Offset = None,
        n_threads: int | None = None,
    ) -> Array:
        """For a Cox fit, the probability of outlasting each of `times`, in a row for each of X."""
        if self.baseline is None:
            raise ValueError(f'survival needs a fit with family="cox", but this is {self.family}.')
        points = read_vector([times] if np.ndim(times) == 0 else times, "times")
        if not (points >= 0).all():
            raise ValueError(f"times must be 0 or more, not {points[~(points >= 0)][0]}.")
        eta, q, effects = self._predictor(X, offset, n_threads, variance=True)
        return self.baseline.survival(eta + effects, q, points)

    def _predictor(
        self, X: TableLike, offset: Offset, n_threads: int | None, *, variance: bool
    ) -> Array:
        """Three rows: the predictor, its variance if asked, and the missing effects."""
        table = read_any_table(X, self.schema)
        offset = read_offset(offset, X, len(table))
        if self.has_offset != (offset is not None):
            raise ValueError(
                "This fit has an offset, so pass offset= for the new rows."
                if self.has_offset
                else "This fit has no offset, so new rows cannot have one."
            )
        with use_threads(n_threads, table.values.size):
            if isinstance(table, SparseTable):
                parts = self._sparse_parts(table, variance)
            else:
                report(review_new_rows(table, self.selected))
                blocks = row_blocks(len(table), self.schema.n_features, PREDICT_ENTRIES)
                parts = np.hstack([self._parts(table.rows(rows), variance) for rows in blocks])
        parts[0] += self.intercept if offset is None else self.intercept + offset
        return parts

    @property
    def _contrast(self) -> Array:
        return self.coef if self.variance_coef is None else self.variance_coef

    def _parts(self, block: Table, variance: bool) -> Array:
        selected, parts = self.selected, np.zeros((3, len(block)))
        used = block.values[:, selected].astype(np.float64, copy=False)
        # Only a missing entry in a selected column needs its row imputed.
        if len(rows := np.flatnonzero(np.isnan(used).any(axis=1))):
            incomplete = self.covariates.given(block.rows(rows))
            used[rows] = incomplete.mean()[:, selected]
            parts[1, rows] = incomplete.contrast_variances(self._contrast) if variance else 0
        parts[0] = used @ self.coef[selected]
        if len(shifted := np.flatnonzero(self.missing_effects)):
            parts[2] = np.isnan(block.values[:, shifted]) @ self.missing_effects[shifted]
        return parts

    def _sparse_parts(self, table: SparseTable, variance: bool) -> Array:
        parts = np.zeros((3, len(table)))
        if self.sparse:
            rows = MeanFill.of(self.covariates, table)
            parts[:2] = rows.mean() @ self.coef, rows.contrast_variances(self._contrast)
            return parts
        # A model of dense data needs the whole of a row that has a missing entry.
        matrix, incomplete = table.values.tocsr(), np.unique(table.missing.indices)
        parts[0] = matrix @ self.coef
        for block in row_blocks(len(incomplete), self.schema.n_features, PREDICT_ENTRIES):
            own = incomplete[block]
            parts[:, own] = self._parts(Table(matrix[own].toarray(), table.schema), variance)
        return parts

    def summary(self, max_rows: int | None = MAX_ROWS) -> str:
        """What `print` shows. `max_rows=None` lists every selected column."""
        return as_text(self, max_rows)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return as_html(self)

    def validate(self) -> None:
        super().validate()
        self.summary()

    def save(self, path: archive.File) -> None:
        """Write the fit for `load`, as one .npz file, to a path or a file open in binary mode.

        An older file is replaced only on success, and keeps its mode.
        """
        archive.write(self, path)


def load(path: archive.File) -> Fit:
    """The fit that `Fit.save` wrote. The file holds no pickle, so loading it runs no code."""
    return archive.read(Fit, path)
