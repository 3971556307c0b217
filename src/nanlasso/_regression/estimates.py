"""What a fit holds. `Fit` adds what can be done with it."""

from dataclasses import dataclass, field

import numpy as np

from .._inputs.schema import Level, Schema
from .._missingness.report import Missingness
from .._solver.families import FamilyName
from .._solver.results import CrossValidation, Path
from .._util.types import Array, Indices
from .._util.validation import require, require_array
from ..covariates._base import CovariateModel
from .penalised import Method
from .survival import BaselineHazard

#: What exp(coef) is called.
RATIOS = {"binomial": "odds_ratio", "poisson": "rate_ratio", "cox": "hazard_ratio"}


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Estimates:
    #: In the units of X, and on the scale of the linear predictor.
    coef: Array
    #: For Cox, what gives the average training row a relative risk of 1.
    intercept: float
    #: The shift in the linear predictor where a column is missing. Mostly zeros.
    missing_effects: Array = field(default_factory=lambda: np.zeros(0))
    family: FamilyName = "gaussian"
    #: The labels of a binary y. The second one's probability is modelled.
    classes: tuple[Level, ...] = ()
    has_offset: bool = False
    #: For Poisson, what stands for `coef` in the variance of a row's predictor: see `links`.
    variance_coef: Array | None = None
    baseline: BaselineHazard | None = None
    covariates: CovariateModel
    #: What the missing entries were found to depend on, and what was done about it.
    missingness: Missingness = field(default_factory=Missingness)
    schema: Schema

    alpha: float
    method: Method
    l1_ratio: float
    #: None without `debias`, else "plain", "relaxed" or "reweighted".
    refit: str | None
    #: Whether `debias` weighted the rows by their imputation variance.
    variance_weighted: bool
    gap: float
    converged: bool
    #: In the units of X. None unless the penalty came from cross-validation.
    path: Path | None
    cv: CrossValidation | None
    #: The residual standard deviation; for other families, the root of the deviance per freedom.
    sigma: float
    #: The mean deviance with no column, to set beside `cv.error`.
    null_error: float | None = None

    missing_rates: Array
    #: Each completed column's standard deviation, so `coef * scales` compares across columns.
    scales: Array
    #: For each indicator, the rows that have its level. None if X has no category.
    level_counts: Array | None = None
    n_rows: int
    #: The rows in the regression: those with a response and a positive weight.
    n_rows_used: int
    n_rows_without_response: int
    n_groups: int | None = None
    weighted: bool = False
    #: Whether X was a sparse matrix.
    sparse: bool = False
    #: What the `DataWarning` said of values that may not mean what they were read as.
    findings: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not len(self.missing_effects):
            object.__setattr__(self, "missing_effects", np.zeros(self.coef.shape))

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.schema.feature_names

    @property
    def selected(self) -> Indices:
        """The positions of the nonzero coefficients."""
        return np.flatnonzero(self.coef)

    @property
    def selected_names(self) -> tuple[str, ...]:
        return tuple(self.feature_names[j] for j in self.selected)

    @property
    def ranked(self) -> Indices:
        """The positions of the nonzero coefficients, with the largest standardised effect first."""
        used = self.selected
        return used[np.argsort(-np.abs(self.coef * self.scales)[used], kind="stable")]

    def table(self) -> dict[str, list[str] | Array]:
        """The selected columns, largest effect first, and then the intercept, for `DataFrame`.

        "per_sd" is the coefficient times the column's standard deviation. A family with a log or
        logit link also has exp(coef), as "odds_ratio", "rate_ratio" or "hazard_ratio".
        """
        order = self.ranked
        table: dict[str, list[str] | Array] = {
            "column": [*(self.feature_names[j] for j in order), "(intercept)"],
            "coef": np.append(self.coef[order], self.intercept),
            "per_sd": np.append((self.coef * self.scales)[order], 0),
            "missing": np.append(self.missing_rates[order], 0),
        }
        if self.family in RATIOS:
            with np.errstate(over="ignore"):
                table[RATIOS[self.family]] = np.append(np.exp(self.coef[order]), np.nan)
        return table

    def validate(self) -> None:
        """Raise ValueError unless the parts agree with one another. `load` calls this."""
        p = self.schema.n_features
        require(self.scales.shape == self.missing_rates.shape == (p,), "scales")
        require(self.level_counts is None or self.level_counts.shape == (p,), "level_counts")
        require_array(self.coef, (p,), "coef")
        require_array(self.missing_effects, (p,), "missing_effects")
        if self.variance_coef is not None:
            require_array(self.variance_coef, (p,), "variance_coef")
        require(np.isfinite(self.intercept), "intercept")
        require((self.family == "cox") == (self.baseline is not None), "baseline")
        require(len(self.classes) == 2 * (self.family == "binomial"), "classes")
        distribution = self.covariates.distribution
        require(distribution and distribution.n_features == p, "covariate model")
        if path := self.path:
            require(path.alphas.shape == path.intercepts.shape == path.gaps.shape, "path")
            require_array(path.coefs, (path.alphas.size, p), "path", finite=False)
        if cv := self.cv:
            require(cv.alphas.shape == cv.mean.shape == cv.se.shape, "cv")
