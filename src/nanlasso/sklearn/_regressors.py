"""The regressors, which minimise squared error whatever y holds."""

from typing import Any, Self

from sklearn.base import RegressorMixin

from .._util.types import Array, PenaltyFactors, TableLike, VectorLike
from ..covariates._limits.options import Censoring
from ._base import Covariates, CrossValidated, LinearModel


class _Regressor(RegressorMixin, LinearModel):
    def _regress(self, X: TableLike, y: VectorLike, min_rows: int = 1, **options: Any) -> Self:
        X = self._validate(X, min_rows=min_rows)
        self._check_target(y)
        self._fit(X, y, family="gaussian", **options)
        self.intercept_, self.sigma_ = self.result_.intercept, self.result_.sigma
        return self

    def predict(self, X: TableLike) -> Array:
        return self._predict(X)


class ImputedLasso(_Regressor):
    """The LASSO or elastic net at one penalty, on imputed and standardised columns."""

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        covariates: Covariates = "auto",
        censored: Censoring = "auto",
        l1_ratio: float = 1.0,
        penalty_factor: PenaltyFactors | None = None,
        standardize: bool = True,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        n_threads: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.covariates = covariates
        self.censored = censored
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.n_threads = n_threads

    def fit(self, X: TableLike, y: VectorLike, sample_weight: VectorLike | None = None) -> Self:
        return self._regress(X, y, sample_weight=sample_weight)


class ImputedLassoCV(_Regressor, CrossValidated):
    """The LASSO or elastic net, with the penalty `alpha_` chosen by cross-validation."""

    def fit(
        self,
        X: TableLike,
        y: VectorLike,
        sample_weight: VectorLike | None = None,
        groups: VectorLike | None = None,
    ) -> Self:
        return self._regress(X, y, min_rows=2, **self._search(sample_weight, groups))


class ImputedSqrtLasso(_Regressor):
    """The square-root LASSO. Its default penalty needs no tuning, and `sigma_` is the noise.

    For weights, use `nanlasso.fit`. scikit-learn counts a weight as that many rows, which would
    make the default penalty depend on the weights' units.
    """

    def __init__(
        self,
        alpha: float | None = None,
        *,
        covariates: Covariates = "auto",
        censored: Censoring = "auto",
        penalty_factor: PenaltyFactors | None = None,
        standardize: bool = True,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        n_threads: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.covariates = covariates
        self.censored = censored
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.n_threads = n_threads

    def fit(self, X: TableLike, y: VectorLike) -> Self:
        return self._regress(X, y, method="sqrt")
