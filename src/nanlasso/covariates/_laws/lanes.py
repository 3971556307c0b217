"""The sparse precisions for which many rows can be solved side by side, in vector lanes."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..._inputs.matrices import csr_parts
from ..._kernels.gaussian import envelope, relaxation
from ..._util.threads import checkpoint, row_blocks
from ..._util.types import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: The most rows that a kernel takes at once.
LANES = 16
#: A kernel's work space may hold this many cache lines.
MOST_LINES = 1 << 19
#: The root mean square height of an envelope's columns, past which its factor costs too much.
TALLEST_ENVELOPE = 12
#: Past this diagonal entry, for columns of unit variance, float32 loses the fourth digit.
STIFFEST = 1e3
MOST_STEPS = 40
#: Ctrl-C must wait for all the steps over this many entries.
MOST_ENTRIES = 1 << 22

Fill = Callable[[Array], None]


def by_envelope(precision: "csr_array") -> Fill | None:
    """An exact `fill`, if the precision is close to a narrow band. Its rows must be sorted."""
    indptr, columns, values = csr_parts(precision)
    p = len(indptr) - 1
    nodes, first = np.arange(p), columns[indptr[:-1]]
    heights = np.cumsum(np.bincount(first, minlength=p)) - nodes
    size = heights.sum()
    if (
        size > min(1.5 * len(values), MOST_LINES - 3 * p)
        or heights @ heights > TALLEST_ENVELOPE**2 * p
    ):
        return None
    start = np.cumsum(nodes - first + 1) - 1 - nodes
    rows = np.repeat(nodes, np.diff(indptr))
    K, lower = np.zeros(size), columns <= rows
    K[(start[rows] + columns)[lower]] = values[lower]
    return partial(envelope.fill, first, start, K)


def by_relaxation(precision: "csr_array", tolerance: float) -> Fill | None:
    """A `fill` in float32, if that can serve. A row that is slow to settle keeps its NaN."""
    stiff = precision.diagonal().max() > STIFFEST
    if stiff or precision.nnz > MOST_ENTRIES or 6 * precision.shape[0] > MOST_LINES:
        return None
    return partial(relaxation.fill, *_system(precision), tolerance, MOST_STEPS)


def inverse_diagonal(precision: "csr_array") -> Array | None:
    """diag(K^-1) to four digits, or two if K is nearly singular. None if it is slow to settle."""
    system, out = _system(precision), np.empty(precision.shape[0])
    work = precision.nnz + 10 * len(out)
    for part in row_blocks(len(out), 1, LANES * max(1, MOST_ENTRIES // 8 // work)):
        checkpoint()
        # The error in e'K^-1 e goes as the square of the residual.
        relaxation.inverse_diagonal(*system, 2e-3, MOST_STEPS, part.start, out[part])
        if np.isnan(out[part]).any():
            return None
    return out


def _system(
    precision: "csr_array",
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A precision with sorted rows, as the relaxation kernels take it."""
    indptr, columns, values = csr_parts(precision)
    root = np.sqrt(precision.diagonal())
    rows = np.repeat(np.arange(len(root)), np.diff(indptr))
    scaled = (values / (root[rows] * root[columns])).astype(np.float32)
    middle = np.flatnonzero(rows == columns)
    return indptr, middle, columns.astype(np.intc), scaled, root.astype(np.float32)
