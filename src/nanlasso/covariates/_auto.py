"""The default model: whichever predicts hidden entries best."""

from dataclasses import replace

import numpy as np

from ._base import CovariateModel, Estimate
from ._dense_law import DenseLaw
from ._independent import Independent
from ._moments import standardised


class Auto(CovariateModel):
    """Choose the covariate model that best predicts some hidden entries of X."""

    choice: str | None = None
    relative_error: float | None = None

    def describe(self) -> str:
        if self.choice is None:
            return "Auto"
        return f"Auto chose {self.choice}, with {self.relative_error:.2f} of mean fill's error"

    def _estimate(self, X: np.ndarray) -> Estimate:
        best = Independent()._estimate(X)
        self.choice, self.relative_error = "Independent", 1.0
        if X.shape[1] > 2000:
            return best
        Z = standardised(X[:5000], best.mean, best.scale)
        hidden = (np.random.default_rng(0).random(Z.shape) < 0.05) & (np.abs(Z) > 0)
        if not hidden.any():
            return best
        visible = np.where(hidden, np.nan, Z)
        filled = np.nan_to_num(visible)
        covariance = filled.T @ filled / len(Z)
        for g in (0.6, 0.2):
            law = DenseLaw.from_covariance((1 - g) * covariance + g * np.eye(X.shape[1]))
            filled = visible.copy()
            law.fill(filled)
            error = float(np.linalg.norm((filled - Z)[hidden]) / np.linalg.norm(Z[hidden]))
            if error < self.relative_error:
                best = replace(best, law=law)
                self.choice, self.relative_error = f"Dense (shrinkage {g})", error
        return best
