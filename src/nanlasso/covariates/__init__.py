"""Models of the covariates. Each is fitted once and then imputes any rows."""

from ._ar1 import AR1
from ._auto import Auto
from ._base import CovariateModel
from ._dense import Dense
from ._factor import Factor
from ._gaussian import Gaussian
from ._graph import Graph
from ._independent import Independent
from ._limits.rules import Limit

__all__ = [
    "AR1",
    "Auto",
    "CovariateModel",
    "Dense",
    "Factor",
    "Gaussian",
    "Graph",
    "Independent",
    "Limit",
]
