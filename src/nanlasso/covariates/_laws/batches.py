"""Rows grouped for the kernels that factorise once for each pattern of gaps."""

from collections.abc import Iterator

import numpy as np

from ..._util.threads import checkpoint
from ..._util.types import Mask

#: The arithmetic in one kernel call, which Ctrl-C must wait for.
CALL_FLOPS = 2e9


def batches(missing: Mask, rank: int | None = None) -> Iterator[np.ndarray]:
    """The rows that have gaps, with equal patterns together, in batches of bounded work.

    `rank` is that of a low-rank law, and None for a dense one.
    """
    counts = np.count_nonzero(missing, axis=1)
    rows = np.flatnonzero(counts)
    patterns = np.packbits(missing[rows], axis=1)
    rows = rows[np.argsort(patterns.view(f"S{patterns.shape[1]}")[:, 0], kind="stable")]
    size = counts[rows].astype(np.float64)
    flops = size**3 / 3 if rank is None else rank**2 * (size + rank)
    for part in np.split(rows, np.flatnonzero(np.diff(np.cumsum(flops) // CALL_FLOPS)) + 1):
        checkpoint()
        yield part
