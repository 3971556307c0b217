"""A validated regression problem, and the calls that run the solver core on it."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._inputs import Array
from ._kernels.solver.core import Solver
from ._results import Path, Solution, SqrtSolution
from ._threads import stop_byte
from .penalty import quantile

MAX_ITER = 100_000
N_ALPHAS = 100


class ConvergenceWarning(UserWarning):
    """A solver stopped before its duality gap reached the tolerance."""


class NotFiniteError(ValueError):
    """The solver's first pass met a NaN, an infinity or an overflow."""


@dataclass(frozen=True, slots=True)
class Settings:
    """The penalty's shape, and how closely to solve."""

    penalty_factor: Array | None = None
    l1_ratio: float = 1.0
    tol: float = 1e-6
    max_iter: int = MAX_ITER
    descent_only: bool = False


class Problem:
    """One objective, open in the solver. Each solve starts from the one before."""

    def __init__(self, n_features: int, settings: Settings) -> None:
        self.n_features = n_features
        self.settings = settings
        self.solver = Solver(
            settings.l1_ratio, settings.tol, settings.max_iter, settings.descent_only, stop_byte()
        )
        # A Gram matrix is used as it is given, so there the penalty is multiplied by n instead.
        self._alpha_unit = 1.0
        # For a Gram matrix of centred data: the means of X, and the mean of y.
        self._means: tuple[Array, float] | None = None

    @classmethod
    def on_data(
        cls, X: np.ndarray, y: Array, weights: Array | None, fit_intercept: bool, settings: Settings
    ) -> "Problem":
        problem = cls(X.shape[1], settings)
        if not problem.solver.open_data(X, y, weights, settings.penalty_factor, fit_intercept):
            raise NotFiniteError("X or y is too large: its squares overflow. Rescale it.")
        return problem

    @classmethod
    def on_gram(
        cls,
        gram: Array,
        correlation: Array,
        response_square: float,
        weight: float,
        n_rows: int,
        settings: Settings,
        means: tuple[Array, float] | None = None,
    ) -> "Problem":
        """X'WX, X'Wy and y'Wy, for `n_rows` weights that sum to `weight`."""
        problem = cls(len(correlation), settings)
        problem.solver.open_gram(
            gram, correlation, response_square, n_rows, settings.penalty_factor
        )
        problem._alpha_unit, problem._means = weight, means
        return problem

    def grid(self, n_alphas: int = N_ALPHAS, eps: float | None = None) -> Array:
        """Penalties from the least that keeps every penalised column out, down to `eps` of it."""
        # Ridge keeps no column out. Like glmnet, start it where l1_ratio = 0.001 would.
        top = self.solver.largest_alpha() / self._alpha_unit / max(self.settings.l1_ratio, 1e-3)
        if eps is None:
            eps = 1e-2 if self.n_features >= self.solver.n_rows else 1e-4
        # Starting just above the top keeps its rounding from letting a column in.
        return top * (1 + 1e-12) * eps ** (np.arange(n_alphas) / max(n_alphas - 1, 1))

    def solve(self, alpha: float) -> Solution:
        coef = np.zeros(self.n_features)
        intercept, gap = self.solver.solve(alpha * self._alpha_unit, coef)
        if self._means is not None:
            intercept = float(self._means[1] - coef @ self._means[0])
        return Solution(coef, intercept, alpha, gap, gap <= self.settings.tol, self.solver.n_iter)

    def path(self, alphas: Array) -> Path:
        """`alphas` must fall."""
        coefs = np.zeros((len(alphas), self.n_features))
        intercepts, gaps = np.empty(len(alphas)), np.empty(len(alphas))
        self.solver.solve_path(alphas * self._alpha_unit, coefs, intercepts, gaps)
        if self._means is not None:
            intercepts = self._means[1] - coefs @ self._means[0]
        return Path(alphas, coefs, intercepts, gaps, bool(gaps.max() <= self.settings.tol))

    def solve_sqrt(self, alpha: float | None) -> SqrtSolution:
        """The square-root LASSO, for a problem on data."""
        alpha = self._pivotal_alpha() if alpha is None else alpha
        coef = np.zeros(self.n_features)
        intercept, gap, sigma = self.solver.solve_sqrt(alpha, coef)
        converged = gap <= self.settings.tol
        return SqrtSolution(coef, intercept, alpha, gap, converged, self.solver.n_iter, sigma)

    def _pivotal_alpha(self) -> float:
        """The quantile rule, in the units of a typical column."""
        norms = np.empty(self.n_features)
        self.solver.column_norms(norms)
        if (factor := self.settings.penalty_factor) is not None:
            norms = norms[factor > 0]
        n_penalised = int(np.count_nonzero(norms))
        if n_penalised == 0:
            return 0.0
        scale = float(norms @ norms / n_penalised) ** 0.5
        return scale * quantile(self.solver.n_rows, n_penalised)


def warn_unless_converged(gap: Any, tol: float) -> None:
    """Called from the public function, once, with the worst of its gaps."""
    if not gap <= tol:
        warnings.warn(
            f"The solver stopped at a relative duality gap of {gap:.2g}, above tol={tol:g}.",
            ConvergenceWarning,
            stacklevel=3,
        )
