"""A slow solver, for columns too nearly dependent for the kernels.

The kernels work on X'X, which squares the condition number, and cannot certify a solution past
about 1e5. This active-set method decomposes the columns themselves. It takes a dependence that is
within the rounding of X's own entries as exact.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import norm
from scipy.linalg import qr, svd

from .._util.threads import checkpoint, row_blocks
from .._util.types import Array

EPSILON = float(np.finfo(np.float64).eps)
#: Limits on rows x columns^2: for one decomposition, which Ctrl-C must wait for, and for them all.
STEP_WORK, TOTAL_WORK = 5e8, 1e10
MOST_ENTRIES = 5e6
#: The square-root LASSO's least sigma, as a share of the response's.
LEAST_SIGMA = 1e-8
#: A term this many times the size of y can only be there to cancel others.
HUGE = 500


class TooLargeError(Exception):
    """The problem is past the limits of this solver."""


class Found(NamedTuple):
    """A solution, with a gap that is relative to the objective at zero."""

    coef: Array
    intercept: float
    gap: float
    sigma: float = 0.0


def within_limits(X: Any, l1_ratio: float) -> bool:
    """Whether a solver may be set up. A solve may still raise TooLargeError."""
    n, p = X.shape
    if not isinstance(X, np.ndarray) and n * p > MOST_ENTRIES:
        return False  # a sparse X is never made dense, unless it is this small
    rows = min(n, p + 1) + p * (l1_ratio < 1)
    return rows * p <= MOST_ENTRIES and (n <= p + 1 or p**3 <= STEP_WORK)


class SvdSolver:
    """Minimises |b - A c|^2 / 2 + l1'|c| + l2'c^2 / 2, where b and A's columns have norm 1."""

    def __init__(
        self,
        X: np.ndarray,
        y: Array,
        weights: Array | None,
        fit_intercept: bool,
        factor: Array | None,
        l1_ratio: float,
    ) -> None:
        p = X.shape[1]
        table, self.means = _reduced(X, y, weights, fit_intercept)
        norms = norm(table, axis=0)
        self.rounding = EPSILON * np.abs(self.means[:p]) / np.where(norms > 0, norms, np.inf)[:p]
        norms[norms == 0] = 1
        self.A, self.b = table[:, :p] / norms[:p], table[:, p] / norms[p]
        self.size, self.units = float(norms[p]), norms[p] / norms[:p]
        factor = np.ones(p) if factor is None else factor
        self.l1 = l1_ratio * factor / norms[:p]
        self.l2 = (1 - l1_ratio) * factor * self.units / norms[:p]
        self.coef, self.work = np.zeros(p), 0.0

    def solve(self, alpha: float, rival: Array) -> Found:
        """The LASSO's solution, or the `rival` coefficients if they have the smaller gap."""
        level = alpha / self.size
        u = self._lasso(level, rival)
        dual = self.b @ u[: len(self.b)] - u @ u / 2

        def gap(coef: Array, size: float) -> float:
            primal = size**2 / 2 + level * self._penalty(coef)
            return float(2 * (abs(primal - dual) + self._doubt(coef) * size))

        return self._better(rival, gap)

    def solve_sqrt(self, alpha: float, rival: Array) -> Found:
        """The LASSO at alpha sigma, for the sigma that is the norm of its own residual."""
        from scipy.optimize import brentq

        n, low, high = len(self.b), np.log(LEAST_SIGMA), np.log(2)

        def surplus(log_sigma: float) -> float:
            sigma = np.exp(log_sigma)
            return float(norm(self._lasso(alpha * sigma, rival)[:n]) / sigma - 1)

        sigma = np.exp(brentq(surplus, low, high, disp=False) if surplus(low) > 0 else low)
        u = self._lasso(alpha * sigma, rival)
        dual = max(self.b @ u[:n] - u[n:] @ u[n:] / 2, 0) / max(sigma, norm(u[:n]))

        def gap(coef: Array, size: float) -> float:
            return float(abs(size + alpha * self._penalty(coef) - dual) + self._doubt(coef))

        return self._better(rival, gap)

    def _penalty(self, coef: Array) -> float:
        return float(self.l1 @ np.abs(coef) + self.l2 @ coef**2 / 2)

    def _doubt(self, coef: Array) -> float:
        """The residual's rounding. Huge coefficients also magnify that of X's own entries."""
        return float(EPSILON * norm(coef) + self.rounding @ np.maximum(np.abs(coef) - HUGE, 0))

    @np.errstate(over="ignore", invalid="ignore")  # a rival that has diverged just loses
    def _better(self, rival: Array, gap: Callable[[Array, float], float]) -> Found:
        """`gap` takes coefficients and the norm of their residual."""

        def found(coef: Array) -> Found:
            size, scaled = float(norm(self.b - self.A @ coef)), coef * self.units
            intercept = float(self.means[-1] - self.means[:-1] @ scaled)
            return Found(scaled, intercept, gap(coef, size), size * self.size)

        return min(found(self.coef), found(rival / self.units), key=lambda each: each.gap)

    def _lasso(self, level: float, rival: Array) -> Array:
        """Set `coef`, and return a feasible dual point. The ridge term counts as extra rows."""
        start = self.coef if self.coef.any() else rival / self.units
        l1, l2 = level * self.l1, level * self.l2
        A, b, norms, free = self.A, self.b, np.sqrt(1 + l2), l1 == 0
        if l2.any():
            A, b = np.vstack([A, np.diag(np.sqrt(l2))]) / norms, np.append(b, np.zeros(len(l2)))
        # The columns without an l1 penalty are projected out of the rest, and fitted last.
        U, s, V, _ = self._decompose(A[:, free], self.rounding[free])
        coef, rest = np.empty(len(l1)), A[:, ~free]
        coef[~free], u = self._active_set(
            _without(U, rest),
            _without(U, b),
            (l1 / norms)[~free],
            (start * norms)[~free],
            self.rounding[~free] + _inherited(U, s, V, self.rounding[free], rest),
        )
        coef[free] = V @ (U.T @ (b - rest @ coef[~free]) / s)
        self.coef = coef / norms
        return u

    def _active_set(
        self, A: Array, b: Array, l1: Array, coef: Array, rounding: Array
    ) -> tuple[Array, Array]:
        """Move to the minimum for the present signs, then take in the worst violator."""
        signs, refused = np.sign(coef), np.zeros(len(coef), bool)
        for _ in range(100 + 20 * len(coef)):
            used = np.flatnonzero(signs)
            slope = (l1 * signs)[used]
            U, s, V, null = self._decompose(A[:, used], rounding[used])
            if null is None:
                shrinkage = V.T @ slope / s
                move = V @ ((U.T @ b - shrinkage) / s) - coef[used]
            else:
                move = -null if null @ slope > 0 else null
            shrinking = np.flatnonzero(move * signs[used] < 0)
            steps = np.abs(coef[used][shrinking] / move[shrinking])
            if len(steps) and (null is not None or steps.min() < 1):
                leaving = used[shrinking[steps.argmin()]]
                coef[used] += steps.min() * move
                coef[leaving] = signs[leaving] = 0
                # Only rounding can turn an entrant straight back.
                refused[leaving] |= steps.min() == 0
                continue
            coef[used] += move
            u = _without(U, b) + U @ shrinkage
            gradient = A.T @ u
            bound = l1 + norm(u) * (rounding + _noise(s))
            near = np.flatnonzero(np.abs(gradient) > bound)
            bound[near] += norm(u) * _inherited(U, s, V, rounding[used], A[:, near])
            excess = np.where(refused | (signs != 0), 0, np.abs(gradient) - bound)
            if not (excess > 0).any():
                return coef, u / np.max(np.abs(gradient) / bound, initial=1)
            signs[excess.argmax()] = np.sign(gradient[excess.argmax()])
        raise TooLargeError

    def _decompose(self, A: Array, rounding: Array) -> tuple[Array, Array, Array, Array | None]:
        """A = U diag(s) V' but for rounding, and a vector of its null space if there is one."""
        checkpoint()
        n, k = A.shape
        self.work += (work := max(n, k) * k * min(n, k))
        if work > STEP_WORK or self.work > TOTAL_WORK:
            raise TooLargeError
        if k == 0:
            return A, np.empty(0), np.empty((0, 0)), None
        U, s, Vt = svd(A, full_matrices=False)
        if len(s) == k and (s > _noise(s) + norm(Vt * rounding, axis=1)).all():
            return U, s, Vt.T, None
        # Scaled so that all have the same rounding, each column loses no more than its own.
        scales = _noise(s) / (_noise(s) + rounding)
        U, weighted, Vt = svd(A * scales, full_matrices=False)
        strong = weighted > _noise(s)
        V, null = Vt[strong].T, None
        if strong.sum() < k:
            null = scales * _without(V, 1.0 * (np.arange(k) == norm(V, axis=1).argmin()))
        return U[:, strong], weighted[strong], scales[:, None] * V, null


def _inherited(U: Array, s: Array, V: Array, rounding: Array, columns: Array) -> Array:
    """The rounding that each column takes on when it is made from those of U diag(s) V'."""
    parts = (rounding[:, None] * V / s) @ (U.T @ columns)
    return np.minimum(norm(parts, axis=0), rounding.max(initial=0))


def _noise(singular_values: Array) -> float:
    """The error of a decomposition, for columns of norm 1 or less."""
    return float(16 * EPSILON * singular_values.max(initial=1))


def _without(basis: Array, values: Array) -> Array:
    """Less the part in an orthonormal basis's span. A second pass removes the first's rounding."""
    for _ in range(2):
        values = values - basis @ (basis.T @ values)
    return values


def _reduced(X: np.ndarray, y: Array, weights: Array | None, centre: bool) -> tuple[Array, Array]:
    """At most p + 1 rows with the products of the centred and weighted [X, y], and its means."""
    n, width = len(X), X.shape[1] + 1
    shares = np.ones(n) if weights is None else weights / weights.max()
    shares /= shares.sum()
    blocks = row_blocks(n, width, max(1 << 17, width * width))
    origin, offset = np.append(X[shares.argmax()], y[shares.argmax()]) * centre, np.zeros(width)
    for rows in blocks if centre else []:
        offset += shares[rows] @ (np.column_stack([X[rows], y[rows]]) - origin)
    table = np.empty((0, width))
    for rows in blocks:
        checkpoint()
        block = np.column_stack([X[rows], y[rows]]) - origin - offset
        table = np.vstack([table, block * np.sqrt(shares[rows, None])])
        if len(table) > width:
            table = qr(table, mode="r")[0][:width]
    return table, origin + offset
