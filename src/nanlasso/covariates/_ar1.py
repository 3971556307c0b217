"""A first-order autoregression along the columns."""

from numbers import Real

import numpy as np

from .._inputs import Array
from .._threads import parallel_map, row_blocks
from ._base import CovariateModel, Estimate
from ._moments import column_moments, standardised
from ._sample import sample_rows
from ._sparse_law import SparseLaw

LARGEST_PHI = 1 - 1e-7
MAX_REFINEMENTS = 20
#: Means and scales are refined until their error is this share of the chain's own noise.
NEGLIGIBLE = 0.005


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

    def _estimate(self, X: np.ndarray) -> Estimate:
        moments = column_moments(X)
        mean, scale = moments.mean.copy(), moments.scale.copy()
        # A given phi fixes the columns' spacing, so there one that never varies keeps its place.
        varied = scale > 0
        columns = np.flatnonzero(varied | (self.phi is not None) | (not varied.any()))
        rows = sample_rows(X)
        # The variance of the difference between a column's observed and completed means.
        error = np.mean(1 / np.maximum(moments.count[columns], 1) - 1 / len(X))
        for step in range(MAX_REFINEMENTS + 1):
            Z = standardised(rows, mean, scale, columns)
            phi = _neighbour_correlation(Z) if self.phi is None else float(self.phi)
            law = chain_law(phi, len(columns))
            if step == MAX_REFINEMENTS or error * phi**2 <= NEGLIGIBLE * (1 - phi**2):
                break
            shift, spread = _completed_moments(law, Z)
            mean[columns] += scale[columns] * shift
            scale[columns] *= spread
            error = np.mean(shift**2 + (spread - 1) ** 2)
        self.correlation = phi
        return Estimate(mean, scale, law, columns)


def chain_law(phi: float, p: int) -> SparseLaw:
    """The stationary chain of unit variance, whose precision is tridiagonal."""
    from scipy.sparse import dia_array

    noise = (1 - phi) * (1 + phi)
    diagonal = np.ones(p)
    diagonal[1:] += phi**2 / noise
    diagonal[:-1] += phi**2 / noise
    link = np.full(p, -phi / noise)
    diagonals: Array = np.array([link, diagonal, link])
    return SparseLaw(dia_array((diagonals, np.arange(-1, 2)), (p, p)).tocsr())


def _neighbour_correlation(Z: Array) -> float:
    """2 sum(uv) / sum(u^2 + v^2) over neighbours observed together, which cannot leave [-1, 1]."""

    def sums(rows: slice) -> tuple[float, float]:
        # 2 uv and u^2 + v^2 are the half difference and half sum of (u + v)^2 and (u - v)^2.
        u, v = Z[rows, :-1], Z[rows, 1:]
        return np.fmax((u + v) ** 2, 0).sum(), np.fmax((u - v) ** 2, 0).sum()  # NaN counts as 0

    together, apart = np.sum(parallel_map(sums, row_blocks(len(Z), Z.shape[1], 1 << 15)), axis=0)
    if together + apart == 0:
        return 0.0
    return float(np.clip((together - apart) / (together + apart), -LARGEST_PHI, LARGEST_PHI))


def _completed_moments(law: SparseLaw, Z: Array) -> tuple[Array, Array]:
    """Each column's expected mean and standard deviation, were its gaps known. Fills Z."""

    def lost_variance(rows: slice) -> Array:
        lost = law.variances(np.isnan(Z[rows])).sum(axis=0)
        law.fill(Z[rows])
        return lost

    lost = np.sum(parallel_map(lost_variance, row_blocks(*Z.shape)), axis=0)
    return Z.mean(axis=0), np.sqrt(Z.var(axis=0) + lost / len(Z))
