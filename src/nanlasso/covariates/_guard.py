"""Keep a few wild readings in a row from spreading into its imputations."""

import numpy as np

from .._inputs import Array
from ._law import Law, Mask

#: A reading is wild at this many conditional standard deviations from what its row predicts.
SURPRISE = 5.0


def fill_guarded(law: Law, Z: Array, fences: Array, spread: Array) -> Mask:
    """`law.fill(Z)`, with wild readings taken as gaps. Returns where they were.

    A reading is wild if it lies outside its column's fences and the rest of its row contradicts
    it. A row that is extreme throughout is extrapolated as usual.
    """
    suspect = (fences[0] > Z) | (fences[1] < Z)
    rows = np.flatnonzero(suspect.any(axis=1))
    given, suspect = Z[rows], suspect[rows]
    law.fill(Z)
    wild = np.zeros(Z.shape, dtype=bool)
    if not len(rows):
        return wild
    # (K z)_j / unit_j is z_j's standardised residual given the rest of the completed row.
    unit = np.sqrt(law.precision_diagonal()) * spread
    doubted = suspect & (np.abs(law.precision_times(Z[rows])) > SURPRISE * unit)
    keep = doubted.any(axis=1)
    if not keep.any():
        return wild
    rows, given, suspect, doubted = rows[keep], given[keep], suspect[keep], doubted[keep]

    # One wild reading can cover for another, which shows once the first is set aside.
    for last in (False, False, True):
        predicted = _filled(law, given, doubted)
        residuals = np.abs(law.precision_times(predicted)) / unit
        exposed = suspect & ~doubted & (residuals > SURPRISE)
        if last or not exposed.any():
            break
        doubted |= exposed
    unknown = doubted | np.isnan(given)
    misfit = np.sum(residuals**2, axis=1) / np.maximum(np.sum(~unknown, axis=1), 1)
    deviation = spread * np.sqrt(law.variances(unknown) * np.maximum(misfit, 1)[:, None])
    wild[rows] = doubted & (np.abs(given - predicted) > SURPRISE * deviation)
    cleared = np.any(doubted & ~wild[rows], axis=1)
    predicted[cleared] = _filled(law, given[cleared], wild[rows[cleared]])
    Z[rows] = predicted
    return wild


def _filled(law: Law, Z: Array, ignored: Mask) -> Array:
    Z = np.where(ignored, np.nan, Z)
    law.fill(Z)
    return Z
