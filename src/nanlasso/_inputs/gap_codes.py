"""Numbers that stand for missing entries, such as -999, and other values far from all the rest.

Only the ends of a column are examined: there a code does its harm, and there it can be told from
a measurement. How far out a value must lie depends on how much it looks like a code.
"""

from dataclasses import dataclass

import numpy as np

from .._util.rows import random_rows
from .._util.threads import even_blocks, parallel_map
from .._util.types import Array, Indices, Mask

# A value's distance is to the nearest of the rest, and is measured in the rest's range.
#: A distinctive code such as -999 is hardly ever a column's extreme by chance.
DISTINCTIVE = 0.5
#: Zero, or a negative value that repeats, may be a true one, so it must lie as far out as zeros do
#: among log intensities. Zero-inflated areas and ingredients stay below 0.5.
REPEATED = 0.75
#: Any other value, which could be the tail of a skewed column. Among many columns some tail
#: is longer still, so past 64 of them this grows with the root of their number.
FAR = 4.0
#: A heavy tail excuses more. A short code such as 9 or 99, and a value that is no code, must also
#: lie this many lengths of the rest's outer tenth away.
CODE_TAILS, FAR_TAILS = 4.0, 20.0
#: A code that occurs this often, and this many times as often as its neighbours, is a spike.
SPIKE = 3
#: A spike need lie only this far out.
BESIDE = 0.05
#: A whole number among values with many decimals, which may also be where they were clipped.
EXACT = 0.25
#: One end of a column may hold several codes, such as -9, -8, -7 and -1.
MOST_CODES = 5
FEWEST_VALUES = 8
#: Among fewer values than this, one 7, 8 or 9 is often the tail of a column of counts.
ENOUGH_VALUES = 100
#: This many rows, or one in this many, rule out most columns before any is sorted whole.
SAMPLE_ROWS = 128


def _codes(*values: float) -> Array:
    """With the values that they take in float32."""
    return np.unique([values, np.array(values, np.float32)])


_REPEATS = [int(d * k) for d in "6789" for k in range(3, 12)]
_NINES = [10**k - less for k in range(3, 11) for less in (2, 3, 4, 5)]
_DECIMALS = [10**k - less for k in range(2, 7) for less in (0.1, 0.01, 0.001)] + [999.25]
_TYPE_LIMITS = [2.0**k - less for k in (15, 16, 31, 32, 63, 64) for less in (0, 1)]
_FILLS = [1e20, 1e30, 1e35, 1e36, 9.969209968386869e36, 1e38, float(np.finfo(np.float32).max)]
_LONG = [*_REPEATS, *_NINES, *_DECIMALS, *_TYPE_LIMITS, *_FILLS]
DISTINCTIVE_CODES = _codes(*_LONG, *np.negative(_LONG), -99, -98, -97, -88, -77, -1e3, -1e4, -9.99)
SHORT_CODES = _codes(*range(-9, 0), 7, 8, 9, 66, 77, 88, 97, 98, 99, 9.99, -100, -128, 127, 255)
_CODES = np.union1d(DISTINCTIVE_CODES, SHORT_CODES)


@dataclass(frozen=True)
class Stray:
    """A value that stands apart in a column, whose other values lie from `low` to `high`."""

    column: int
    value: float
    count: int
    low: float
    high: float

    @property
    def is_code(self) -> bool:
        return self.value == 0 or self.value in _CODES


def _is_code(values: np.ndarray, codes: Array = _CODES) -> Mask:
    return codes[np.searchsorted(codes[:-1], values)] == values


def allowance(count: Array | int) -> Array:
    """The range of few values understates the column's, so distances must be this much longer."""
    return 1 + 10 / np.maximum(count, 1)


@np.errstate(over="ignore", invalid="ignore")
def find_strays(X: np.ndarray, count: Array, low: Array, high: Array) -> list[Stray]:
    """The strays of a table, given each column's count of values and its extremes."""
    strays, far = [], max(FAR, np.sqrt(X.shape[1]) / 2)
    for j in _suspects(X, count, low, high, far).tolist():
        column = X[:, j]
        values, counts = np.unique(column[~np.isnan(column)].astype(np.float64), return_counts=True)
        top = len(values) - _count_strays(values, counts, 1, far)
        bottom = _count_strays(-values[:top][::-1], counts[:top][::-1], -1, far)
        if bottom and top == len(values):  # codes at the bottom widened the range
            top -= _count_strays(values[bottom:], counts[bottom:], 1, far)
        strays += [
            Stray(j, float(values[k]), int(counts[k]), values[bottom], values[top - 1])
            for k in (*range(bottom), *range(top, len(values)))
        ]
    return strays


def strays_outside(column: np.ndarray, j: int, low: float, high: float) -> list[Stray]:
    """The strays of new rows: codes outside the usual bounds, and one for all far-out values."""
    values = column[(column < low) | (column > high)].astype(np.float64)
    coded = _is_code(values) | (values == 0)
    far = values[~coded & (np.maximum(low - values, values - high) / FAR_TAILS > high - low)]
    codes, counts = np.unique(values[coded], return_counts=True)
    found = [*zip(codes.tolist(), counts.tolist(), strict=True), *((x, len(far)) for x in far[:1])]
    return [Stray(j, value, count, low, high) for value, count in found]


def _suspects(X: np.ndarray, count: Array, low: Array, high: Array, far: float) -> Indices:
    """Columns that may have strays. A sample can only overstate a distance over a range."""
    rows = random_rows(X, max(SAMPLE_ROWS, len(X) // SAMPLE_ROWS))
    marks = parallel_map(
        lambda part: _has_far_end(rows[:, part], low[part], high[part], far),
        even_blocks(X.shape[1], len(rows)),
    )
    return np.flatnonzero(np.concatenate(marks) & (count >= FEWEST_VALUES) & (low < high))


@np.errstate(over="ignore", invalid="ignore")
def _has_far_end(rows: np.ndarray, low: Array, high: Array, far: float) -> Mask:
    sample = np.array(rows.T, np.float64, order="C")
    sample.sort(axis=1)
    seen = np.count_nonzero(sample == sample, axis=1)
    distinct = 1 + np.count_nonzero(sample[:, 1:] > sample[:, :-1], axis=1)
    suspect = seen < FEWEST_VALUES
    columns, last = np.arange(len(sample)), np.maximum(seen - 1, 0)
    for end in (low, high):
        # The least and the greatest of the sample's other values.
        ties = np.count_nonzero(sample == end[:, None], axis=1)
        first = np.minimum(ties * (end is low), last)
        inner = sample[columns, first], sample[columns, np.maximum(last - ties * (end is high), 0)]
        distance, width = np.abs(end - inner[end is high]), inner[1] - inner[0]
        others = distinct - (ties > 0)
        suspect |= (others >= 4) & (
            distance > np.where((end == 0) | (ties > 1), REPEATED, far) * width
        )
        suspect |= _is_code(end, DISTINCTIVE_CODES)
        suspect |= _is_code(end) & ((others >= 4) | ((others >= 2) & (distance > 1)))
    return np.asarray(suspect)


def _count_strays(values: Array, counts: Indices, sign: int, far: float) -> int:
    """How many of the last `values`, which rise, are strays. They are the column's times `sign`."""
    for k in range(max(len(values) - MOST_CODES, 1), len(values)):
        end = _End(values[:k], counts[:k], values[k], int(counts[k]), sign)
        if end.n < FEWEST_VALUES:
            continue
        if end.value == 0:
            apart = end.is_zero_apart()
        elif end.value in DISTINCTIVE_CODES:
            apart = end.is_distinctive_code_apart()
        elif _is_code(sign * values[k:]).all():
            apart = end.is_short_code_apart()
        else:
            apart = end.is_far(far)
        if apart:
            return len(values) - k
    return 0


class _End:
    """A value that occurs `repeats` times above the `rest`, all of them multiplied by `sign`."""

    def __init__(self, rest: Array, counts: Indices, top: float, repeats: int, sign: int) -> None:
        self.rest, self.counts, self.repeats, self.n = rest, counts, repeats, int(counts.sum())
        self.value, self.distance = sign * top, top - rest[-1]
        self.width = (rest[-1] - rest[0]) * allowance(self.n)
        self.is_varied = len(rest) >= FEWEST_VALUES
        self.is_only_negative = sign < 0 and rest[-1] <= 0 < top

    @property
    def spacing(self) -> float:
        return np.diff(self.rest[-4:]).max(initial=0)

    @property
    def is_spike(self) -> bool:
        """A pile right beside the rest is a cap or a floor, such as "99 or less"."""
        apart = self.distance > max(1.5 * self.spacing, BESIDE * self.width)
        return apart and self.repeats >= SPIKE * self.counts[-3:].max()

    def is_zero_apart(self) -> bool:
        return self.is_varied and self.repeats <= self.n and self.distance > REPEATED * self.width

    @property
    def tail(self) -> float:
        tenth = np.searchsorted(np.cumsum(self.counts), 0.9 * self.n)
        return (self.rest[-1] - self.rest[tenth]) * allowance(self.n)

    def is_far(self, far: float) -> bool:
        if not self.is_varied or self.distance <= REPEATED * self.width:
            return False
        if self.is_only_negative and self.repeats >= SPIKE:
            return True
        if self.distance <= max(far * self.width, FAR_TAILS * self.tail):
            return False
        if self.rest[0] < 0:
            return True
        # In a column of one sign, the value must stand apart on the log scale too.
        top, middle = np.log([self.rest[-1], np.median(self.rest)])
        return np.log(abs(self.value)) - top > 2 * (top - middle) * allowance(self.n)

    def is_distinctive_code_apart(self) -> bool:
        return self.is_only_negative or self.is_spike or self.distance > DISTINCTIVE * self.width

    def is_short_code_apart(self) -> bool:
        if len(self.rest) < 2 or self.distance <= 1.5 * self.spacing:
            return False
        if self.is_varied and self._is_out_of_place():
            return True
        if self.n < ENOUGH_VALUES and self.repeats < SPIKE and 0 < self.value < 10:
            return False
        least = max(SPIKE * self.spacing, DISTINCTIVE * self.width, CODE_TAILS * self.tail)
        return self.distance > least

    def _is_out_of_place(self) -> bool:
        """Whether a short code shows in other ways than by its distance."""
        # A measurement with many decimals does not hit a code by chance.
        exact = (abs(self.rest - self.rest.round(2)) > 1e-4).mean() > 0.5
        if not self.is_only_negative:
            favourite = self.value in (-9, 99) and self.is_spike
            return favourite or (exact and self.distance > EXACT * self.width)
        # The column's own tail would not start again beyond a crowded edge.
        near = self.counts[self.rest >= self.rest[-1] - self.distance].sum()
        crowded = self.repeats >= SPIKE and near >= max(self.n / 15, 2 * FEWEST_VALUES)
        return exact or crowded or self.is_spike or self.value == -9
