"""Sparse linear regression for data with missing covariates."""

from importlib import import_module
from types import ModuleType

from . import covariates as covariates
from ._fit import fit as fit
from ._impute import impute as impute
from ._model import Fit as Fit
from ._model import load as load
from ._problem import ConvergenceWarning as ConvergenceWarning
from ._solve import lasso as lasso
from ._solve import lasso_path as lasso_path
from ._solve import lasso_path_gram as lasso_path_gram
from ._solve import sqrt_lasso as sqrt_lasso
from ._stability import Stability as Stability
from ._stability import stability_selection as stability_selection
from .covariates._adjacency import markov_blanket as markov_blanket

__version__ = "0.1.0"

_LAZY_MODULES = ("dask", "penalty", "plot", "simulate", "sklearn")


def __getattr__(name: str) -> ModuleType:
    if name in _LAZY_MODULES:
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
