"""Keep a few wild readings in a row from spreading into its imputations."""

import numpy as np

from .._inputs import Array
from ._law import Law, Mask

#: A reading is wild at this many conditional standard deviations from what its row predicts.
SURPRISE = 5.0
#: It must also be off by this many of its column's standard deviations, or it can do little harm.
LEAST_ERROR = 2.0
ROUNDS = 4
#: Readings are capped at this many standard deviations, so that float32 cannot overflow.
LARGEST = 1e12


def fill_guarded(law: Law, Z: Array, fences: Array, spread: Array) -> Mask:
    """`law.fill(Z)`, with wild readings taken as gaps. Returns where they were.

    A reading is wild if it lies outside its column's fences and the rest of its row contradicts
    it. A row that is extreme throughout is extrapolated as usual.
    """
    suspect = (fences[0] > Z) | (fences[1] < Z)
    rows = np.flatnonzero(suspect.any(axis=1))
    given, suspect = np.clip(Z[rows], -LARGEST, LARGEST), suspect[rows]
    Z[rows] = given
    law.fill(Z)
    wild = np.zeros(Z.shape, dtype=bool)
    if not len(rows):
        return wild
    # (K z)_j / unit_j is z_j's standardised residual given the rest of the completed row.
    unit = np.sqrt(law.precision_diagonal()) * spread
    completed = Z[rows]
    pull = np.abs(law.precision_times(completed))
    doubted = _doubts(suspect, completed, pull, unit, spread)
    keep = doubted.any(axis=1)
    if not keep.any():
        return wild
    rows, given, pull = rows[keep], given[keep], pull[keep]
    suspect, doubted = suspect[keep], doubted[keep]

    # One wild reading can cover for another, which shows once the first is set aside.
    predicted, rest = np.empty((2, *given.shape))
    again = np.arange(len(rows))
    for rounds_left in range(ROUNDS - 1, -1, -1):
        predicted[again] = _filled(law, given[again], doubted[again])
        rest[again] = np.abs(law.precision_times(predicted[again]))
        exposed = _doubts(suspect & ~doubted, predicted, rest, unit, spread)
        again = np.flatnonzero(exposed.any(axis=1))
        if not (rounds_left and len(again)):
            break
        doubted |= exposed
        pull = np.where(exposed, rest, pull)

    trusted = np.sum(~doubted & ~np.isnan(given), axis=1)
    misfit = np.maximum(np.sum((rest / unit) ** 2, axis=1) / np.maximum(trusted, 1), 1)
    # For a lone reading with error e, (K z)_j e is e^2 over its conditional variance.
    errors = np.abs(given - predicted)
    surprise = errors * np.minimum(pull, errors * law.precision_diagonal()) / spread**2
    wild[rows] = doubted & (errors > LEAST_ERROR) & (surprise > SURPRISE**2 * misfit[:, None])
    cleared = np.any(doubted & ~wild[rows], axis=1)
    predicted[cleared] = _filled(law, given[cleared], wild[rows[cleared]])
    Z[rows] = predicted
    return wild


def _doubts(suspect: Mask, completed: Array, pull: Array, unit: Array, spread: Array) -> Mask:
    """The suspects that deserve a test, given |K z| for the completed rows."""
    doubted = suspect & (pull > SURPRISE * unit)
    # That misses a reading whose close partner is missing, and so was imputed to agree with it.
    each, farthest = np.arange(len(suspect)), np.argmax(suspect * np.abs(completed), axis=1)
    distance = np.abs(completed[each, farthest]) * suspect[each, farthest]
    surprise = distance * pull[each, farthest] / spread[farthest] ** 2
    doubted[each, farthest] |= (distance > SURPRISE) & (surprise > SURPRISE**2)
    return doubted


def _filled(law: Law, Z: Array, ignored: Mask) -> Array:
    Z = np.where(ignored, np.nan, Z)
    law.fill(Z)
    return Z
