"""Keep a few outliers in a row from spreading into its imputations."""

import numpy as np

from ..._kernels.gaussian.columns import beyond
from ..._util.types import Array, Mask
from .._laws.base import Law

#: An outlier lies this many conditional standard deviations from what its row predicts.
SURPRISE = 5.0
#: It must also be off by this many of its column's standard deviations, or it can do little harm.
LEAST_ERROR = 2.0
#: One outlier can mask another, so a row is searched up to this many times.
ROUNDS = 4
#: Errors whose direction has this many times any one column's variance are a common cause.
COMMON_CAUSE = 1.5
#: Entries are capped at this many standard deviations, so that float32 cannot overflow.
LARGEST = 1e12


class Guard:
    """Tests of an entry z_j against its completed row, through its score (K z)_j.

    The score is the entry's residual given the rest of the row, over that residual's variance.
    An entry is a cellwise outlier (Raymaekers and Rousseeuw 2021) if it lies outside its column's
    fences and its row contradicts it. A row that is extreme throughout is extrapolated as usual.
    """

    def __init__(self, law: Law, fences: Array, spread: Array) -> None:
        self.law, self.fences, self.spread = law, _capped(fences), spread
        #: score / unit is the standardised residual, given the rest of the completed row.
        self.unit = np.sqrt(law.precision_diagonal()) * spread

    def fill(self, Z: Array) -> Mask:
        """`law.fill(Z)`, with outliers taken as missing. Returns the entries that it filled."""
        missing, suspect = np.isnan(Z), beyond(Z, self.fences)
        places = rows, columns = np.divmod(np.flatnonzero(suspect), Z.shape[1])
        Z[places] = values = _capped(Z[places])
        self.law.fill(Z)
        if len(rows):
            rows = rows[self._suspicious(columns, values, self.law.scores(Z, rows, columns))]
        if len(rows):
            rows = np.unique(rows)
            Z[rows], outliers = self._refill(Z[rows], missing[rows], suspect[rows])
            missing[rows] |= outliers
        return missing

    def _suspicious(self, columns: np.ndarray | slice, z: Array, score: Array) -> Mask:
        """Whether each entry is surprising, or is far out and may be.

        The first test misses an entry whose close partner is missing, and was imputed to agree.
        """
        far = (np.abs(z) > SURPRISE) & (np.abs(z * score) > (SURPRISE * self.spread[columns]) ** 2)
        return far | (np.abs(score) > SURPRISE * self.unit[columns])

    def _refill(self, Z: Array, missing: Mask, suspect: Mask) -> tuple[Array, Mask]:
        """The completed rows Z again, without their outliers, and where those were."""
        score = self.law.precision_times(Z)
        doubted = self._next_to_test(suspect, Z, score)
        predicted, rest = np.empty((2, *Z.shape))
        again, own_score = np.arange(len(Z)), score
        for rounds_left in reversed(range(ROUNDS)):
            predicted[again] = self._without(Z[again], missing[again] | doubted[again])
            rest[again] = self.law.precision_times(predicted[again])
            exposed = self._next_to_test(suspect & ~doubted, predicted, rest)
            again = np.flatnonzero(exposed.any(axis=1))
            if not (rounds_left and len(again)):
                break
            doubted |= exposed
            own_score = np.where(exposed, rest, own_score)

        errors = (Z - predicted) * doubted
        outliers = self._contradicted(errors, own_score, rest, ~doubted & ~missing)
        outliers[self._move_together(errors, score)] = False
        some = np.count_nonzero(outliers, axis=1) > 0
        cleared = some & np.any(doubted & ~outliers, axis=1)
        predicted[cleared] = self._without(Z[cleared], missing[cleared] | outliers[cleared])
        return np.where(some[:, None], predicted, Z), outliers

    def _contradicted(self, errors: Array, score: Array, rest: Array, trusted: Mask) -> Mask:
        """The errors that are far too large, given how well the trusted entries fit each other."""
        misfit = np.sum((rest / self.unit) ** 2, axis=1) / np.maximum(trusted.sum(axis=1), 1)
        # For a lone entry with error e, score * e is e^2 over its conditional variance.
        surprise = np.minimum(np.abs(score * errors), self.law.precision_diagonal() * errors**2)
        limit = (SURPRISE * self.spread) ** 2 * np.maximum(misfit, 1)[:, None]
        return (np.abs(errors) > LEAST_ERROR) & (surprise > limit)

    def _move_together(self, errors: Array, score: Array) -> Mask:
        """The rows whose errors lie along a direction in which the data itself varies much.

        That means well above any one column's variance, which is 1 plus the law's shrinkage.
        """
        most_variance = 1 + 1 / self.law.precision_diagonal()
        return COMMON_CAUSE * np.sum(score * errors, axis=1) < np.sum(
            errors**2 / most_variance, axis=1
        )

    def _next_to_test(self, suspect: Mask, Z: Array, score: Array) -> Mask:
        """The surprising suspects, and each row's farthest if it may be.

        Setting aside all the far ones at once would hide that they agree with each other.
        """
        farthest = np.arange(Z.shape[1]) == np.argmax(suspect * np.abs(Z), axis=1)[:, None]
        return suspect & self._suspicious(slice(None), Z * farthest, score)

    def _without(self, Z: Array, ignored: Mask) -> Array:
        Z = np.ascontiguousarray(np.where(ignored, np.nan, Z))
        self.law.fill(Z)
        return Z


def _capped(Z: Array) -> Array:
    return np.minimum(np.maximum(Z, -LARGEST), LARGEST)
