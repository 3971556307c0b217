"""The default model: whichever predicts hidden entries best."""

from typing import Any

import numpy as np

from .._util.types import Array, Indices
from ._fitted.base import Distribution
from ._laws.dense import DenseLaw
from ._laws.low_rank import LowRankLaw
from ._selection.blend import Blend
from ._selection.contest import choose
from ._selection.shapes import reshape
from ._shape.levels import categoricals
from ._training.errors import column_errors
from ._training.factor import FactorTrainer
from ._training.sample import TrainedModel, Training

#: With fewer rows for each column, a dense covariance is not fitted to censored entries' draws.
ROWS_PER_COLUMN = 2


class Auto(TrainedModel):
    """Hide a few observed entries, and keep the model that predicts them best.

    The candidates are `Independent`, `AR1`, a learned `Graph`, `Factor` and `Dense`, and
    weighted averages of two. Where the columns are not Gaussian, the winner may be blended with
    mixtures behind a transform of each column. After `fit`, `choice` names the winner,
    `relative_error` is its error as a fraction of mean fill's, and `adjacency` is its graph, or
    None if it has none.
    """

    choice: str | None = None
    relative_error: float | None = None
    adjacency: Any = None

    def describe(self) -> str:
        if self.choice is None:
            return "Auto"
        return f"Auto chose {self.choice}; error {self.relative_error:.2f} of mean fill's"

    def _learn(self, training: Training) -> Distribution:
        factors = categoricals(self.schema) if self.schema else ()
        best = reshape(
            training,
            self._best_gaussian(training),
            factors,
            lambda Z: Auto()._best_gaussian(Training(Z)).distribution,
        )
        if best.name:
            self._note(training, f"{self.choice}, blended with {best.name}", best.imputed)
        return best.distribution

    def _latent_estimate(self, values: np.ndarray, groups: Indices | None) -> Distribution:
        """The censored entries of `values` are the last round's draws.

        A dense covariance of few rows would give each row its own draws back, so factors stand in.
        """
        training = Training(values, groups)
        best = self._best_gaussian(training).distribution
        if training.n >= ROWS_PER_COLUMN * training.p:
            return best
        for gaussian in best.gaussians():
            law = gaussian.law
            if not (
                isinstance(law, DenseLaw)
                or (isinstance(law, LowRankLaw) and 2 * len(law.V) > min(training.n, training.p))
            ):
                return gaussian
        trainer = FactorTrainer(training)
        trainer.converge()
        self.adjacency = None
        self._note(training, trainer.name, trainer.imputed())
        return trainer.finish().with_fences(training.fences)

    def _best_gaussian(self, training: Training) -> Blend:
        winner = choose(training)
        gaussian, name, self.adjacency = winner.finish()
        self._note(training, name, winner.imputed)
        return Blend(gaussian.with_fences(training.fences), winner.imputed)

    def _note(self, training: Training, name: str, imputed: Array) -> None:
        self.choice, self.relative_error = name, training.error(imputed)
        self.hidden_error = column_errors(training, imputed)


class BestGaussian(Auto):
    """`Auto` without transforms and mixtures."""

    def describe(self) -> str:
        return self.choice or "Auto"

    def _learn(self, training: Training) -> Distribution:
        return self._best_gaussian(training).distribution
