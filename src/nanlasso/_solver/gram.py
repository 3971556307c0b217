"""Cross-products that the caller made, and whether they can come from one X and y."""

from typing import Any

import numpy as np

from .._inputs.arrays import pandas_index, read_per_column
from .._inputs.tables import read_complete, refuse_nonfinite
from .._util import options as _options
from .._util.threads import row_blocks
from .._util.types import Array
from .problem import Gram

#: The relative error allowed in Gram input, which may have been summed in float32.
SLACK = 1e-5


def read_gram(XtX: Any, Xty: Any, yty: float, n: float) -> Gram:
    gram = read_complete(XtX, "XtX").astype(np.float64, copy=False)
    correlation = read_per_column(Xty, "Xty", len(gram))
    labels = [pandas_index(data) for data in (XtX, Xty)]
    if all(each is not None for each in labels) and not labels[0].equals(labels[1]):
        raise ValueError("XtX and Xty have different pandas indexes. Pass Xty.loc[XtX.index].")
    yty, n = _options.number(yty, "yty"), _options.number(n, "n", np.finfo(float).tiny)
    _check_bounds(gram, correlation, yty)
    return Gram(gram, correlation, yty, n, int(min(n, 2**53)) or 1)


def _check_bounds(gram: Array, correlation: Array, response_square: float) -> None:
    """What can be checked in one pass: symmetry, and the Cauchy-Schwarz inequality."""
    if gram.shape[0] != gram.shape[1]:
        raise ValueError(f"XtX must be square, but it has shape {gram.shape}.")
    refuse_nonfinite(gram, "XtX")
    if (gram.diagonal() < 0).any():
        raise ValueError("XtX has a negative diagonal entry, so it is not X'X for any X.")
    norms = np.sqrt(gram.diagonal())
    for rows in row_blocks(*gram.shape):
        block, bound = gram[rows, rows.start :], np.outer(norms[rows], norms[rows.start :])
        if (np.abs(block - gram[rows.start :, rows].T) > SLACK * bound).any():
            raise ValueError("XtX must be symmetric.")
        if (np.abs(block) > (1 + SLACK) * bound).any():
            raise ValueError("XtX implies a correlation above 1, so it is not X'X for any X.")
    if (np.abs(correlation) > (1 + SLACK) * norms * np.sqrt(response_square)).any():
        raise ValueError("Xty is too large for XtX and yty. All three must come from one X and y.")


@np.errstate(all="ignore")
def check_residual(gram: Gram, coef: Array) -> None:
    """A solution with a negative sum of squares shows what `_check_bounds` cannot."""
    square = gram.yty + coef @ (gram.XtX @ coef - 2 * gram.Xty)
    if not -SLACK * (gram.yty + gram.XtX.diagonal() @ coef**2) <= square < np.inf:
        raise ValueError(
            "XtX, Xty and yty are not positive semidefinite together, so they are not from one X "
            "and y. Pairwise covariances of data with gaps often are not: use nanlasso.fit."
        )
