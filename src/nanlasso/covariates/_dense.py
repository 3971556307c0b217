"""A full covariance, shrunk towards its diagonal."""

from numbers import Real

from ._fitted.base import Distribution
from ._training.dense import DenseEM, suits_em
from ._training.dense_sweeps import DenseSweeps
from ._training.errors import column_errors
from ._training.factor import FactorTrainer
from ._training.sample import TrainedModel, Training


class Dense(TrainedModel):
    """The covariance (1 - g) S + g diag(S), with S the expected covariance of the complete data.

    `shrinkage` is g, in (0, 1). By default it falls as the rows grow, and is checked on hidden
    entries. After `fit` the value used is `shrinkage_used`. Wide data is handled in an n x n form.
    """

    shrinkage_used: float | None = None

    def __init__(self, shrinkage: float | None = None) -> None:
        if shrinkage is not None and not (isinstance(shrinkage, Real) and 0 < shrinkage < 1):
            raise ValueError(f"shrinkage must lie between 0 and 1, or be None, not {shrinkage!r}.")
        self.shrinkage = shrinkage

    def describe(self) -> str:
        used = self.shrinkage_used
        return "Dense" if used is None else f"Dense (shrinkage {used:.2g})"

    def _learn(self, training: Training) -> Distribution:
        if not training.learnable:
            self.shrinkage_used = 1.0
            return training.independent()
        trainer: DenseEM | DenseSweeps
        if suits_em(training):
            trainer = DenseEM(training)
        else:
            start = FactorTrainer(training)
            start.converge(max_sweeps=2)
            trainer = DenseSweeps(training, start)
        if self.shrinkage is None:
            trainer.search()
        else:
            trainer.approach(float(self.shrinkage))
        self.shrinkage_used = trainer.shrinkage
        self.hidden_error = column_errors(training, trainer.imputed())
        return trainer.finish()
