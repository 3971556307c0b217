"""What the estimators share: reading X, nested parameters, and the call to `fit`."""

import inspect
import sys
from contextlib import suppress
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from .._inputs.arrays import as_array
from .._inputs.encoding import as_frame, is_frame
from .._inputs.parsed import Table
from .._inputs.schema import Schema
from .._inputs.sparse import is_sparse
from .._inputs.tables import is_matrix
from .._regression.fit import fit
from .._regression.result import Fit
from .._util.types import Array, FoldsLike, PenaltyFactors, Seed, TableLike, VectorLike
from ..covariates._base import CovariateModel
from ..covariates._limits.options import Censoring

Covariates = Literal["auto"] | CovariateModel
NESTED = "covariates__"


class AcceptsGaps(BaseEstimator):
    covariates: Covariates
    n_threads: int | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    # The models have no get_params of their own, or `clone` would discard a fitted one's fit.
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        nested = _arguments(self.covariates) if deep else {}
        return super().get_params(deep) | {NESTED + name: nested[name] for name in nested}

    def set_params(self, **params: Any) -> Self:
        nested = {
            key.removeprefix(NESTED): params.pop(key) for key in list(params) if NESTED in key
        }
        super().set_params(**params)
        arguments = _arguments(self.covariates)
        if unknown := sorted(nested.keys() - arguments.keys()):
            raise ValueError(
                f"covariates={self.covariates!r} has no parameter {unknown[0]!r}. Set covariates "
                "to a model that has, such as covariates.Factor() for rank."
            )
        if any(value is not arguments[name] for name, value in nested.items()):
            kind: Any = type(self.covariates)
            self.covariates = kind(**arguments | nested)
        return self

    def _validate(self, X: Any, schema: Schema | None = None, min_rows: int = 1) -> Any:
        """X for the rest of the package. Without the schema of a fit, note its columns."""
        if schema is not None and (is_frame(X) or schema.names is not None):
            return X
        width = None if schema is None else schema.n_columns
        if is_matrix(X) and len(X) >= min_rows and width in (None, X.shape[1]):
            # scikit-learn has nothing to refuse here, and takes longer to look than we to predict.
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            return X
        if (frame := as_frame(X, "X")) is not None:
            self.n_features_in_ = len(frame.names)
            self.__dict__.pop("feature_names_in_", None)
            if not hasattr(X, "iloc") or all(isinstance(label, str) for label in X.columns):
                self.feature_names_in_ = np.array(frame.names, dtype=object)
            return X
        # scikit-learn would read the values under a mask, and knows no pd.NA or "<0.5". What is of
        # no type that we read is left for it to refuse, as its checks want its own words.
        cells = None
        with suppress(TypeError):
            X = X if is_sparse(X) else as_array(X, "X")
            if X.dtype.kind in "OU" and X.ndim == 2 and X.size:
                cells, X = X, Table.read(X).values
        checked = validate_data(
            self,
            X,
            reset=schema is None,
            accept_sparse=True,
            dtype=[np.float64, np.float32],
            ensure_all_finite=False,
            ensure_min_samples=min_rows,
        )
        return checked if cells is None else cells


def _arguments(model: object) -> dict[str, Any]:
    if not isinstance(model, CovariateModel):
        return {}
    return {name: getattr(model, name) for name in inspect.signature(type(model)).parameters}


class LinearModel(AcceptsGaps):
    """After `fit`, `result_` is the whole `Fit`, with its summary, path and covariate model."""

    result_: Fit

    def _check_target(self, y: Any) -> None:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        if np.asarray(y).ndim == 2:
            column_or_1d(y, warn=True)

    def _fit(self, X: Any, y: Any, **options: Any) -> Self:
        result = self.result_ = fit(X, y, **self.get_params(deep=False) | options)
        self.alpha_, self.covariates_ = result.alpha, result.covariates
        return self

    def _predict(self, X: TableLike) -> Array:
        check_is_fitted(self, "result_")
        X = self._validate(X, self.result_.schema)
        return self.result_.predict(X, n_threads=self.n_threads)

    @property
    def coef_(self) -> Array:
        """One for each of `result_.feature_names`, so a category may have several."""
        check_is_fitted(self, "result_")
        coef = self.result_.coef
        # scikit-learn's selectors need a value for each column of X, and turn to
        # feature_importances_ only if they find no coef_.
        caller = sys._getframe(1).f_globals.get("__name__", "")
        if len(coef) != self.n_features_in_ and caller.startswith("sklearn.feature_selection"):
            raise AttributeError("coef_ has several values for a category.")
        return coef[None] if self.result_.family == "binomial" else coef

    @property
    def feature_importances_(self) -> Array:
        """For each column of X, the largest size among its coefficients."""
        check_is_fitted(self, "result_")
        starts = [span.start for _, span in self.result_.schema.spans]
        return np.maximum.reduceat(np.abs(self.result_.coef), starts)


class CrossValidated(LinearModel):
    # Under metadata routing, groups arrive unasked, as they do at a group splitter.
    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        *,
        covariates: Covariates = "auto",
        censored: Censoring = "auto",
        cv: FoldsLike | None = 5,
        rule: Literal["min", "1se"] = "min",
        debias: bool = False,
        l1_ratio: float = 1.0,
        penalty_factor: PenaltyFactors | None = None,
        standardize: bool = True,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        random_state: Seed = 0,
        n_threads: int | None = None,
    ) -> None:
        self.covariates = covariates
        self.censored = censored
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

    def _search(self, weights: VectorLike | None, groups: VectorLike | None) -> dict[str, Any]:
        """The arguments of `fit` for the folds. None means what it does in scikit-learn."""
        seed = check_random_state(None) if self.random_state is None else self.random_state
        cv = 5 if self.cv is None else self.cv
        return {"sample_weight": weights, "groups": groups, "cv": cv, "random_state": seed}
