"""Whole blocks of a Gaussian's conditional covariance."""

import numpy as np

from ..._inputs.parsed import Table
from ..._kernels.shape import propagation as kernel
from ..._util.threads import checkpoint, row_blocks
from ..._util.types import Array
from .._fitted.gaussian import FittedGaussian
from .._laws.dense import DenseLaw
from .._laws.patterns import row_counts

#: A sparse or low-rank law of more columns than this is not made dense.
MOST_INVERTED = 1500
#: Its solve for one column costs about this many of an inverse's flops, for each missing entry.
SOLVE_FLOPS = 4000
#: The arithmetic in one kernel call, which Ctrl-C must wait for.
CALL_FLOPS = 1 << 32


def covariance_blocks(gaussian: FittedGaussian, table: Table, spans: list[slice]) -> list[Array]:
    """For each span of k columns, rows x k x k, which holds where the whole span is missing."""
    size, units = gaussian.law.n_features, gaussian.units
    unknown = np.isnan(table.values)
    missing = (unknown | (units == 0)).take(gaussian.index, axis=1)
    sizes = row_counts(missing).astype(np.float64)
    n_solves = row_counts(np.hstack([unknown[:, span] for span in spans]))
    costly = size > MOST_INVERTED or np.sum(sizes**3) > SOLVE_FLOPS * (n_solves @ sizes)
    if costly and not isinstance(gaussian.law, DenseLaw):
        return [_by_solves(gaussian, table, span) for span in spans]
    patterns = np.packbits(missing, axis=1)
    keys = patterns.view(f"S{patterns.shape[1]}")[:, 0]
    _, distinct, inverse = np.unique(keys, return_index=True, return_inverse=True)
    place = np.zeros(len(units), np.intp)
    place[gaussian.index] = np.arange(size)
    first, second = np.hstack([np.mgrid[span, span].reshape(2, -1) for span in spans])
    K = np.ascontiguousarray(gaussian.law.precision_matrix())
    out = np.zeros((len(distinct), len(first)))
    for rows in row_blocks(len(out), int(sizes.max()) ** 3, CALL_FLOPS):
        checkpoint()
        kernel.covariances(K, missing[distinct[rows]], place[first], place[second], out[rows])
    out *= units[first] * units[second]
    widths = [span.stop - span.start for span in spans]
    parts = np.split(out[inverse], np.cumsum(np.square(widths))[:-1], axis=1)
    return [part.reshape(-1, width, width) for part, width in zip(parts, widths, strict=True)]


def _by_solves(gaussian: FittedGaussian, table: Table, span: slice) -> Array:
    rows = np.flatnonzero(np.isnan(table.values[:, span.start]))
    out = np.zeros((len(table), span.stop - span.start, span.stop - span.start))
    for k, j in enumerate(range(span.start, span.stop)):
        unit = np.eye(1, gaussian.n_features, j)[0]
        out[rows, k] = gaussian.contrast_covariances(table.rows(rows), unit)[:, span]
    return out
