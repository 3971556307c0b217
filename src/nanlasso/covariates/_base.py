"""What all covariate models share: reading tables, the guard, and work over row blocks."""

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from .._inputs.parsed import Table
from .._inputs.schema import Schema
from .._inputs.splits import read_groups
from .._inputs.tables import read_matrix, refuse_infinity, write_features, write_table
from .._util.threads import use_threads
from .._util.types import Array, Indices, TableLike, VectorLike
from ._conditional import Conditional
from ._fitted.average import Average
from ._fitted.base import Distribution
from ._fitted.gaussian import FittedGaussian
from ._fitted.leading import Leading
from ._limits.options import Censoring
from ._outliers.screen import screen

__all__ = ["Average", "CovariateModel", "FittedGaussian"]


class CovariateModel(ABC):
    """A Gaussian model of the rows of X. It never sees y.

    A subclass keeps each argument of its constructor in an attribute of the same name.
    """

    schema: Schema | None = None
    distribution: Distribution | None = None

    @abstractmethod
    def _estimate(self, X: np.ndarray) -> FittedGaussian:
        """Estimate the parameters from a validated array with NaN, which must not be changed."""

    @property
    def _guarded(self) -> bool:
        """Whether outliers are kept out of `_estimate` and of other columns' imputations.

        False for a model that promises the textbook formula.
        """
        return True

    @property
    def fitted(self) -> bool:
        """Whether the model can impute."""
        return self.distribution is not None

    def describe(self) -> str:
        """One line for a summary: the family and its setting."""
        return type(self).__name__

    def __repr__(self) -> str:
        arguments = [
            f"{name}={_brief(getattr(self, name))}"
            for name, parameter in inspect.signature(type(self)).parameters.items()
            if _brief(getattr(self, name, parameter.default)) != _brief(parameter.default)
        ]
        call = f"{type(self).__name__}({', '.join(arguments)})"
        return f"<{call}, fitted: {self.describe()}>" if self.fitted else call

    def fit(
        self,
        X: TableLike | Table,
        *,
        censored: Censoring = "auto",
        groups: VectorLike | None = None,
        n_threads: int | None = None,
    ) -> Self:
        """Estimate the model from a table with missing entries, or from a parsed `Table`.

        Rows with one label in `groups`, such as a subject's replicates, are held out together.
        """
        table = X if isinstance(X, Table) else Table.read(X)
        codes = read_groups(groups, X, len(table))
        with use_threads(n_threads, table.values.size):
            self.distribution = self._screened_estimate(table.values, codes)
        self.schema = table.schema
        return self

    def leading(self, schema: Schema) -> Self:
        """The model of the first columns, which `schema` names, with the rest integrated out."""
        model = copy.copy(self)
        model.distribution = Leading(self._fitted_distribution(), schema.n_features)
        model.schema = schema
        return model

    def impute(self, X: TableLike, *, n_threads: int | None = None) -> Any:
        """A copy of X with each missing entry replaced by its conditional mean."""
        return self._on_table(Conditional.mean, write_table, X, n_threads)

    def conditional_std(self, X: TableLike, *, n_threads: int | None = None) -> Any:
        """A table like X of conditional standard deviations, with 0 at the observed entries."""
        return self._on_table(Conditional.std, write_features, X, n_threads)

    def given(self, table: Table) -> Conditional:
        """The rows of a parsed table under this model, for the rest of the package."""
        return Conditional(self._fitted_distribution(), table)

    def _on_table(
        self,
        method: Callable[[Conditional], Array],
        write: Callable[..., Any],
        X: Any,
        n_threads: int | None,
    ) -> Any:
        n_features = self._fitted_distribution().n_features
        is_row = self.schema is None and np.ndim(X) == 1
        values, schema = read_matrix(X, Schema(n_features) if is_row else self.schema, "X")
        with use_threads(n_threads, values.size):
            refuse_infinity(values, schema)
            return write(method(self.given(Table(values, schema))), schema, X)

    def _screened_estimate(self, values: np.ndarray, groups: Indices | None) -> Distribution:
        """`_estimate`, without the outliers if the model is guarded."""
        return self._guarded_estimate(values) if self._guarded else self._estimate(values)

    def _guarded_estimate(self, values: np.ndarray) -> FittedGaussian:
        screened, fences = screen(values)
        return self._estimate(screened).with_fences(fences)

    def _fitted_distribution(self) -> Any:
        if self.distribution is None:
            raise ValueError(f"This {type(self).__name__} model is not fitted: call fit(X) first.")
        return self.distribution


def _brief(value: Any) -> str:
    """An argument's repr, or the shape of an array."""
    shape = (len(value),) if isinstance(value, list) else getattr(value, "shape", ())
    return f"<{' x '.join(map(str, shape))} array>" if shape else repr(value)
