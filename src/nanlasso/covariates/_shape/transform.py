"""A monotone map of each column, from a latent Gaussian scale to the column's own."""

from dataclasses import dataclass

import numpy as np

from ..._kernels.shape import transform as kernel
from ..._util.moments import as_block
from ..._util.types import Array
from ..._util.validation import require, require_array

#: The latent values at which a map is stored. So few say nothing of any one row.
REACH = 4.0
KNOTS = np.linspace(-REACH, REACH, 33)
#: Past a column's extreme, its map goes on with the slope of this last latent stretch.
TAIL = 1.5


@dataclass(frozen=True, eq=False)
class Transform:
    """x_j = g_j(z_j), for the broken line g_j through `KNOTS` and row j of `values`."""

    values: Array

    def validate(self) -> None:
        require_array(self.values, (None, len(KNOTS)), "transform")
        require((np.diff(self.values) >= 0).all(), "transform")

    def latent(self, X: np.ndarray) -> Array:
        """z, which is NaN where x is."""
        out = np.empty(X.shape)
        kernel.latent(as_block(X), self.values, REACH, out)
        return out

    def original(self, Z: Array) -> Array:
        """x, which is NaN where z is."""
        out = np.empty(Z.shape)
        kernel.original(as_block(Z), self.values, REACH, out)
        return out


def towards_normal(Z: np.ndarray, weight: float) -> Transform:
    """z = (1 - weight) x + weight * its normal score, for standardised columns x.

    A weight of 1 is the nonparanormal's (Liu, Lafferty and Wasserman 2009). Less keeps the
    distances between clusters, and the relations that are linear in the data's own units.
    """
    ordered = np.sort(Z.T, axis=1).astype(np.float64)
    return Transform(np.array([through_scores(x[~np.isnan(x)], weight) for x in ordered]))


def through_scores(x: Array, weight: float) -> Array:
    """One column's row of `towards_normal`, from its sorted values."""
    from scipy.special import ndtri

    starts = np.flatnonzero(np.diff(x, prepend=-np.inf))
    if len(starts) < 3:  # every map of two values is linear
        return KNOTS
    counts, values = np.diff(starts, append=len(x)), x[starts]
    scores = _standard(ndtri((starts + counts / 2) / len(x)), counts)
    z = _standard((1 - weight) * values + weight * scores, counts)
    low, high = np.interp([z[0] + TAIL, z[-1] - TAIL], z, values)
    below = np.minimum(KNOTS - z[0], 0) * (low - values[0])
    above = np.maximum(KNOTS - z[-1], 0) * (values[-1] - high)
    return np.interp(KNOTS, z, values) + (below + above) / TAIL


def _standard(values: Array, counts: np.ndarray) -> Array:
    centred = values - values @ counts / counts.sum()
    return centred / np.sqrt(centred**2 @ counts / counts.sum())
