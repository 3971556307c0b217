"""Sparse linear regression for data with missing covariates."""

from importlib import import_module
from types import ModuleType

from . import covariates as covariates
from ._impute import impute as impute
from .covariates._adjacency import markov_blanket as markov_blanket
from ._model import Fit as Fit
from ._model import load as load

__version__ = "0.1.0"

_LAZY_MODULES = ("dask", "penalty", "plot", "simulate", "sklearn")


def __getattr__(name: str) -> ModuleType:
    if name in _LAZY_MODULES:
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
