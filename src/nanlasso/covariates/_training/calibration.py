"""Conditional standard deviations, brought into line with the errors on hidden entries."""

import numpy as np

from ..._util.types import Array
from .._laws.base import Law
from .._laws.low_rank import EXACT_RANK, LowRankLaw
from .sample import Training

#: Exact conditional variances are worked out for as many rows as this much arithmetic allows.
#: Fetching an entry counts as the second amount.
VARIANCE_FLOPS, ENTRY_FLOPS = 3e7, 500
#: A departure from the law's own variances counts in full only well past this many standard errors.
DOUBT = 1.5


def spread(training: Training, law: Law, scale: Array, errors: Array, guess: Array) -> Array | None:
    """Factors for the law's conditional standard deviations, whose squares start from `guess`.

    The law is that of the sample over `scale`, and `errors` are those on its hidden entries. The
    table's level and each column's are moved only as far as the errors bear out (James and Stein
    1961), so that a law which is right keeps its own.
    """
    columns, p = training.hidden[1], training.p
    if not errors.any():
        return None
    expected = np.maximum(_variances(training, law) * (guess * scale**2)[columns], 1e-12)
    squares = errors**2
    level = squares.sum() / expected.sum()
    variance = np.sum((squares - level * expected) ** 2) / expected.sum() ** 2 / level**2
    level **= 1 - min(DOUBT**2 * variance / max(np.log(level) ** 2, 1e-12), 1)

    # The variance between columns is what the scatter of their mean ratios leaves unexplained.
    ratios = squares / (level * expected)
    counts, totals = np.bincount(columns, minlength=p), np.bincount(columns, ratios, p)
    means, used = totals / np.maximum(counts, 1), np.count_nonzero(counts)
    within = max(np.sum((ratios - means[columns]) ** 2) / max(len(ratios) - used, 1), 2)
    excess = counts @ (means - 1) ** 2 - within * (used + DOUBT * np.sqrt(2 * used))
    prior = max(within * len(ratios) / max(excess, 1e-9), 10)
    return np.sqrt(guess * level * (totals + prior) / (counts + prior))


def _variances(training: Training, law: Law) -> Array:
    """The hidden entries' conditional variances. Rows that would cost too much get typical ones."""
    rows, columns = training.hidden
    size = np.count_nonzero(training.missing) / training.n + 1
    rank = min(len(law.V), EXACT_RANK) if isinstance(law, LowRankLaw) else size
    # Where entries go missing together the rows differ widely, and a few could not stand for all.
    n_rows = max(
        int(VARIANCE_FLOPS / (size * (rank**2 + ENTRY_FLOPS))), 100 if training.clustered else 1
    )
    chosen = np.unique(rows[:: -(-len(rows) // n_rows)])
    known = np.isin(rows, chosen, kind="table")
    exact = law.variances(training.missing[chosen])[
        chosen.searchsorted(rows[known]), columns[known]
    ]
    alone = 1 / law.precision_diagonal()[columns]
    variances = alone * np.mean(exact / alone[known])
    variances[known] = exact
    return variances
