"""Gaussian mixtures from rows with missing entries, by EM (Ghahramani and Jordan 1994)."""

import numpy as np

from ..._util.progress import track
from ..._util.threads import checkpoint, even_blocks, parallel_map
from ..._util.types import Array, Indices
from .components import Components, inverses

#: A component's correlations are shrunk towards its mixture's by this many rows for each column,
#: and its variances by this many rows in all.
ROWS_PER_COLUMN = 0.5
VARIANCE_ROWS = 3.0
#: The mixture's own variances gain this many times p / n of each column's residual variance.
RESIDUAL_RIDGE = 7.0
#: This ridge keeps the factorisations within float32's reach.
RIDGE = 5e-4
#: A component of fewer rows is dropped, as its mean would give those rows away.
FEWEST_ROWS = 4.0
#: A few steps do as well as many, whose mixtures would differ less from each other.
LLOYD_STEPS, STEPS, HALVED_STEPS = 3, 5, 3
#: Completed columns look more collinear than they are.
START_RIDGE = 0.05
#: A first guess beyond a column's bound can have any latent value, so it is cut to this.
FARTHEST_START = 6.0
#: The entries of a task's rows, times the components.
TASK_ENTRIES = 1 << 20


def fit_mixtures(Z: Array, completed: Array, sizes: Indices) -> Components:
    """Mixtures of these sizes for the rows Z, from a first guess at their missing entries."""
    completed = np.where(np.isnan(Z), np.clip(completed, -FARTHEST_START, FARTHEST_START), Z)
    residual = 1 / np.linalg.inv(np.cov(completed.T) + START_RIDGE * np.eye(Z.shape[1])).diagonal()
    trainer = _Trainer(completed, np.isnan(Z).mean(axis=0) * residual, sizes)
    for step in track(range(STEPS), "mixtures"):
        trainer.step(Z, halved=step < HALVED_STEPS)
    return trainer.components


class _Trainer:
    """Mixtures of the given sizes, each from its own k-means of the `completed` rows.

    `lost` is the variance that each column lacks because it was completed by means.
    """

    def __init__(self, completed: Array, lost: Array, sizes: Indices) -> None:
        rng = np.random.default_rng(0)
        (self.n, p), count = completed.shape, sizes.sum()
        #: Each mixture splits the rows into its own two halves.
        self.half = np.repeat(rng.random((self.n, len(sizes))) < 0.5, sizes, axis=1)
        self.weights = np.hstack([_k_means(completed, size, rng) for size in sizes])
        identity = np.broadcast_to(np.eye(p, dtype=np.float32), (count, p, p))
        self.components = Components(sizes, np.ones(count), identity[:, :, 0] * 0, identity)
        self._maximise(completed, self.weights * self.half, lost)

    def step(self, Z: Array, *, halved: bool = False) -> None:
        """One step of EM.

        A small component fits its own rows so well that they never leave it. So early steps are
        `halved`: they learn from the rows that the last step did not see.
        """
        parts = parallel_map(
            lambda rows: self.components.responsibilities(Z[rows]), self._blocks(Z)
        )
        self.weights, self.half = np.vstack(parts), ~self.half
        self._maximise(Z, self.weights * self.half if halved else self.weights, np.zeros(1))

    def _blocks(self, Z: Array) -> list[slice]:
        return even_blocks(self.n, Z.shape[1] * len(self.components.shares), TASK_ENTRIES)

    def _maximise(self, Z: Array, weights: np.ndarray, lost: Array) -> None:
        old = self.components
        parts = parallel_map(
            lambda rows: old.expected_sums(Z[rows], weights[rows]), self._blocks(Z)
        )
        first, scatter = (sum(each[1:], each[0]) for each in zip(*parts, strict=True))
        counts = weights.sum(axis=0)
        shift = first / np.maximum(counts, 1e-6)[:, None]
        scatter -= first[:, :, None] * shift[:, None, :]
        _diagonals(scatter)[...] += np.outer(counts, lost)
        precisions = inverses(self._shrunk(scatter, counts))[0]
        kept = self.weights.sum(axis=0) >= FEWEST_ROWS
        shares = kept * (counts + 1e-3).astype(np.float64)
        means = (old.means + shift) * kept[:, None]
        precisions[~kept] = np.eye(Z.shape[1])
        self.components = Components(old.sizes, shares / old.totals(shares), means, precisions)
        checkpoint()

    def _shrunk(self, scatter: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Regularised covariances, after Friedman (1989)."""
        p, starts, sizes = scatter.shape[1], self.components.starts, self.components.sizes
        pooled = np.add.reduceat(scatter, starts) / np.add.reduceat(counts, starts)[:, None, None]
        _diagonals(pooled)[...] += RIDGE / 10
        _diagonals(pooled)[...] += RESIDUAL_RIDGE * p / self.n / _diagonals(np.linalg.inv(pooled))
        prior = np.repeat(pooled, sizes, axis=0)
        ratios = np.maximum(_diagonals(scatter), 0) / _diagonals(prior) + VARIANCE_ROWS
        roots = np.sqrt(ROWS_PER_COLUMN * p * ratios / (counts[:, None] + VARIANCE_ROWS))
        prior *= roots[:, :, None] * roots[:, None, :]
        prior += scatter
        prior /= (counts + ROWS_PER_COLUMN * p)[:, None, None]
        _diagonals(prior)[...] += RIDGE * np.maximum(_diagonals(prior), 1)
        return prior


def _k_means(rows: Array, size: int, rng: np.random.Generator) -> np.ndarray:
    """Indicators of `size` clusters. Random column weights make the mixtures differ."""
    points = (rows * rng.exponential(size=rows.shape[1])).astype(np.float32)
    centres = points[rng.choice(len(points), size, replace=False)]
    for _ in range(LLOYD_STEPS + 1):
        nearest = np.argmax(points @ centres.T - np.sum(centres**2, axis=1) / 2, axis=1)
        members = np.eye(size, dtype=np.float32)[nearest]
        centres = members.T @ points / np.maximum(members.sum(axis=0), 1)[:, None]
    return members


def _diagonals(matrices: np.ndarray) -> np.ndarray:
    """A view that can be written to."""
    return np.einsum("kjj->kj", matrices)
