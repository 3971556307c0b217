"""A validated regression problem, and the calls that run the solver core on it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .._inputs.penalty_factors import read_penalty_factor
from .._kernels.solver.core import Solver
from .._kernels.solver.crew import Crew
from .._util import options as _options
from .._util.threads import lend_helpers, stop_byte, thread_budget
from .._util.types import Array, Indices
from .._util.warn import warn
from ..penalty import quantile
from .families import GAUSSIAN, Cox, Family
from .results import Path, Solution, SqrtSolution
from .review import Data, Reviewer, trusts
from .risk_sets import falling_order
from .separation import LEAST_RANGE, best_direction, recedes
from .separation import SeparationError as SeparationError
from .svd import Found

if TYPE_CHECKING:
    from scipy.sparse import csc_array

MAX_ITER = 100_000
N_ALPHAS = 100


class ConvergenceWarning(UserWarning):
    """A solver stopped before its duality gap reached the tolerance."""


class NotFiniteError(ValueError):
    """The solver's first pass met a NaN, an infinity, an overflow or an underflow."""


@dataclass(frozen=True, slots=True)
class Settings:
    """The loss, the penalty's shape, and how closely to solve."""

    penalty_factor: Array | None = None
    l1_ratio: float = 1.0
    tol: float = 1e-6
    max_iter: int = MAX_ITER
    descent_only: bool = False
    family: Family = GAUSSIAN

    @classmethod
    def read(
        cls,
        X: Any,
        n_features: int,
        penalty_factor: Any,
        l1_ratio: float,
        tol: float,
        solver: str = "auto",
        max_iter: int = MAX_ITER,
        family: Family = GAUSSIAN,
    ) -> "Settings":
        """From a public call's arguments. X, or its schema, names the columns."""
        return cls(
            read_penalty_factor(penalty_factor, X, n_features),
            _options.number(l1_ratio, "l1_ratio", 0, 1),
            _options.number(tol, "tol"),
            _options.count(max_iter, "max_iter"),
            _options.choice(solver, "solver", ("auto", "cd")) == "cd",
            family,
        )


@dataclass(frozen=True, slots=True)
class Gram:
    """X'WX, X'Wy and y'Wy, for `n_rows` weights that sum to `weight`."""

    XtX: Array
    Xty: Array
    yty: float
    weight: float
    n_rows: int
    #: The means of X and the mean of y, if they were taken out.
    means: tuple[Array, float] | None = None


@dataclass(frozen=True, slots=True)
class SparsePath:
    """Solutions on the `columns` that any of them uses, with a row of `coefs` for each."""

    columns: Indices
    coefs: Array
    intercepts: Array
    gaps: Array


class Problem:
    """One objective, open in the solver. Each solve starts from the one before."""

    def __init__(self, n_features: int, settings: Settings) -> None:
        self.n_features = n_features
        self.settings = settings
        self._solver = Solver(
            settings.l1_ratio, settings.tol, settings.max_iter, settings.descent_only
        )
        self._helpers = 0
        self._crew: Crew | None = None
        # A Gram matrix is used as it is given, so there the penalty is multiplied by n instead.
        self._alpha_unit = 1.0
        self._means: tuple[Array, float] | None = None
        self._source: Data | Array
        self._offset: Array | None = None
        self._has_optimum = False

    @property
    def solver(self) -> Solver:
        """The kernel, with the stop byte and the threads of whichever task calls it now."""
        if (helpers := thread_budget() - 1) != self._helpers:
            self._helpers, self._crew = helpers, Crew(helpers, lend_helpers) if helpers else None
        self._solver.watch(stop_byte(), self._crew)
        return self._solver

    @classmethod
    def on_data(
        cls,
        X: "np.ndarray | csc_array",
        y: Array,
        weights: Array | None,
        fit_intercept: bool,
        settings: Settings,
        offset: Array | None = None,
        memory: float = 0.0,
    ) -> "Problem":
        """X is as `read_complete` or `read_sparse` gives it. `memory` replaces the default cap."""
        problem, family, intercept = cls(X.shape[1], settings), settings.family, 0.0
        solver, y = problem.solver, np.ascontiguousarray(y)
        if isinstance(X, np.ndarray):
            solver.set_dense(X)
        else:
            rows, starts = np.require(X.indices, np.intc, "C"), np.require(X.indptr, np.intp, "C")
            solver.set_sparse(X.shape[0], X.data, rows, starts)
        if family.name == "gaussian":
            y = y if offset is None else y - offset
        else:
            family.check(y, weights)
            offset = None if offset is None else np.ascontiguousarray(offset)
            if isinstance(family, Cox):
                fit_intercept = True  # which costs nothing, and centres the columns
                solver.set_family(family.ties, y, weights, offset, falling_order(y, weights))
            else:
                solver.set_family(family.name, y, weights, offset, None)
            intercept = family.null_intercept(y, weights, offset) if fit_intercept else 0.0
        factor = settings.penalty_factor
        if not solver.open_data(y, weights, factor, fit_intercept, intercept, memory):
            raise NotFiniteError("The squares of X or y overflow or underflow. Rescale it.")
        problem._source, problem._offset = Data(X, y, weights, fit_intercept), offset
        return problem

    @classmethod
    def on_gram(cls, gram: Gram, settings: Settings) -> "Problem":
        problem = cls(len(gram.XtX), settings)
        problem.solver.open_gram(gram.XtX, gram.Xty, gram.yty, gram.n_rows, settings.penalty_factor)
        problem._alpha_unit, problem._means, problem._source = gram.weight, gram.means, gram.XtX
        return problem

    def grid(self, n_alphas: int = N_ALPHAS, eps: float | None = None) -> Array:
        """Penalties from the least that keeps every penalised column out, down to `eps` of it."""
        # Ridge keeps no column out. Like glmnet, start it where l1_ratio = 0.001 would.
        top = self.solver.largest_alpha() / self._alpha_unit / max(self.settings.l1_ratio, 1e-3)
        if eps is None:
            eps = 1e-2 if self.n_features >= self._solver.n_rows else 1e-4
        # Starting just above the top keeps its rounding from letting a column in.
        return top * (1 + 1e-12) * eps ** (np.arange(n_alphas) / max(n_alphas - 1, 1))

    def solve(self, alpha: float) -> Solution:
        intercept, gap = self.solver.solve(alpha * self._alpha_unit)
        self._refuse_separation(alpha, gap)
        coef = self._coefs(1)
        if self._means is not None:
            intercept = float(self._means[1] - coef @ self._means[0])
        if not self._trusts(alpha, gap):
            coef, intercept, gap, _ = self._reviewed(alpha, Found(coef, intercept, gap))
        return Solution(coef, intercept, alpha, gap, gap <= self.settings.tol, self._solver.n_iter)

    def sparse_path(self, alphas: Array) -> SparsePath:
        """`alphas` must fall."""
        intercepts, gaps = self._trace(alphas)
        if not self._trusts(alphas[-1], gaps.max()):
            path = self._spread(alphas, intercepts, gaps)
            columns = np.flatnonzero(path.coefs.any(axis=0))
            return SparsePath(columns, path.coefs[:, columns], path.intercepts, path.gaps)
        used, values = self._solver.used_coefs()
        columns, coefs = np.frombuffer(used, np.intp), np.frombuffer(values)
        coefs = coefs.reshape(len(columns), len(alphas)).T
        if self._means is not None:
            intercepts = self._means[1] - coefs @ self._means[0][columns]
        return SparsePath(columns, coefs, intercepts, gaps)

    def path(self, alphas: Array) -> Path:
        return self._spread(alphas, *self._trace(alphas))

    def _trace(self, alphas: Array) -> tuple[Array, Array]:
        """The intercepts and gaps. The coefficients stay in the solver."""
        intercepts, gaps = np.empty(len(alphas)), np.empty(len(alphas))
        self.solver.solve_path(alphas * self._alpha_unit, intercepts, gaps)
        self._refuse_separation(alphas[-1], gaps[-1])
        return intercepts, gaps

    def _refuse_separation(self, alpha: float, gap: float) -> None:
        """If the last solution shows signs of it, fit the columns without a penalty alone."""
        family, factor = self.settings.family, self.settings.penalty_factor
        if family.name == "gaussian" or self._has_optimum:
            return
        free = np.full(self.n_features, alpha == 0) | (factor is not None and factor == 0)
        if not free.any():
            return
        assert isinstance(self._source, Data)
        (X, y, weights, fit_intercept), offset = self._source, self._offset
        eta, move = np.empty((2, len(y)))
        self._solver.last_predictor(eta, move)
        spread = np.ptp(np.append(eta if offset is None else eta + offset, 0))
        if spread < LEAST_RANGE and gap <= self.settings.tol:
            return
        X = X if free.all() else X[:, np.flatnonzero(free)]
        alone = Problem.on_data(X, y, weights, fit_intercept, Settings(family=family), offset)
        alone.solver.solve(0.0)
        alone.solver.last_predictor(eta, move)
        if recedes(family, y, weights, eta) or recedes(family, y, weights, move):
            raise SeparationError
        if recedes(family, y, weights, best_direction(family, X, y, weights, fit_intercept)):
            raise SeparationError
        self._has_optimum = bool(free.all())

    def _spread(self, alphas: Array, intercepts: Array, gaps: Array) -> Path:
        """The path just traced, on all columns, with its failures mended."""
        coefs = self._coefs(len(alphas)).reshape(-1, len(alphas)).T
        if self._means is not None:
            intercepts = self._means[1] - coefs @ self._means[0]
        for k in np.flatnonzero(~self._trusts(alphas, gaps)):
            found = Found(coefs[k], intercepts[k], gaps[k])
            coefs[k], intercepts[k], gaps[k], _ = self._reviewed(alphas[k], found)
        return Path(alphas, coefs, intercepts, gaps, bool(gaps.max() <= self.settings.tol))

    def solve_sqrt(self, alpha: float | None) -> SqrtSolution:
        """The square-root LASSO, for a problem on data."""
        alpha = self._pivotal_alpha() if alpha is None else alpha
        intercept, gap, sigma = self.solver.solve_sqrt(alpha)
        coef = self._coefs(1)
        if not self._trusts(alpha, gap, square_root=True):
            found = Found(coef, intercept, gap, sigma)
            coef, intercept, gap, sigma = self._reviewed(alpha, found, square_root=True)
        converged = gap <= self.settings.tol
        return SqrtSolution(coef, intercept, alpha, gap, converged, self._solver.n_iter, sigma)

    def column_norms(self) -> Array:
        norms = np.empty(self.n_features)
        self._solver.column_norms(norms)
        return norms

    def _trusts(self, alpha: Any, gap: Any, square_root: bool = False) -> Any:
        return trusts(self._solver, self.settings.tol, alpha * self._alpha_unit, gap, square_root)

    def _reviewed(self, alpha: float, found: Found, square_root: bool = False) -> Found:
        return self._reviewer.review(self._solver, alpha * self._alpha_unit, found, square_root)

    @cached_property
    def _reviewer(self) -> Reviewer:
        settings = self.settings
        unlimited = not settings.descent_only and settings.max_iter >= MAX_ITER
        may_replace = unlimited and settings.family.name == "gaussian"
        return Reviewer(self._source, self.column_norms(), settings, may_replace)

    def _coefs(self, n_solutions: int) -> Array:
        coefs = np.zeros(self.n_features * n_solutions)
        self._solver.spread_coefs(coefs)
        return coefs

    def _pivotal_alpha(self) -> float:
        """The quantile rule, in the units of a typical column."""
        norms = self.column_norms()
        if (factor := self.settings.penalty_factor) is not None:
            norms = norms[factor > 0]
        n_penalised = int(np.count_nonzero(norms))
        if n_penalised == 0:
            return 0.0
        scale = float(norms @ norms / n_penalised) ** 0.5
        return scale * quantile(self._solver.n_rows, n_penalised)


def warn_unless_converged(gap: Any, tol: float) -> None:
    """Called from the public function, once, with the worst of its gaps."""
    if not gap <= tol:
        warn(
            f"The solver stopped at a relative duality gap of {gap:.2g}, above tol={tol:g}.",
            ConvergenceWarning,
        )
