"""scikit-learn estimators that accept gaps. Their parameters are those of `nanlasso.fit`.

A data frame is read as everywhere in nanlasso: categorical columns become indicators, and columns
are later matched by name.
"""

from contextlib import suppress
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ._inputs.arrays import as_array
from ._inputs.encoding import as_frame, is_frame
from ._inputs.parsed import Table
from ._inputs.schema import Schema
from ._inputs.tables import read_table
from ._regression.fit import fit
from ._util.threads import use_threads
from ._util.types import Array
from .covariates._resolve import fitted_model

__all__ = ["ConditionalImputer", "ImputedLasso", "ImputedLassoCV", "ImputedSqrtLasso"]


class _AcceptsGaps(BaseEstimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _validate(self, X: Any, schema: Schema | None = None, min_rows: int = 1) -> Any:
        """X for the rest of the package. Without the schema of a fit, note its columns."""
        if schema is not None and (is_frame(X) or schema.names is not None):
            return X
        if (frame := as_frame(X, "X")) is not None:
            self.n_features_in_ = len(frame.names)
            self.feature_names_in_ = np.array(frame.names, dtype=object)
            return X
        # scikit-learn would read the values under a mask, and knows no pd.NA. What is of no type
        # that we read is left for it to refuse, as its checks want its own words.
        with suppress(TypeError):
            X = as_array(X, "X")
            if X.dtype.kind in "OU" and X.ndim == 2 and X.size:
                X = read_table(X)[0]
        return validate_data(
            self,
            X,
            reset=schema is None,
            dtype=[np.float64, np.float32],
            ensure_all_finite=False,
            ensure_min_samples=min_rows,
        )


class ConditionalImputer(TransformerMixin, _AcceptsGaps):
    """Replace each gap by its conditional mean. The fitted covariate model is `covariates_`.

    The output is numeric: a categorical column becomes its indicators.
    """

    def __init__(self, covariates: Any = "auto", *, n_threads: int | None = None) -> None:
        self.covariates = covariates
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        return self._impute(self._fit(X))

    def transform(self, X: Any) -> Array:
        check_is_fitted(self, "covariates_")
        return self._impute(Table.read(self._validate(X, self._schema), self._schema))

    def _fit(self, X: Any) -> Table:
        table = Table.read(self._validate(X))
        self._schema = table.schema
        with use_threads(self.n_threads, table.values.size):
            self.covariates_ = fitted_model(self.covariates, table)
        return table

    def _impute(self, table: Table) -> Array:
        with use_threads(self.n_threads, table.values.size):
            return self.covariates_.given(table).mean()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self, "covariates_")
        names = self._schema.feature_names
        if input_features is not None:
            if len(input_features) != self.n_features_in_:
                raise ValueError(
                    f"input_features should have length equal to {self.n_features_in_}."
                )
            if self._schema.names is None:
                names = tuple(input_features)
            elif tuple(input_features) != self._schema.names:
                raise ValueError("input_features is not equal to feature_names_in_.")
        return np.array(names, dtype=object)


class _Regressor(RegressorMixin, _AcceptsGaps):
    """After `fit`, `result_` is the whole `Fit`, with its summary, path and covariate model."""

    n_threads: int | None

    def _fit(self, X: Any, y: Any, min_rows: int = 1, **options: Any) -> Self:
        X = self._validate(X, min_rows=min_rows)
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        if np.asarray(y).ndim == 2:
            column_or_1d(y, warn=True)
        self.result_ = fit(X, y, family="gaussian", **self.get_params(deep=False) | options)
        self.coef_, self.intercept_ = self.result_.coef, self.result_.intercept
        self.alpha_, self.sigma_ = self.result_.alpha, self.result_.sigma
        self.covariates_ = self.result_.covariates
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self, "result_")
        X = self._validate(X, self.result_.schema)
        return self.result_.predict(X, n_threads=self.n_threads)


class ImputedLasso(_Regressor):
    """The LASSO or elastic net at one penalty, on imputed and standardised columns."""

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        covariates: Any = "auto",
        l1_ratio: float = 1.0,
        penalty_factor: Any = None,
        standardize: bool = True,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        n_threads: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.covariates = covariates
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, y, sample_weight=sample_weight)


class ImputedLassoCV(_Regressor):
    """The LASSO or elastic net, with the penalty `alpha_` chosen by cross-validation."""

    def __init__(
        self,
        *,
        covariates: Any = "auto",
        cv: Any = 5,
        rule: str = "min",
        debias: bool = False,
        l1_ratio: float = 1.0,
        penalty_factor: Any = None,
        standardize: bool = True,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        random_state: Any = 0,
        n_threads: int | None = None,
    ) -> None:
        self.covariates = covariates
        self.cv = cv
        self.rule = rule
        self.debias = debias
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.random_state = random_state
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        seed = check_random_state(None) if self.random_state is None else self.random_state
        cv = 5 if self.cv is None else self.cv
        return self._fit(
            X, y, min_rows=2, sample_weight=sample_weight, groups=groups, cv=cv, random_state=seed
        )


class ImputedSqrtLasso(_Regressor):
    """The square-root LASSO. Its default penalty needs no tuning, and `sigma_` is the noise.

    For weights, use `nanlasso.fit`. scikit-learn counts a weight as that many rows, which would
    make the default penalty depend on the weights' units.
    """

    def __init__(
        self,
        alpha: float | None = None,
        *,
        covariates: Any = "auto",
        penalty_factor: Any = None,
        standardize: bool = True,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        n_threads: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.covariates = covariates
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any) -> Self:
        return self._fit(X, y, method="sqrt")
