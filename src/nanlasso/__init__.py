"""Sparse linear regression for data with missing covariates."""

from importlib import import_module
from types import ModuleType

from . import covariates as covariates
from ._inference.stability import Stability as Stability
from ._inference.stability import stability_selection as stability_selection
from ._regression.fit import fit as fit
from ._regression.result import Fit as Fit
from ._regression.result import load as load
from ._solver.api import lasso as lasso
from ._solver.api import lasso_path as lasso_path
from ._solver.api import lasso_path_gram as lasso_path_gram
from ._solver.api import sqrt_lasso as sqrt_lasso
from ._solver.problem import ConvergenceWarning as ConvergenceWarning
from ._solver.results import CrossValidation as CrossValidation
from ._solver.results import Path as Path
from ._solver.results import Solution as Solution
from ._solver.results import SqrtSolution as SqrtSolution
from .covariates._graphs.adjacency import markov_blanket as markov_blanket
from .covariates._impute import impute as impute

__version__ = "0.1.0"

_LAZY_MODULES = ("dask", "penalty", "plot", "simulate", "sklearn")


def __getattr__(name: str) -> ModuleType:
    if name in _LAZY_MODULES:
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
