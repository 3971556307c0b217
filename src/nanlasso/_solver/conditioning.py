"""A quick proof that columns are far from dependent, so that their Gram matrix loses nothing."""

from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf

from .._util.types import Array

#: With columns of norm 1, a gradient's rounding hides nothing along a direction this strong.
LEAST_EIGENVALUE = 1e-10
#: Ctrl-C must wait for the factorisation.
MOST_COLUMNS = 2000


def gram_is_well_conditioned(gram: Array, norms: Array) -> bool:
    """Whether the Gram matrix of the nonzero columns, over their `norms`, is proved to be so."""
    live = np.flatnonzero(norms)
    if len(live) > MOST_COLUMNS:
        return False
    scaled = gram[np.ix_(live, live)] / norms[live] / norms[live, None]
    scaled[np.diag_indices_from(scaled)] -= LEAST_EIGENVALUE
    return bool(dpotrf(scaled.T, overwrite_a=True, clean=False)[1] == 0)


def rows_are_well_conditioned(X: Any, weights: Array | None, centre: bool, norms: Array) -> bool:
    """The same from a few rows, since the others can only add to every eigenvalue."""
    n, p = X.shape
    shares = np.ones(n) if weights is None else weights / weights.max()
    rows = np.flatnonzero(shares)
    if p > min(len(rows), MOST_COLUMNS):
        return False
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), 2 * p + 100), dtype=np.intp)]
    sample = X[rows] if isinstance(X, np.ndarray) else X[rows].toarray()
    A, own = sample.astype(np.float64, copy=False), shares[rows] / shares.sum()
    if centre:
        A -= A[own.argmax()].copy()
        A -= own @ A / own.sum()
    A *= np.sqrt(own)[:, None]
    return gram_is_well_conditioned(A.T @ A, norms)
