"""What all covariate models share: reading tables, standardising, and work over row blocks."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._inputs import Array, Schema, read_table, write_table
from .._threads import parallel_map, row_blocks, use_threads
from ._law import Law


@dataclass(frozen=True)
class Estimate:
    """x = mean + scale * z, with z drawn from `law`."""

    mean: Array
    scale: Array
    law: Law


class CovariateModel(ABC):
    """A Gaussian model of the rows of X. It never sees y."""

    schema: Schema | None = None
    estimate: Estimate | None = None

    @abstractmethod
    def _estimate(self, X: np.ndarray) -> Estimate:
        """Estimate the parameters from a validated array with gaps, which must not be changed."""

    @property
    def fitted(self) -> bool:
        return self.estimate is not None

    def describe(self) -> str:
        """One line for a summary: the family and its setting."""
        return type(self).__name__

    def fit(self, X: Any, *, n_threads: int | None = None) -> Self:
        """Estimate the model from a table with gaps."""
        values, schema = read_table(X)
        with use_threads(n_threads):
            return self._fit_values(values, schema)

    def impute(self, X: Any, *, n_threads: int | None = None) -> Any:
        """A copy of X with each gap replaced by its conditional mean."""
        values, schema = read_table(X, self.schema)
        with use_threads(n_threads):
            return write_table(self._impute_values(values), schema, X)

    # The methods below take validated arrays, for the rest of the package.

    def _fit_values(self, values: np.ndarray, schema: Schema) -> Self:
        self.estimate = self._estimate(values)
        self.schema = schema
        return self

    def _impute_values(self, values: np.ndarray) -> Array:
        """A new C-ordered float64 array."""
        estimate = self.estimate
        assert estimate is not None
        out = np.empty(values.shape)

        def fill(rows: slice) -> None:
            Z = np.ascontiguousarray((values[rows] - estimate.mean) / estimate.scale)
            estimate.law.fill(Z)
            gaps = np.isnan(values[rows])
            out[rows] = np.where(gaps, estimate.mean + estimate.scale * Z, values[rows])

        parallel_map(fill, row_blocks(*values.shape))
        return out

    def _contrast_variances(self, values: np.ndarray, coef: Array) -> Array:
        """Var(x'coef | the observed entries), for each row."""
        assert self.estimate is not None
        missing = np.ascontiguousarray(np.isnan(values))
        return self.estimate.law.contrast_variances(missing, coef * self.estimate.scale)
