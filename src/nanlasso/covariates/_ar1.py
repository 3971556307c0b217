"""A first-order autoregression along the columns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Real

import numpy as np

from .._kernels.gaussian.chain import expected_sums, neighbour_sums
from .._util.moments import column_moments, standardised, subset
from .._util.rows import sample_rows
from .._util.threads import BLOCK_ENTRIES, parallel_map, row_blocks
from .._util.types import Array
from ._base import CovariateModel
from ._fitted.gaussian import FittedGaussian
from ._laws.sparse import SparseLaw
from ._training.anderson import Anderson
from ._training.em import MOST_STEPS, TOLERANCE

LARGEST_PHI = 1 - 1e-7
#: Each block's sums cost as much as a few rows, so a block has at least this many.
BLOCK_ROWS = 64


class AR1(CovariateModel):
    """Columns d apart have correlation phi^d. Each has its own mean and scale.

    `phi` is estimated unless it is given. After `fit`, `correlation` holds the value in use.
    """

    def __init__(self, phi: float | None = None) -> None:
        if phi is not None and not (isinstance(phi, Real) and -1 < phi < 1):
            raise ValueError(f"phi must lie strictly between -1 and 1, or be None, not {phi!r}.")
        self.phi: float | None = phi
        self.correlation: float | None = phi

    def describe(self) -> str:
        return "AR1" if self.correlation is None else f"AR1 (phi = {self.correlation:.3g})"

    def _estimate(self, X: np.ndarray) -> FittedGaussian:
        return self.distribution_of(X)

    def distribution_of(self, X: np.ndarray) -> FittedGaussian:
        """The distribution of a validated array, with no screen for outliers."""
        moments = column_moments(X)
        mean, scale = moments.mean.copy(), moments.scale.copy()
        # A given phi fixes the columns' spacing, so there one that never varies keeps its place.
        varied = scale > 0
        columns = np.flatnonzero(varied | (self.phi is not None) | (not varied.any()))
        chain = _Chain(sample_rows(X), mean, scale, columns, self.phi)
        shift, stretch, self.correlation = chain.fit()
        mean[columns] += scale[columns] * shift
        scale[columns] *= stretch
        return FittedGaussian(mean, scale, chain_law(self.correlation, len(columns)), columns)


@dataclass(frozen=True)
class _Chain:
    """EM for some `columns` of `rows`, which are first standardised by their observed moments.

    A point holds each column's mean and log scale in those units, and then artanh(phi).
    """

    rows: np.ndarray
    mean: Array
    scale: Array
    columns: np.ndarray
    phi: float | None

    def fit(self) -> tuple[Array, Array, float]:
        """The means, the scales and phi. Pairs of observed neighbours give the first phi."""
        p = len(self.columns)
        point = np.zeros(2 * p + 1)
        anderson, calm = Anderson(point), 0
        point[-1] = self._artanh(*self._averages(neighbour_sums, point))
        for _ in range(MOST_STEPS):
            before, point = point, anderson.propose(point, image := self._step(point))
            # In units of the chain's noise, a move below a mean's standard error is no move.
            moved = np.abs(point - before)[:-1].max() * np.cosh(image[-1])
            calm = calm + 1 if moved**2 < max(TOLERANCE, 4 / len(self.rows)) else 0
            if calm == 2:
                break
        phi = np.tanh(image[-1]) if self.phi is None else self.phi
        return image[:p], np.exp(image[p:-1]), float(phi)

    def _step(self, point: Array) -> Array:
        """The point that has the moments which `point` expects of the complete rows."""
        phi = np.clip(np.tanh(point[-1]), -LARGEST_PHI, LARGEST_PHI)
        first, second, cross = self._averages(partial(expected_sums, phi=phi), point)
        stretch = point[len(first) : -1]
        spread = np.sqrt(np.maximum(second - first**2, 1e-12))
        correlations = (cross[:-1] - first[:-1] * first[1:]) / (spread[:-1] * spread[1:])
        last = self._artanh(correlations.sum(), 2 * len(correlations))
        # A column that never varies has no data to hold it, and would drift without end.
        moves = np.array([np.exp(stretch) * first, np.log(spread)]) * (self.scale[self.columns] > 0)
        return np.append(point[:-1] + moves.ravel(), last)

    def _artanh(self, products: float, squares: float) -> float:
        """Of the given phi, or else of 2 sum(uv) / sum(u^2 + v^2) over neighbours u and v."""
        phi = 2 * products / (squares or 1) if self.phi is None else self.phi
        return float(np.arctanh(np.clip(phi, -LARGEST_PHI, LARGEST_PHI)))

    def _averages(self, sums: Callable[[Array], Array], point: Array) -> Array:
        mean, scale, index = (
            self.mean.copy(),
            self.scale.copy(),
            subset(self.columns, len(self.mean)),
        )
        shift, stretch = point[:-1].reshape(2, -1)
        mean[self.columns] += scale[self.columns] * shift
        scale[self.columns] *= np.exp(stretch)
        n, p = self.rows.shape
        parts = parallel_map(
            lambda part: sums(standardised(self.rows[part], mean, scale, index)),
            row_blocks(n, p, max(BLOCK_ENTRIES, BLOCK_ROWS * p)),
        )
        return np.sum(parts, axis=0) / n


def chain_law(phi: float, p: int) -> SparseLaw:
    """The stationary chain of unit variance, whose precision is tridiagonal."""
    from scipy.sparse import csr_array

    noise = (1 - phi) * (1 + phi)
    diagonal = np.ones(p)
    diagonal[1:] += phi**2 / noise
    diagonal[:-1] += phi**2 / noise
    values = np.full((p, 3), -phi / noise)
    values[:, 1] = diagonal
    columns = np.arange(p)[:, None] + np.arange(-1, 2)
    indptr = np.clip(3 * np.arange(p + 1) - 1, 0, 3 * p - 2)
    return SparseLaw(csr_array((values.ravel()[1:-1], columns.ravel()[1:-1], indptr), (p, p)))
