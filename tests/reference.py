"""Slow, obvious versions of what the solvers compute."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Objective:
    """The LASSO and square-root LASSO objectives, with every option."""

    X: np.ndarray
    y: np.ndarray
    fit_intercept: bool = True
    sample_weight: np.ndarray | None = None
    penalty_factor: np.ndarray | None = None
    l1_ratio: float = 1.0

    def __post_init__(self):
        X, y = np.asarray(self.X, float), np.asarray(self.y, float)
        n, p = X.shape
        w = np.ones(n) if self.sample_weight is None else np.asarray(self.sample_weight, float)
        w = w / w.sum()
        if self.fit_intercept:
            X, y = X - X[w.argmax()], y - y[w.argmax()]
            X, y = X - w @ X, y - w @ y
        self.A, self.b = X * np.sqrt(w)[:, None], y * np.sqrt(w)
        self.factor = np.ones(p) if self.penalty_factor is None else np.array(self.penalty_factor)

    @property
    def alpha_max(self):
        return np.abs(self.A.T @ self.b).max()

    def penalty(self, coef):
        return self.factor @ (self.l1_ratio * np.abs(coef) + (1 - self.l1_ratio) * coef**2 / 2)

    def lasso(self, coef, alpha):
        return np.sum((self.b - self.A @ coef) ** 2) / 2 + alpha * self.penalty(coef)

    def sqrt(self, coef, alpha):
        return np.linalg.norm(self.b - self.A @ coef) + alpha * self.penalty(coef)

    def gap(self, coef, alpha):
        """The relative duality gap, with the ridge term as extra rows of A."""
        A, b = self.A, self.b
        if self.l1_ratio < 1:
            A = np.vstack([A, np.diag(np.sqrt(alpha * (1 - self.l1_ratio) * self.factor))])
            b = np.concatenate([b, np.zeros(len(coef))])
        bound = alpha * self.l1_ratio * self.factor
        u, free = b - A @ coef, bound == 0
        if free.any():
            u = u - A[:, free] @ np.linalg.lstsq(A[:, free], u, rcond=None)[0]
        u = u / np.max(np.abs(A.T @ u)[~free] / bound[~free], initial=1)
        return (self.lasso(coef, alpha) - (b @ u - u @ u / 2)) / (b @ b / 2)

    def sqrt_gap(self, coef, alpha):
        """The relative gap of the plain square-root LASSO, at a residual that is not zero."""
        r = self.b - self.A @ coef
        u = r / max(np.linalg.norm(r), np.max(np.abs(self.A.T @ r) / self.factor) / alpha)
        return (self.sqrt(coef, alpha) - self.b @ u) / np.linalg.norm(self.b)

    def by_cvxpy(self, alpha, root=False):
        import cvxpy as cp

        coef = cp.Variable(self.A.shape[1])
        residual = self.b - self.A @ coef
        loss = cp.norm2(residual) if root else cp.sum_squares(residual) / 2
        penalty = self.l1_ratio * self.factor @ cp.abs(coef)
        if self.l1_ratio < 1:
            penalty += (1 - self.l1_ratio) / 2 * self.factor @ cp.square(coef)
        cp.Problem(cp.Minimize(loss + alpha * penalty)).solve(solver="CLARABEL")
        return coef.value


def regression(n, p, seed=0, correlation=0.5, noise=0.5, sparsity=5):
    """Equicorrelated columns with means near 1, and a sparse response."""
    rng = np.random.default_rng(seed)
    X = np.sqrt(1 - correlation) * rng.standard_normal((n, p))
    X += np.sqrt(correlation) * rng.standard_normal((n, 1)) + rng.uniform(0, 2, p)
    coef = np.zeros(p)
    coef[:sparsity] = rng.choice([-1.0, 1.0], min(sparsity, p))
    return X, 3 + X @ coef + noise * rng.standard_normal(n), coef
