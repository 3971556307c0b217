"""Patterns of gaps."""

from math import ceil, sqrt

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._inputs.arrays import as_array
from .._util.types import Array
from ._streams import Seed, stream

Mask = NDArray[np.bool_]


def _chances(observed_fraction: ArrayLike) -> Array:
    chances = np.asarray(observed_fraction, dtype=np.float64)
    if not ((chances >= 0) & (chances <= 1)).all():
        raise ValueError(f"observed_fraction must be in [0, 1], not {observed_fraction!r}.")
    return chances


def mcar_mask(shape: tuple[int, int], observed_fraction: ArrayLike, random_state: Seed = 0) -> Mask:
    """True where an entry is missing, completely at random. The fraction may differ by column."""
    return stream(random_state, "mcar").random(shape) >= _chances(observed_fraction)


def block_mask(
    shape: tuple[int, int], observed_fraction: float, width: int = 10, random_state: Seed = 0
) -> Mask:
    """True where an entry is missing. Each row has or lacks whole blocks of `width` columns."""
    if width < 1:
        raise ValueError(f"width must be at least 1, not {width}.")
    n, p = shape
    draws = stream(random_state, "blocks").random((n, ceil(p / width)))
    return (draws >= _chances(observed_fraction))[:, np.arange(p) // width]


def value_mask(
    X: ArrayLike, observed_fraction: ArrayLike, strength: float = 1.0, random_state: Seed = 0
) -> Mask:
    """True where an entry is missing, which is likelier the larger its own value.

    Each column loses the entries with the highest scores, and `strength` is the correlation of
    score with value: 1 censors the largest values, -1 the smallest, and 0 hides at random. For
    gaps that depend on other columns or on y, pass those values in the place of X's own.
    """
    if not abs(strength) <= 1:
        raise ValueError(f"strength must be in [-1, 1], not {strength}.")
    X = np.asarray(X, dtype=np.float64)
    spread = X.std(axis=0)
    noise = stream(random_state, "values").standard_normal(X.shape)
    scores = strength * X / np.where(spread > 0, spread, 1) + sqrt(1 - strength**2) * noise
    ranks = np.lexsort((noise, scores), axis=0).argsort(axis=0)
    return ranks >= np.round(_chances(observed_fraction) * len(X))


def hide(X: ArrayLike, missing: Mask) -> Array:
    """A copy of X with NaN where `missing` is true."""
    return np.where(missing, np.nan, as_array(X, "X").astype(np.float64))
