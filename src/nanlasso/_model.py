"""The fitted regression that `fit` returns."""

from dataclasses import dataclass
from typing import Any

from ._inputs import Array, Schema, read_table
from ._results import CrossValidation, Path
from ._threads import use_threads
from .covariates._base import CovariateModel


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit:
    """A sparse linear model, with the covariate model that fills the gaps in its rows."""

    coef: Array
    intercept: float
    alpha: float
    sigma: float
    gap: float
    converged: bool
    covariates: CovariateModel
    #: In the units of X. None unless the penalty came from cross-validation.
    path: Path | None
    cv: CrossValidation | None
    #: "lasso" or "sqrt"
    method: str
    l1_ratio: float
    #: None without `debias`, else "plain", "relaxed" or "reweighted".
    refit: str | None
    #: Whether `debias` weighted the rows by their imputation variance.
    variance_weighted: bool
    schema: Schema
    missing_rates: Array
    #: Each completed column's standard deviation, so `coef * scales` compares across columns.
    scales: Array
    n_rows: int
    #: The rows in the regression: those with a response and a positive weight.
    n_rows_used: int
    n_rows_without_response: int

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.schema.feature_names

    def predict(self, X: Any, *, n_threads: int | None = None) -> Array:
        """The fitted response for each row of X, which may have gaps."""
        values, _ = read_table(X, self.schema)
        with use_threads(n_threads):
            return self.covariates._impute_values(values) @ self.coef + self.intercept
