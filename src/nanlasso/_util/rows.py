"""Copies of a table's rows: all of them, or a sample that is the same on every call."""

from collections.abc import Callable

import numpy as np

from .threads import even_blocks, parallel_map


def random_indices(n: int, size: int) -> np.ndarray:
    """`size` of n rows in their order, or all if there are no more."""
    if n <= size:
        return np.arange(n)
    return np.sort(np.random.default_rng(0).choice(n, size, replace=False))


def random_rows(X: np.ndarray, size: int) -> np.ndarray:
    """X itself, or if it is longer, `size` of its rows."""
    if len(X) <= size:
        return X
    rows = random_indices(len(X), size)
    return by_blocks((size, X.shape[1]), X.dtype, lambda part: X[rows[part]])


def sample_rows(X: np.ndarray) -> np.ndarray:
    """X, or a sample of its rows if more would barely change a sparse model."""
    return random_rows(X, min(max((1 << 23) // X.shape[1], 4096), 16384))


def by_blocks(
    shape: tuple[int, ...], dtype: np.dtype, make: Callable[[slice], np.ndarray]
) -> np.ndarray:
    """A new table, of which threads `make` a block of rows at a time."""
    out = np.empty(shape, dtype)
    parallel_map(lambda rows: np.copyto(out[rows], make(rows)), even_blocks(shape[0], shape[1]))
    return out
