"""Bounds on a solution's distance from the optimum, in extended precision and without nanlasso.

Any dual point bounds the optimum from below, and any coefficients bound it from above. Beside the
solution's own residual, both come from a rival solver that works by QR and forms no Gram matrix.
"""

from contextlib import suppress

import numpy as np
from scipy.linalg import svdvals
from scipy.optimize import nnls

Long = np.longdouble
#: Directions this much weaker than the strongest are rounding, not data.
RANK_CUTOFF = 1e-13


class Oracle:
    """The objective, with columns and response scaled to norm 1."""

    #: The least singular value for which a solver must converge.
    weakest = 1e-9

    def __init__(
        self, X, y, fit_intercept=True, sample_weight=None, penalty_factor=None, l1_ratio=1.0
    ):
        X, y = np.asarray(X, Long), np.asarray(y, Long)
        w = np.ones(len(y), Long) if sample_weight is None else np.asarray(sample_weight, Long)
        w = w / w.sum()
        entries = np.sqrt(w @ X**2)
        if fit_intercept:
            X, y = X - X[w.argmax()], y - y[w.argmax()]
            X, y = X - w @ X, y - w @ y
        A, b = X * np.sqrt(w)[:, None], y * np.sqrt(w)
        self.size, self.norms = norm(b), np.sqrt((A * A).sum(axis=0))
        self.alpha_max = float(np.abs(A.T @ b).max())
        self.norms[self.norms == 0] = 1
        self.entry_rounding = np.finfo(float).eps * entries / self.norms
        # A rival must win by more than the rounding of its own terms.
        self.rounding = self.entry_rounding + np.finfo(float).eps * 64 * np.sqrt(X.shape[1])
        self.A, self.b = A / self.norms, b / (self.size or 1)
        factor = 1 if penalty_factor is None else penalty_factor
        self.l1 = factor * l1_ratio / self.norms
        self.l2 = factor * (1 - l1_ratio) * self.size / self.norms**2

    def excess(self, coef, alpha, enough, root=False):
        """Lower and upper bounds on the relative excess. It stops at an upper bound of `enough`."""
        if self.size == 0:
            return (float(coef.any()),) * 2
        coef, weight = coef * self.norms / self.size, alpha if root else alpha / self.size
        l1, l2 = weight * self.l1, weight * self.l2
        sigma = norm(self.b - self.A @ coef)
        level, low, high = max(sigma, 1e-9) if root else 1, 1e-9, 1
        value = best = self.primal(coef, l1, l2, root)
        dual = max(self.dual((self.b - self.A @ coef) / level, l1, l2, root), 0)
        # The square-root solution is a LASSO's, at the penalty times its residual's norm.
        for _ in range(40 if root else 1):
            if value - dual <= enough:
                break
            sizes = [0]
            with suppress(RuntimeError):
                for rival, residual in self.rivals(level * l1, level * l2):
                    doubt = self.rounding @ abs(rival)
                    best = min(best, self.primal(rival, l1, l2, root) + doubt)
                    dual = max(dual, self.dual(residual / level, l1, l2, root))
                    sizes.append(norm(residual))
            low, high = (level, high) if sizes[-1] > level else (low, level)
            level = np.sqrt(low * high)
        return float(value - best), float(value - dual)

    def nearly_singular(self, coef):
        """Whether the columns, or those in use, are nearly but not exactly dependent.

        Columns with large means have fewer digits, so for them huge coefficients are sign enough.
        """
        sizes = abs(coef) * self.norms / (self.size or 1)
        if self.entry_rounding @ np.where(sizes > 500, sizes, 0) > 1e-7:
            return True
        strengths = np.concatenate(
            [svdvals(A.astype(float)) for A in (self.A, self.A[:, coef != 0])]
        )
        return ((strengths > 1e-15) & (strengths < self.weakest)).any()

    def primal(self, coef, l1, l2, root):
        """Relative to the value at zero, as is `dual`."""
        size, penalty = norm(self.b - self.A @ coef), l1 @ abs(coef) + l2 @ coef**2 / 2
        return size + penalty if root else size**2 + 2 * penalty

    def dual(self, u, l1, l2, root):
        """The value of the best of a few feasible multiples of u."""
        u = without(self.A[:, (l1 == 0) & (l2 == 0)], u)
        if not u.any():
            return 0
        g, hard, soft = abs(self.A.T @ u), (l1 > 0) & (l2 == 0), l2 > 0
        g, values = g - self.rounding * norm(u), []
        for bounded in (hard, l1 > 0):
            t = 1 / np.max(g[bounded] / l1[bounded], initial=max(norm(u), 1) if root else 1)
            conjugate = np.sum(np.maximum(t * g - l1, 0)[soft] ** 2 / l2[soft]) / 2
            linear = t * (self.b @ u) - conjugate
            values.append(linear if root else 2 * linear - t * t * (u @ u))
        return max(values)

    def rivals(self, l1, l2):
        """Least squares, then the LASSO as a least-distance problem (Lawson and Hanson)."""
        n, p = self.A.shape
        A = np.vstack([self.A, np.diag(np.sqrt(l2))[l2 > 0]])
        b, norms = np.concatenate([self.b, np.zeros(len(A) - n)]), np.sqrt(1 + l2)
        A, l1, free = A / norms, l1 / norms, l1 == 0
        coef = least_squares(A, b)
        yield coef / norms, without(A, b)[:n]
        if free.all():
            return
        rest, target = without(A[:, free], A[:, ~free]), without(A[:, free], b)
        signed = np.hstack([rest, -rest])
        slack = signed.T @ target - np.tile(np.minimum(l1[~free], 2), 2)
        v = nnls(np.vstack([signed, slack]).astype(float), np.eye(len(A) + 1)[-1], maxiter=50 * p)[
            0
        ]
        coef[~free] = np.subtract(*np.split(v / max(1 - slack @ v, 0.25), 2))
        coef[free] = least_squares(A[:, free], b - A[:, ~free] @ coef[~free])
        # The residual that meets the optimality conditions on this support.
        used = free | (coef != 0)
        pull = least_squares(A[:, used].T, (l1 * np.sign(coef))[used])
        for residual in (b - A @ coef, pull, without(A[:, used], b) + pull):
            yield coef / norms, residual[:n]


def norm(vector):
    return np.sqrt(vector @ vector)


def least_squares(A, b):
    """Refined in extended precision."""
    inverse = np.linalg.pinv(A.astype(float), RANK_CUTOFF).astype(Long)
    solution = inverse @ b
    for _ in range(2):
        solution += inverse @ (b - A @ solution)
    return solution


def without(A, b):
    """b, less its part in the span of A."""
    for _ in range(2 * bool(A.size)):
        b = b - A @ least_squares(A, b)
    return b
