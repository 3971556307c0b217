"""A few common factors, plus independent noise in each column."""

from numbers import Integral

from ._fitted.base import Distribution
from ._training.errors import column_errors
from ._training.factor import FactorTrainer
from ._training.sample import TrainedModel, Training


class Factor(TrainedModel):
    """The covariance W'W + D, with `rank` rows in W and a diagonal D. Linear in the columns.

    By default the rank is the number of directions that stand out from the noise, up to 64.
    After `fit`, the rank used is `n_factors`.
    """

    n_factors: int | None = None

    def __init__(self, rank: int | None = None) -> None:
        if rank is not None and not (isinstance(rank, Integral) and rank >= 1):
            raise ValueError(f"rank must be a positive integer or None, not {rank!r}.")
        self.rank = rank

    def describe(self) -> str:
        return "Factor" if self.n_factors is None else f"Factor (rank {self.n_factors})"

    def _learn(self, training: Training) -> Distribution:
        if not training.learnable:
            self.n_factors = 0
            return training.independent()
        trainer = FactorTrainer(training, self.rank)
        trainer.converge()
        self.hidden_error = column_errors(training, trainer.imputed())
        distribution = trainer.finish()
        self.n_factors = trainer.rank
        return distribution
