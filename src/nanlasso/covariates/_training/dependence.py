"""Whether entries go missing according to the values of other columns."""

import numpy as np

from ..._util.threads import even_blocks, parallel_map
from ..._util.types import Array
from .._laws.base import without_gaps

#: The chance that entries which are missing completely at random are taken for informative. That
#: costs only time.
LEVEL = 0.01
#: Strong dependence shows in a few hundred rows, and weak dependence does little harm.
MOST_ROWS, FEWEST_ROWS = 2048, 256
#: The rows, and then the columns with missing entries, are cut to this many products in all.
MOST_PRODUCTS = 5e7


def row_step(n: int, rate: np.ndarray) -> int:
    """The test reads every so many of n rows."""
    pairs = len(rate) * max(int(np.count_nonzero(rate)), 1)
    return -(-n // int(np.clip(MOST_PRODUCTS / pairs, FEWEST_ROWS, MOST_ROWS)))


def driving(Z: np.ndarray, rate: np.ndarray) -> Array:
    """Each column's greatest squared correlation with another's being missing, or 0 if unclear.

    Z is standardised, with NaN for a share `rate` of each column. A column's values and their sizes
    are tested, by the t-tests of Dixon (1983) with Bonferroni's bound. If none rejects, the quick
    estimates that assume entries missing completely at random will do.
    """
    p = Z.shape[1]
    tested = np.argsort(-np.minimum(rate, 1 - rate), kind="stable")[: np.count_nonzero(rate)]
    if not len(tested):
        return np.zeros(p)
    Z = Z[:: row_step(len(Z), rate)].astype(np.float32, copy=False)
    tested = tested[: max(int(MOST_PRODUCTS / Z.size), 16)]
    lost = np.isnan(Z[:, tested]).astype(np.float32)
    lost -= lost.mean(axis=0)
    # The clip, and the ones added to the sums of squares, keep rare values from passing for proof.
    lost /= np.sqrt(np.einsum("ij,ij->j", lost, lost) + 1)

    def strongest(columns: slice) -> np.ndarray:
        values, seen = without_gaps(Z[:, columns], 2), (~np.isnan(Z[:, columns])).astype(np.float32)
        ones = np.ones(len(Z), np.float32)
        count, shared, largest = np.maximum(ones @ seen, 1), lost.T @ seen, np.zeros(1)
        for each in (values, np.abs(values)):
            mean = ones @ each / count
            products = np.abs(lost.T @ each - shared * mean).max(axis=0)
            squares = np.einsum("ij,ij->j", each, each) - count * mean**2
            largest = np.maximum(largest, products**2 / (squares + 1))
        return largest

    largest = np.concatenate(parallel_map(strongest, even_blocks(p, len(Z))))
    return largest * (len(Z) * largest > 2 * np.log(p * len(tested) / LEVEL))
