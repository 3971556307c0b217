"""What the solvers return."""

from dataclasses import dataclass

from .._util.types import Array


@dataclass(frozen=True, eq=False)
class Solution:
    """A LASSO solution. `gap` is the duality gap over the objective at zero coefficients."""

    coef: Array
    intercept: float
    alpha: float
    gap: float
    converged: bool
    n_iter: int


@dataclass(frozen=True, eq=False)
class SqrtSolution(Solution):
    """A square-root LASSO solution. `sigma` is the root mean square of its residual."""

    sigma: float


@dataclass(frozen=True, eq=False)
class Path:
    """LASSO solutions, one row of `coefs` for each of `alphas`."""

    alphas: Array
    coefs: Array
    intercepts: Array
    gaps: Array
    converged: bool


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """Held-out mean deviance along the path, and what was chosen from it.

    For the Gaussian family that is the mean squared error.
    """

    alphas: Array
    mean: Array
    se: Array
    alpha_min: float
    alpha_1se: float
    rule: str
    n_folds: int
    #: The error to expect from the returned model on fresh rows.
    error: float
    #: Of the returned model on held-out rows: for a binary y, and for survival.
    auc: float | None = None
    concordance: float | None = None
