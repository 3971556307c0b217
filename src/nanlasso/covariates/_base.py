"""What all covariate models share: reading tables, the guard, and work over row blocks."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from .._inputs.encoding import as_probabilities
from .._inputs.schema import Schema
from .._inputs.tables import read_matrix, read_table, refuse_infinity, write_features, write_table
from .._util.threads import parallel_map, use_threads
from .._util.types import Array
from ._fitted.gaussian import FittedGaussian
from ._outliers.screen import screen

__all__ = ["CovariateModel", "FittedGaussian"]


class CovariateModel(ABC):
    """A Gaussian model of the rows of X. It never sees y.

    A subclass keeps each argument of its constructor in an attribute of the same name.
    """

    schema: Schema | None = None
    estimate: FittedGaussian | None = None

    @abstractmethod
    def _estimate(self, X: np.ndarray) -> FittedGaussian:
        """Estimate the parameters from a validated array with gaps, which must not be changed."""

    @property
    def _guarded(self) -> bool:
        """Whether wild readings are kept out of `_estimate` and of other columns' imputations.

        False for a model that promises the textbook formula.
        """
        return True

    @property
    def fitted(self) -> bool:
        """Whether the model can impute."""
        return self.estimate is not None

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

    def fit(self, X: Any, *, n_threads: int | None = None) -> Self:
        """Estimate the model from a table with gaps."""
        values, schema = read_table(X)
        with use_threads(n_threads, values.size):
            return self._fit_values(values, schema)

    def impute(self, X: Any, *, n_threads: int | None = None) -> Any:
        """A copy of X with each gap replaced by its conditional mean."""
        return self._on_table(self._impute_values, write_table, X, n_threads)

    def conditional_std(self, X: Any, *, n_threads: int | None = None) -> Any:
        """A table like X of each gap's conditional standard deviation, with 0 where observed."""
        return self._on_table(self._conditional_std_values, write_features, X, n_threads)

    def _on_table(
        self,
        method: Callable[[np.ndarray], Array],
        write: Callable[..., Any],
        X: Any,
        n_threads: int | None,
    ) -> Any:
        n_features = len(self._fitted_estimate().mean)
        is_row = self.schema is None and np.ndim(X) == 1
        values, schema = read_matrix(X, Schema(n_features) if is_row else self.schema, "X")
        with use_threads(n_threads, values.size):
            refuse_infinity(values, schema)
            return write(method(values), schema, X)

    # The methods below take validated arrays, for the rest of the package.

    def _fit_values(self, values: np.ndarray, schema: Schema) -> Self:
        self.estimate = self._guarded_estimate(values) if self._guarded else self._estimate(values)
        self.schema = schema
        return self

    def _guarded_estimate(self, values: np.ndarray) -> FittedGaussian:
        screened, fences = screen(values)
        return self._estimate(screened).with_fences(fences)

    def _impute_values(self, values: np.ndarray) -> Array:
        """A new C-ordered float64 array."""
        estimate = self._fitted_estimate(values)
        out = np.empty(values.shape)
        blocks = estimate.blocks(len(values))
        parallel_map(lambda rows: estimate.impute(values[rows], out[rows]), blocks)
        if self.schema is not None and self.schema.categories:
            as_probabilities(out, values, self.schema)
        return out

    def _conditional_std_values(self, values: np.ndarray) -> Array:
        estimate = self._fitted_estimate(values)
        out = np.empty(values.shape)

        def compute(rows: slice) -> None:
            out[rows] = estimate.conditional_std(values[rows])

        parallel_map(compute, estimate.blocks(len(values)))
        return out

    def _contrast_variances(self, values: np.ndarray, coef: Array) -> Array:
        """Var(x'coef | the observed entries), for each row."""
        estimate = self._fitted_estimate(values)
        blocks = estimate.blocks(len(values))
        parts = parallel_map(lambda rows: estimate.contrast_variances(values[rows], coef), blocks)
        return np.concatenate(parts)

    def _fitted_estimate(self, values: np.ndarray | None = None) -> FittedGaussian:
        """The parameters, once they are known to exist and to suit `values`."""
        if self.estimate is None:
            raise ValueError(f"This {type(self).__name__} model is not fitted: call fit(X) first.")
        if values is not None and values.shape[1] != len(self.estimate.mean):
            raise ValueError(
                f"X has {values.shape[1]} columns, but the model has {len(self.estimate.mean)}."
            )
        return self.estimate


def _brief(value: Any) -> str:
    """An argument's repr, or the shape of an array."""
    shape = (len(value),) if isinstance(value, list) else getattr(value, "shape", ())
    return f"<{' x '.join(map(str, shape))} array>" if shape else repr(value)
