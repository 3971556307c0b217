"""Whether a chain leaves anything to explain, which is quicker to test than to learn a graph.

If `AR1` is right, its innovations have unit variance and are uncorrelated. Any doubt says no.
"""

import numpy as np

from ..._util.threads import parallel_map
from .._laws.base import without_gaps
from .pilots import PILOT_COLUMNS, correlations

MOST_ROWS = 1024
#: Weak dependence is sought at this many lags. With this many rows over the root of the number of
#: columns, its share has a standard error of about 0.001.
LAGS, LAGGED_ROWS = 4, 15_000


def chain_suffices(Z: np.ndarray, phi: float, negligible: float) -> bool:
    """For standardised Z. The columns nearby may explain a `negligible` share of the rest."""
    if Z.shape[1] <= LAGS + 1:
        return False
    Z = Z[:: -(-len(Z) // MOST_ROWS)]
    E = (Z[:, 1:] - phi * Z[:, :-1]) * (1 - phi**2) ** -0.5
    some = E[:: max(int(len(E) * E.shape[1] ** 0.5 / LAGGED_ROWS), 1)]
    return not _any_wide(some) and _lagged_share(some) < negligible and not _any_correlated(E)


def _sums(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's count of values, their sum, and their sum of squares."""
    count = (values == values).view(np.uint8).sum(axis=0, dtype=np.uint16).astype(np.float64)
    values = without_gaps(values)
    return count, values.sum(axis=0), np.einsum("ij,ij->j", values, values)


def _any_wide(E: np.ndarray) -> bool:
    """Whether a likelihood ratio puts some variance over 1, as where the chain breaks."""
    count, _, squares = _sums(E)
    variance = np.maximum(squares / np.maximum(count, 1), 1)
    return bool((count * (variance - 1 - np.log(variance))).max() > 2 * np.log(10 * len(count)))


def _lagged_share(E: np.ndarray) -> float:
    """An upper confidence limit for the share of a column that the few before it explain."""

    def squared_correlations(lag: int) -> np.ndarray:
        count, total, squares = _sums(E[:, lag:] * E[:, :-lag])
        # The mean over pairs of distinct rows is an unbiased estimate.
        pairs = np.maximum(count * (count - 1), 1)
        return np.pad(np.where(count > 1, (total**2 - squares) / pairs, 1), (lag, 0))

    shares = np.sum(parallel_map(squared_correlations, range(1, LAGS + 1)), axis=0)
    return float(shares.mean() + 2 * shares.std() / np.sqrt(len(shares)))


def _any_correlated(E: np.ndarray) -> bool:
    """Whether some column, of a sample, is clearly correlated with any other, after Bonferroni."""
    targets = np.unique(np.linspace(0, E.shape[1] - 1, PILOT_COLUMNS).astype(np.intp))
    r, available = correlations(E, targets)
    r[np.arange(len(targets)), targets] = 0
    pairs = available * np.count_nonzero(~np.isnan(E[:, targets]), axis=0)[:, None]
    return bool((pairs * r**2).max() > 2 * np.log(10 * r.size))
