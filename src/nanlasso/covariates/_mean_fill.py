"""The covariate model of a sparse table, whose missing entries get their columns' means.

Any other model would cost as much as the table made dense.
"""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._inputs.parsed import Table
from .._inputs.sparse_table import SparseTable
from .._util.types import Array
from ._base import CovariateModel
from ._conditional import Conditional
from ._fitted.gaussian import FittedGaussian
from ._independent import Independent, IndependentLaw


def mean_fill_model(covariates: str | CovariateModel, table: SparseTable) -> CovariateModel:
    """`fitted_model`, for a sparse table."""
    if not (isinstance(covariates, Independent) or covariates == "auto"):
        raise ValueError(
            f"A sparse X gets its columns' means, so covariates cannot be {covariates!r}. "
            'Leave it at "auto", or pass X.toarray().'
        )
    model = copy.copy(covariates) if isinstance(covariates, Independent) else Independent()
    if not model.fitted:
        moments, law = table.moments(np.ones(len(table))), IndependentLaw(table.schema.n_features)
        model.distribution = FittedGaussian(moments.mean, moments.scale, law)
    model.given(Table(np.empty((0, table.schema.n_features)), table.schema))  # checks the width
    model.schema = table.schema
    return model


def conditional(model: CovariateModel, table: Table) -> "Conditional | MeanFill":
    """`model.given`, for a table that is sparse only if the model is `Independent`."""
    return MeanFill.of(model, table) if isinstance(table, SparseTable) else model.given(table)


@dataclass(frozen=True)
class MeanFill:
    """What `Conditional` is for a dense table."""

    means: Array
    scales: Array
    table: SparseTable

    @classmethod
    def of(cls, model: CovariateModel, table: SparseTable) -> "MeanFill":
        empty = model.given(Table(np.full((1, table.schema.n_features), np.nan), table.schema))
        return cls(empty.mean()[0], empty.std()[0], table)

    def mean(self) -> Any:
        """The completed table, as a new `csc_array`."""
        return self.table.filled(self.means)

    def contrast_variances(self, coef: Array) -> Array:
        return np.asarray(self.table.missing @ (coef * self.scales) ** 2)
