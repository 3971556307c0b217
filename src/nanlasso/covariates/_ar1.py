"""A first-order autoregression along the columns."""

from collections.abc import Callable
from functools import partial
from numbers import Real

import numpy as np

from .._kernels.gaussian.columns import neighbour_sums
from .._util.moments import column_moments, standardised, subset
from .._util.rows import sample_rows
from .._util.threads import parallel_map, row_blocks
from .._util.types import Array
from ._base import CovariateModel
from ._fitted.gaussian import FittedGaussian
from ._laws.sparse import SparseLaw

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

    def _estimate(self, X: np.ndarray) -> FittedGaussian:
        moments = column_moments(X)
        mean, scale = moments.mean.copy(), moments.scale.copy()
        # A given phi fixes the columns' spacing, so there one that never varies keeps its place.
        varied = scale > 0
        columns = np.flatnonzero(varied | (self.phi is not None) | (not varied.any()))
        rows, index = sample_rows(X), subset(columns, len(mean))

        def over_blocks(sums: Callable[[Array], Array]) -> Array:
            parts = parallel_map(
                lambda part: sums(standardised(rows[part], mean, scale, index)),
                row_blocks(*rows.shape),
            )
            return np.sum(parts, axis=0) / len(rows)

        # The variance of the difference between a column's observed and completed means.
        error = np.mean(1 / np.maximum(moments.count[columns], 1) - 1 / len(X))
        for step in range(MAX_REFINEMENTS + 1):
            phi = (
                _correlation(*over_blocks(neighbour_sums)) if self.phi is None else float(self.phi)
            )
            law = chain_law(phi, len(columns))
            if step == MAX_REFINEMENTS or error * phi**2 <= NEGLIGIBLE * (1 - phi**2):
                break
            shift, square = over_blocks(partial(_expected_sums, law))
            spread = np.sqrt(np.maximum(square - shift**2, 0))
            mean[columns] += scale[columns] * shift
            scale[columns] *= spread
            error = np.mean(shift**2 + (spread - 1) ** 2)
        self.correlation = phi
        return FittedGaussian(mean, scale, law, columns)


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


def _correlation(products: float, squares: float) -> float:
    """2 sum(uv) / sum(u^2 + v^2) over neighbours observed together, which cannot leave [-1, 1]."""
    return float(np.clip(2 * products / squares, -LARGEST_PHI, LARGEST_PHI)) if squares else 0.0


def _expected_sums(law: SparseLaw, Z: Array) -> Array:
    """What each column's sum and sum of squares would be, were its gaps known. Fills Z."""
    lost = law.variances(np.isnan(Z)).sum(axis=0)
    law.fill(Z)
    return np.array([Z.sum(axis=0), np.einsum("ij,ij->j", Z, Z) + lost])
