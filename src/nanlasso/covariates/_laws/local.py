"""A Gaussian law whose mean moves towards the training rows that a row most resembles.

It holds those rows, so no model fits it. Files of version 1 may contain it.
"""

import numpy as np

from ..._util.threads import checkpoint, row_blocks
from ..._util.types import Array, Mask
from ..._util.validation import require, require_array
from .base import without_gaps
from .dense import DenseLaw

NEIGHBOURS = 16


class LocalLaw(DenseLaw):
    """Precision K about the mean `pull * neighbour_means(z)`, for clustered or repeated rows."""

    def __init__(self, precision: np.ndarray, reference: Array, pull: float) -> None:
        super().__init__(precision)
        self.reference = reference
        self.pull = pull

    def fill(self, Z: Array) -> None:
        missing = np.isnan(Z)
        rows = np.flatnonzero(missing.any(axis=1))
        block, missing = Z[rows], missing[rows]
        mean = self.pull * neighbour_means(without_gaps(block), missing, self.reference)
        about_mean = block - mean
        super().fill(about_mean)
        Z[rows] = np.where(missing, about_mean + mean, block)

    def validate(self) -> None:
        super().validate()
        require_array(self.reference, (None, self.n_features), "reference rows")
        require(len(self.reference) > NEIGHBOURS and np.isfinite(self.pull), "reference rows")


def neighbour_means(Z: np.ndarray, missing: Mask, reference: np.ndarray) -> np.ndarray:
    """For each row, a weighted mean of the reference rows nearest to its observed entries.

    Weights fall continuously to zero, so ties do not matter. A row is not its own neighbour.
    """
    means = np.empty_like(Z)
    squares = reference**2
    for part in row_blocks(len(Z), max(len(reference), NEIGHBOURS * Z.shape[1]), 1 << 19):
        checkpoint()
        seen = (~missing[part]).astype(Z.dtype)
        z = Z[part] * seen
        distance = seen @ squares.T
        distance -= 2 * z @ reference.T
        nearest = np.argpartition(distance, NEIGHBOURS, axis=1)[:, : NEIGHBOURS + 1]
        distance = np.take_along_axis(distance, nearest, axis=1) + np.sum(z * z, axis=1)[:, None]
        # The offset keeps rounding from ranking rows that all match exactly.
        ratio = (distance + 1e-4) / (distance[:, -1:] + 1e-4)
        weights = (1 - ratio) ** 2
        each, closest = np.arange(len(z)), distance.argmin(axis=1)
        weights[each, closest] *= distance[each, closest] > 1e-3 * distance[:, -1]
        weights /= weights.sum(axis=1, keepdims=True) + 0.25
        means[part] = (weights[:, None, :] @ reference[nearest])[:, 0]
    return means
