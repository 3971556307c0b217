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
    wild = np.zeros(Z.shape, dtype=bool)
    if not suspect.any():
        law.fill(Z)
        return wild
    given = Z.copy()
    law.fill(Z)
    root = np.sqrt(law.precision_diagonal()) * spread
    rows = np.flatnonzero(suspect.any(axis=1))
    # (K z)_j / sqrt(K_jj) is z_j's standardised residual given the rest of the completed row.
    surprising = suspect[rows] & (np.abs(law.precision_times(Z[rows])) > SURPRISE * root)
    doubted = surprising.any(axis=1)
    rows = rows[doubted]
    if len(rows):
        wild[rows] = _contradicted(law, given[rows], surprising[doubted], root, spread)
        rows = rows[wild[rows].any(axis=1)]
        trusted = np.where(wild[rows], np.nan, given[rows])
        law.fill(trusted)
        Z[rows] = trusted
    return wild


def _contradicted(law: Law, Z: Array, suspect: Mask, root: Array, spread: Array) -> Mask:
    """The suspects that lie far from what the other entries predict, given how well those fit."""
    predicted = np.where(suspect, np.nan, Z)
    unknown = np.isnan(predicted)
    law.fill(predicted)
    residuals = law.precision_times(predicted) / root
    misfit = np.sum(residuals**2, axis=1) / np.maximum(np.sum(~unknown, axis=1), 1)
    deviation = spread * np.sqrt(law.variances(unknown) * np.maximum(misfit, 1)[:, None])
    return suspect & (np.abs(Z - predicted) > SURPRISE * deviation)
