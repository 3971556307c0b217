"""Gaussian models of the covariates. Each is fitted once and then imputes any rows."""

from ._auto import Auto
from ._base import CovariateModel
from ._independent import Independent

__all__ = [
    "Auto",
    "CovariateModel",
    "Independent",
]
