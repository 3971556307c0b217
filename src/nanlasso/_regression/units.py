"""The solver's units for X and y, and the way back to the data's."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._inputs.magnitudes import check_magnitude
from .._kernels.gaussian.columns import standardise
from .._util.moments import Moments, reciprocal
from .._util.threads import parallel_map, row_blocks
from .._util.types import Array, Mask

#: A column whose range is within this many roundings of its size is constant, like a sum of shares.
ROUNDINGS = {np.dtype(np.float64): 32, np.dtype(np.float32): 4}
#: Imputing narrows a column, and standardising must not blow a nearly empty one up again. So its
#: scale is at least this share of the standard deviation that it would have if complete.
LEAST_SHARE = 0.7
#: From few values that deviation is uncertain, and is taken at its upper confidence limit.
CONFIDENCE = 0.999
#: A column that is observed in under this share of the rows is mostly a blend of its predictors,
#: and could stand in for them at a lower penalty. Its gain falls with the root of its share.
NEARLY_EMPTY = 0.2
#: With fewer values than this, and than this share of the rows, the folds cannot judge a column.
#: Its gain is cut so far that it enters only where it has no penalty.
FEWEST_VALUES, FEWEST_SHARE, CUT = 15, 0.3, 1e-9


@dataclass(frozen=True)
class Units:
    """The solver sees (X - centre) * gain, and its intercept lacks `y_centre`.

    A gain of 0 keeps a column out.
    """

    centre: Array
    gain: Array
    y_centre: float
    #: Each completed column's standard deviation.
    scales: Array

    def apply(self, X: Array) -> Array:
        """Completed rows, put in these units in place."""
        parallel_map(
            lambda rows: standardise(X[rows], None, self.centre, self.gain, X[rows]),
            row_blocks(*X.shape),
        )
        return X

    def restore(self, coefs: Array, intercepts: Any) -> Any:
        """Put coefficients, or rows of them, in the data's units, and return their intercepts."""
        used = np.flatnonzero(np.atleast_2d(coefs).any(axis=0))
        coefs[..., used] = restored = coefs[..., used] * self.gain[used]
        return intercepts + self.y_centre - restored @ self.centre[used]


@dataclass(frozen=True)
class Scaling:
    """The caller's choices, and what the observed entries of `n_rows` rows say of each column."""

    standardize: bool
    fit_intercept: bool
    observed: Moments
    n_rows: int
    dtype: np.dtype

    def units(self, centre: Array, scales: Array, y_centre: float) -> Units:
        """From the means and standard deviations of the completed columns.

        A column with one observed value is left out, unless it can stand in for the intercept.
        """
        constant = self._constant()
        scales = np.where(constant, 0, scales)
        sizes = np.maximum(scales, self._least_scales(scales))
        if not self.standardize:
            check_magnitude(scales.max(), "X")
        if not self.fit_intercept:
            sizes = np.where(constant & (self.observed.count > 1), np.abs(centre), sizes)
            centre, y_centre = np.zeros_like(centre), 0.0
        gain = reciprocal(sizes, 0.0) * self._discounts() if self.standardize else np.sign(sizes)
        return Units(centre, gain, y_centre, scales)

    def _discounts(self) -> Array:
        count, enough = self.observed.count, NEARLY_EMPTY * self.n_rows
        thin = count < min(FEWEST_VALUES, FEWEST_SHARE * self.n_rows)
        return np.where(thin, CUT, np.sqrt(np.minimum(count / enough, 1)))

    def _constant(self) -> Mask:
        low, high = self.observed.low, self.observed.high
        rounding = ROUNDINGS[self.dtype] * float(np.finfo(self.dtype).eps)
        return high - low <= rounding * np.maximum(-low, high)

    def _least_scales(self, scales: Array) -> Array:
        from scipy.special import chdtri

        counts, which = np.unique(np.append(self.observed.count, self.n_rows), return_inverse=True)
        limits = np.sqrt(counts / chdtri(np.maximum(counts - 1, 1), CONFIDENCE))[which]
        # Mean fill narrows a column the most. Anything narrower comes from the rows' weights.
        share_observed = np.maximum(self.observed.count, 1) / self.n_rows
        complete = np.minimum(self.observed.scale, scales / np.sqrt(share_observed))
        return LEAST_SHARE * complete * limits[:-1] / limits[-1]
