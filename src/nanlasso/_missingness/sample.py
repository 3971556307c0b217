"""The rows that the diagnosis looks at, in the forms that it needs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._inputs.parsed import Table
from .._util.moments import column_moments, reciprocal, standardised
from .._util.types import Array, Indices, Mask
from ..covariates._base import CovariateModel
from ..covariates._laws.base import without_gaps
from .evidence import Clusters

#: Values are clipped at this many standard deviations, so that a few outliers decide nothing.
CLIP = 3.0


@dataclass(frozen=True)
class Sample:
    table: Table
    model: CovariateModel
    clusters: Clusters
    #: The rows as the model completes them, shifted and multiplied by a gain, and that gain.
    imputed: tuple[Array, Array] | None
    #: One more column, which comes last in the arrays below.
    offset: Array | None

    @cached_property
    def missing(self) -> Mask:
        missing = np.isnan(self.table.values)
        return missing if self.offset is None else np.pad(missing, ((0, 0), (0, 1)))

    @cached_property
    def column_of(self) -> Indices:
        """Each feature's place among the table's own columns."""
        schema = self.table.schema
        if not schema.categories:
            return np.arange(schema.n_features)
        widths = [span.stop - span.start for _, span in schema.spans]
        return np.repeat(np.arange(len(widths)), widths)

    def names(self, features: Indices) -> tuple[str, ...]:
        if len(features) == 0:
            return ()
        names = self.table.schema.names or self.table.schema.feature_names
        return tuple(dict.fromkeys(names[j] for j in self.column_of[features]))

    @cached_property
    def observed(self) -> Array:
        return self._with_offset(clipped_scores(self.table.values))

    @cached_property
    def completed(self) -> tuple[Array, Array]:
        """The imputed table in standard units, and what its columns were multiplied by."""
        X, gain = self.imputed or (self.model.given(self.table).mean(), np.ones(1))
        moments = column_moments(X)
        Z = np.nan_to_num(standardised(X, moments.mean, moments.scale), copy=False)
        return self._with_offset(Z), gain * reciprocal(moments.scale, 0.0)

    def _with_offset(self, Z: Array) -> Array:
        return Z if self.offset is None else np.hstack([Z, clipped_scores(self.offset[:, None])])


def clipped_scores(values: np.ndarray) -> Array:
    """Clipped standard scores, which sum to 0 and are 0 at a missing entry.

    So a column says nothing about where it is itself missing.
    """
    moments = column_moments(values)
    Z = standardised(values, moments.mean, moments.scale)
    seen = Z == Z
    Z = without_gaps(Z, CLIP)
    Z -= seen * (Z.sum(axis=0) / np.maximum(moments.count, 1))
    return Z
