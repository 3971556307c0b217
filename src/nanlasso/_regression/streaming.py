"""Squared error needs only each fold's cross-products, so completed rows need not be kept.

The solver's units rest on the completed columns. So the products are summed in draft units, from
the observed entries, and converted once all the rows have gone by.
"""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np

from .._inputs.parsed import Table
from .._util.moments import Moments
from .._util.progress import progress_map
from .._util.threads import even_blocks, row_blocks
from .._util.types import Array, Indices
from ..covariates._base import CovariateModel
from .samples import GramSample, RowSample
from .units import Scaling, Units

#: Threads share this many stretches of rows, each of which keeps a matrix for every fold.
STRETCHES = 8
#: A block has this many entries, or more to give each fold this many rows.
BLOCK_ENTRIES, FOLD_ROWS = 1 << 18, 256


@dataclass(frozen=True)
class Unstored:
    """A completed table in `units`, whose rows are imputed whenever they are asked for."""

    table: Table
    model: CovariateModel
    units: Units

    @property
    def shape(self) -> tuple[int, ...]:
        return self.table.values.shape

    def __getitem__(self, rows: slice | Indices) -> Array:
        return self.units.apply(self.model.given(self.table.rows(rows)).mean())


def draft_units(observed: Moments, y_mean: float) -> Units:
    """About the observed means, in powers of two, in which no square overflows or underflows."""
    gain = np.ldexp(1.0, -np.maximum(np.frexp(observed.scale)[1], -1000))
    return Units(observed.mean, gain, y_mean, observed.scale)


def fold_products(sample: RowSample, folds: Indices, n_folds: int) -> list[GramSample]:
    """The products of each fold, in one pass over X. `folds` has a number for each row."""
    n, p = sample.X.shape
    entries = max(BLOCK_ENTRIES, FOLD_ROWS * n_folds * p)

    def add_up(stretch: slice) -> list[GramSample]:
        totals = [GramSample(np.zeros((p + 2, p + 2)), 0, sample.fit_intercept)] * n_folds
        for block in row_blocks(stretch.stop - stretch.start, p, entries):
            rows = slice(stretch.start + block.start, stretch.start + block.stop)
            own = replace(sample, X=sample.X[rows], y=sample.y[rows], weights=sample.weights[rows])
            for k in np.flatnonzero(np.bincount(folds[rows])):
                totals[k] += own.subset(np.flatnonzero(folds[rows] == k)).products()
        return totals

    # The matrices of all the stretches take no more room than a quarter of the table.
    count = int(np.clip(n // (4 * n_folds * p), 1, STRETCHES))
    stretches = even_blocks(n, 1, -(-n // count)) or [slice(0, 0)]
    totals = progress_map(add_up, stretches, "imputation")
    return [reduce(add, parts) for parts in zip(*totals, strict=True)]


def _completed_moments(parts: list[GramSample], draft: Units) -> tuple[Array, Array, float]:
    """The columns' means and standard deviations, and the mean of y, in the data's units."""
    sums = np.sum([(part.matrix[-1], part.matrix.diagonal()) for part in parts], axis=0)
    mean, square = sums[:, :-1] / sums[0, -1]
    scales = np.sqrt(np.maximum(square - mean**2, 0))[:-1] / draft.gain
    return draft.centre + mean[:-1] / draft.gain, scales, float(draft.y_centre + mean[-1])


def in_solver_units(parts: list[GramSample], n_folds: int, draft: Units, scaling: Scaling) -> Units:
    """Convert the products to the solver's units, set by the first `n_folds`, and return those."""
    units = scaling.units(*_completed_moments(parts[:n_folds], draft))
    shift = np.append((draft.centre - units.centre) * draft.gain, draft.y_centre - units.y_centre)
    for k, part in enumerate(parts):
        parts[k] = part.mapped(shift, np.append(units.gain / draft.gain, 1))
    return units
