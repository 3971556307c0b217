"""scikit-learn estimators that accept gaps. Their parameters are those of `nanlasso.fit`.

A data frame is read as everywhere in nanlasso: categorical columns become indicators, and columns
are later matched by name. A grid may vary a covariate model's arguments, as `covariates__rank`.
"""

from ._classifier import ImputedLogisticCV
from ._imputer import ConditionalImputer
from ._regressors import ImputedLasso, ImputedLassoCV, ImputedSqrtLasso

__all__ = [
    "ConditionalImputer",
    "ImputedLasso",
    "ImputedLassoCV",
    "ImputedLogisticCV",
    "ImputedSqrtLasso",
]
