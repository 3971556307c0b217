"""Sparse linear regression for data with missing covariates."""

from importlib import import_module
from types import ModuleType

from . import covariates as covariates
from ._inference.draw import draw
from ._inference.infer import infer
from ._inference.pool import pool
from ._inference.result import Inference, JointTest
from ._inference.stability import Stability, stability_selection
from ._missingness.report import Missingness
from ._regression.fit import fit
from ._regression.result import Fit, load
from ._solver.api import lasso, lasso_path, lasso_path_gram, sqrt_lasso
from ._solver.problem import ConvergenceWarning
from ._solver.results import CrossValidation, Path, Solution, SqrtSolution
from ._util.warn import DataWarning
from .covariates._graphs.adjacency import markov_blanket
from .covariates._impute import impute

__version__ = "0.1.0"

__all__ = [  # noqa: RUF022 (the manual lists them in this order)
    "fit",
    "load",
    "impute",
    "infer",
    "draw",
    "pool",
    "stability_selection",
    "lasso",
    "lasso_path",
    "lasso_path_gram",
    "sqrt_lasso",
    "markov_blanket",
    "Fit",
    "Missingness",
    "Inference",
    "JointTest",
    "Stability",
    "Solution",
    "SqrtSolution",
    "Path",
    "CrossValidation",
    "ConvergenceWarning",
    "DataWarning",
]

_LAZY_MODULES = ("dask", "penalty", "plot", "simulate", "sklearn")


def __getattr__(name: str) -> ModuleType:
    if name in _LAZY_MODULES:
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
