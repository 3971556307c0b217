"""The covariance that the paper's Algorithm 1 plugs in."""

from typing import TYPE_CHECKING

import numpy as np

from ..._util.linalg import principal_rows
from ..._util.moments import Moments, reciprocal, standardised
from ..._util.threads import checkpoint, parallel_map, row_blocks
from ..._util.types import Array
from .._fitted.gaussian import FittedGaussian
from .._laws import plugin

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: The chance that columns which share one missing rate are given their own.
SIGNIFICANCE = 1e-6


def fit_plugin(X: np.ndarray, moments: Moments, graph: "csr_array") -> tuple[FittedGaussian, int]:
    """Algorithm 1 on centred columns, and the number of X's missing entries that it regularises.

    With missing entries at 0 and a the fraction observed, S = X'X / (a^2 n) off the diagonal, and
    X'X / (a n) on it. The columns are scaled so that this diagonal is 1.
    """
    n, p = X.shape
    fraction = _observed_fractions(moments.count, n)
    scale = moments.scale * np.sqrt(moments.count / n * reciprocal(fraction, 0.0))

    def root(rows: slice) -> Array:
        Z = standardised(X[rows], moments.mean, scale * fraction * np.sqrt(n))
        return np.nan_to_num(Z, copy=False).T

    if square := p <= max(plugin.LARGEST_TABLE, n):
        table = np.zeros((p, p))
        for rows in row_blocks(n, p, 256 * max(p, 4096)):
            checkpoint()
            block = root(rows)
            table += block @ block.T
    else:
        table = principal_rows(root(slice(None)).T)[1].T
    typical = np.median(fraction[fraction > 0]) if fraction.any() else 1.0
    law = plugin.PluginLaw(graph, table, float(1 / (typical * np.sqrt(n))), square)
    counts = parallel_map(
        lambda rows: law.condition(standardised(X[rows], moments.mean, scale))[1], row_blocks(n, p)
    )
    return FittedGaussian(moments.mean, scale, law), sum(counts)


def _observed_fractions(count: Array, n: int) -> Array:
    """The paper's one fraction for all columns, unless their counts differ by more than chance."""
    from scipy.special import chdtri

    used = count > 0
    a = count.sum() / (n * max(used.sum(), 1))
    spread = np.sum((count[used] - a * n) ** 2)
    shared = spread <= n * a * (1 - a) * chdtri(max(used.sum() - 1, 1), SIGNIFICANCE)
    return a * used if shared else count / n
