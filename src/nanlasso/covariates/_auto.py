"""The default model: whichever predicts hidden entries best."""

from typing import Any

from ._fitted.base import Distribution
from ._selection.contest import choose
from ._training.sample import TrainedModel, Training


class Auto(TrainedModel):
    """Hide a few observed entries, and keep the model that predicts them best.

    The candidates are `Independent`, `AR1`, bands, a learned `Graph`, `Factor` and `Dense`, and
    weighted averages of two. After `fit`, `choice` names the winner, `relative_error` is its error
    as a fraction of mean fill's, and `adjacency` is its graph, or None if it has none.
    """

    choice: str | None = None
    relative_error: float | None = None
    adjacency: Any = None

    def describe(self) -> str:
        if self.choice is None:
            return "Auto"
        return f"Auto chose {self.choice}; error {self.relative_error:.2f} of mean fill's"

    def _learn(self, training: Training) -> Distribution:
        winner = choose(training)
        estimate, self.choice, self.adjacency = winner.finish()
        self.relative_error = winner.error
        return estimate
