"""Keep a few wild readings from spreading into the other columns' imputations."""

import numpy as np

from .._inputs import Array
from .._threads import parallel_map, row_blocks
from ._law import Law, Mask

# A column's reach, on each side of its median, is the distance that covers nine tenths of the
# values on that side: 1.64 standard deviations, for a Gaussian.
FENCE = 1.75
FAR_FENCE = 3.0
#: A reading is wild at this many conditional standard deviations from what its row predicts.
SURPRISE = 5.0
FEWEST_VALUES = 10
SAMPLE_ROWS = 4096


def screen(X: np.ndarray) -> tuple[np.ndarray, Array]:
    """X with gaps for its far outliers (X itself if there are none), and the columns' fences."""
    sample = X[:: -(-len(X) // SAMPLE_ROWS)]
    blocks = row_blocks(X.shape[1], len(sample))
    median, *reach = np.hstack(parallel_map(lambda block: _reach(sample[:, block]), blocks))
    low, high = median + FAR_FENCE * np.array(reach)
    far = parallel_map(lambda rows: (X[rows] < low) | (X[rows] > high), row_blocks(*X.shape))
    if any(block.any() for block in far):
        X = X.copy()
        X[np.vstack(far)] = np.nan
    return X, median + FENCE * np.array(reach)


def _reach(X: np.ndarray) -> Array:
    """Each column's median, and its signed reach below and above: infinite if unknown."""
    ordered = np.array(X.T, dtype=np.float64, order="C")
    ordered.sort()
    count = len(X) - np.isnan(ordered).sum(axis=1)
    each, last = np.arange(len(ordered)), np.maximum(count - 1, 0)
    median = np.nan_to_num(ordered[each, last // 2] / 2 + ordered[each, (last + 1) // 2] / 2)
    n_below = (ordered < median[:, None]).sum(axis=1)
    n_above = (ordered > median[:, None]).sum(axis=1)
    below = median - ordered[each, (n_below + 5) // 10]
    above = ordered[each, last - (n_above + 5) // 10] - median
    known = (count >= FEWEST_VALUES) & (below + above > 0)
    below, above = np.where(below > 0, below, above), np.where(above > 0, above, below)
    return np.array([median, np.where(known, -below, -np.inf), np.where(known, above, np.inf)])


def fill_guarded(law: Law, Z: Array, fences: Array) -> Mask:
    """`law.fill(Z)`, with wild readings taken as gaps. Returns where they were.

    A reading is wild if it lies outside its column's fences and the rest of its row contradicts
    it. A row that is extreme throughout is extrapolated as usual.
    """
    suspect = (fences[0] > Z) | (fences[1] < Z)
    wild = np.zeros(Z.shape, dtype=bool)
    if not suspect.any():
        law.fill(Z)
        return wild
    given = Z.copy()
    law.fill(Z)
    root = np.sqrt(law.precision_diagonal())
    rows = np.flatnonzero(suspect.any(axis=1))
    # (K z)_j / sqrt(K_jj) is z_j's standardised residual given the rest of the completed row.
    surprising = suspect[rows] & (np.abs(law.precision_times(Z[rows])) > SURPRISE * root)
    rows = rows[surprising.any(axis=1)]
    if len(rows):
        wild[rows] = _contradicted(law, given[rows], suspect[rows], root)
        rows = rows[wild[rows].any(axis=1)]
        trusted = np.where(wild[rows], np.nan, given[rows])
        law.fill(trusted)
        Z[rows] = trusted
    return wild


def _contradicted(law: Law, Z: Array, suspect: Mask, root: Array) -> Mask:
    """The suspects that lie far from what the other entries predict, for a row of this spread."""
    predicted = np.where(suspect, np.nan, Z)
    unknown = np.isnan(predicted)
    law.fill(predicted)
    residuals = law.precision_times(predicted) / root
    spread = np.sum(residuals**2, axis=1) / np.maximum(np.sum(~unknown, axis=1), 1)
    deviation = np.sqrt(law.variances(unknown) * np.maximum(spread, 1)[:, None])
    return suspect & (np.abs(Z - predicted) > SURPRISE * deviation)
