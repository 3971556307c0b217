"""Simulated covariates, responses and gaps, with the truth on hand.

`regression` makes a whole problem in one call. The other functions are its parts. `random_state`
is a seed, a numpy Generator, or None for fresh draws. One seed may be given to every part: each
draws from a stream of its own.
"""

from dataclasses import dataclass
from math import ceil, sqrt

import numpy as np
from numpy.typing import ArrayLike

from .._util.types import Array
from ._designs import Design, FactorDesign, GraphDesign, ar1, banded, factor, grid, hub, independent
from ._masks import block_mask, hide, mcar_mask, value_mask
from ._streams import Seed, stream

__all__ = [
    "Design",
    "FactorDesign",
    "GraphDesign",
    "Problem",
    "ar1",
    "banded",
    "block_mask",
    "coefficients",
    "factor",
    "grid",
    "hide",
    "hub",
    "independent",
    "mcar_mask",
    "regression",
    "response",
    "value_mask",
]


def coefficients(
    p: int, sparsity: int | None = None, *, scattered: bool = False, random_state: Seed = 0
) -> Array:
    """The paper's coefficients: the first `sparsity` are 1, ceil(sqrt(p)) of them by default.

    With `scattered`, their places and signs are random.
    """
    sparsity = ceil(sqrt(p)) if sparsity is None else sparsity
    if not 0 <= sparsity <= p:
        raise ValueError(f"sparsity must be between 0 and p = {p}, not {sparsity}.")
    coef = np.zeros(p)
    if scattered:
        rng = stream(random_state, "coefficients")
        coef[rng.choice(p, sparsity, replace=False)] = rng.choice([-1.0, 1.0], sparsity)
    else:
        coef[:sparsity] = 1
    return coef


def response(X: ArrayLike, coef: ArrayLike, sigma: float = 1.0, random_state: Seed = 0) -> Array:
    """X @ coef plus normal noise, for a complete X."""
    signal = np.asarray(X) @ np.asarray(coef)
    return signal + stream(random_state, "noise").normal(0, sigma, len(signal))


@dataclass(frozen=True, eq=False)
class Problem:
    """`X` has gaps. `y` came from `complete` and `coef`."""

    X: Array
    y: Array
    coef: Array
    complete: Array
    design: Design


def regression(
    n: int,
    design: Design | int,
    *,
    observed_fraction: ArrayLike = 0.8,
    sparsity: int | None = None,
    scattered: bool = False,
    sigma: float = 1.0,
    random_state: Seed = 0,
) -> Problem:
    """A sparse linear model on n rows, with entries missing completely at random.

    An integer `design` stands for that many independent columns.
    """
    if not isinstance(design, Design):
        design = independent(design)
    complete = design.sample(n, random_state)
    p = complete.shape[1]
    coef = coefficients(p, sparsity, scattered=scattered, random_state=random_state)
    X = hide(complete, mcar_mask((n, p), observed_fraction, random_state))
    return Problem(X, response(complete, coef, sigma, random_state), coef, complete, design)
