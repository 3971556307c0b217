"""Keep a few wild readings in a row from spreading into its imputations."""

import numpy as np

from ..._kernels.gaussian.columns import beyond
from ..._util.types import Array, Mask
from .._laws.base import Law

#: A reading is wild at this many conditional standard deviations from what its row predicts.
SURPRISE = 5.0
#: It must also be off by this many of its column's standard deviations, or it can do little harm.
LEAST_ERROR = 2.0
ROUNDS = 4
#: Readings are capped at this many standard deviations, so that float32 cannot overflow.
LARGEST = 1e12


class Guard:
    """Tests of a reading z_j against its completed row, through its pull (K z)_j.

    A reading is wild if it lies outside its column's fences and the rest of its row contradicts
    it. A row that is extreme throughout is extrapolated as usual.
    """

    def __init__(self, law: Law, fences: Array, spread: Array) -> None:
        self.law, self.fences, self.spread = law, _capped(fences), spread
        #: pull / unit is the standardised residual, given the rest of the completed row.
        self.unit = np.sqrt(law.precision_diagonal()) * spread

    def fill(self, Z: Array) -> Mask:
        """`law.fill(Z)`, with wild readings taken as gaps. Returns where they and the gaps were."""
        missing, suspect = np.isnan(Z), beyond(Z, self.fences)
        places = rows, columns = np.divmod(np.flatnonzero(suspect), Z.shape[1])
        Z[places] = readings = _capped(Z[places])
        self.law.fill(Z)
        if len(rows):
            rows = rows[self._arouses_doubt(columns, readings, self.law.pulls(Z, rows, columns))]
        if len(rows):
            rows = np.unique(rows)
            Z[rows], wild = self._settle(Z[rows], missing[rows], suspect[rows])
            missing[rows] |= wild
        return missing

    def _arouses_doubt(self, columns: np.ndarray | slice, z: Array, pull: Array) -> Mask:
        """Whether each reading is surprising, or is far out and may be.

        The first test misses a reading whose close partner is missing, and was imputed to agree.
        """
        far = (np.abs(z) > SURPRISE) & (np.abs(z * pull) > (SURPRISE * self.spread[columns]) ** 2)
        return far | (np.abs(pull) > SURPRISE * self.unit[columns])

    def _settle(self, Z: Array, missing: Mask, suspect: Mask) -> tuple[Array, Mask]:
        """The completed rows Z again, without their wild readings, and where those were."""
        pull = self.law.precision_times(Z)
        doubted = self._first_in_line(suspect, Z, pull)
        predicted, rest = np.empty((2, *Z.shape))
        again, own_pull = np.arange(len(Z)), pull
        # One wild reading can cover for another, which shows once the first is set aside.
        for rounds_left in reversed(range(ROUNDS)):
            predicted[again] = self._without(Z[again], missing[again] | doubted[again])
            rest[again] = self.law.precision_times(predicted[again])
            exposed = self._first_in_line(suspect & ~doubted, predicted, rest)
            again = np.flatnonzero(exposed.any(axis=1))
            if not (rounds_left and len(again)):
                break
            doubted |= exposed
            own_pull = np.where(exposed, rest, own_pull)

        errors = (Z - predicted) * doubted
        wild = self._contradicted(errors, own_pull, rest, ~doubted & ~missing)
        wild[self._move_together(errors, pull)] = False
        some = np.count_nonzero(wild, axis=1) > 0
        cleared = some & np.any(doubted & ~wild, axis=1)
        predicted[cleared] = self._without(Z[cleared], missing[cleared] | wild[cleared])
        return np.where(some[:, None], predicted, Z), wild

    def _contradicted(self, errors: Array, pull: Array, rest: Array, trusted: Mask) -> Mask:
        """The errors that are far too large, given how well the trusted entries fit each other."""
        misfit = np.sum((rest / self.unit) ** 2, axis=1) / np.maximum(trusted.sum(axis=1), 1)
        # For a lone reading with error e, pull * e is e^2 over its conditional variance.
        surprise = np.minimum(np.abs(pull * errors), self.law.precision_diagonal() * errors**2)
        limit = (SURPRISE * self.spread) ** 2 * np.maximum(misfit, 1)[:, None]
        return (np.abs(errors) > LEAST_ERROR) & (surprise > limit)

    def _move_together(self, errors: Array, pull: Array) -> Mask:
        """The rows whose errors lie along a direction in which the data itself varies much.

        That means well above any one column's variance, which is 1 plus the law's shrinkage.
        """
        most_variance = 1 + 1 / self.law.precision_diagonal()
        return 1.5 * np.sum(pull * errors, axis=1) < np.sum(errors**2 / most_variance, axis=1)

    def _first_in_line(self, suspect: Mask, Z: Array, pull: Array) -> Mask:
        """The surprising suspects, and each row's farthest if it may be.

        Setting aside all the far ones at once would hide that they bear each other out.
        """
        farthest = np.arange(Z.shape[1]) == np.argmax(suspect * np.abs(Z), axis=1)[:, None]
        return suspect & self._arouses_doubt(slice(None), Z * farthest, pull)

    def _without(self, Z: Array, ignored: Mask) -> Array:
        Z = np.ascontiguousarray(np.where(ignored, np.nan, Z))
        self.law.fill(Z)
        return Z


def _capped(Z: Array) -> Array:
    return np.minimum(np.maximum(Z, -LARGEST), LARGEST)
