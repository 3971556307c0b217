"""Find cellwise outliers before there is a model, after Rousseeuw and Van den Bossche (2018)."""

import numpy as np

from ..._kernels.gaussian.columns import beyond
from ..._kernels.gaussian.quantiles import median_and_tails
from ..._util.linalg import product
from ..._util.moments import as_block
from ..._util.rows import by_blocks, random_rows
from ..._util.threads import even_blocks, parallel_map, row_blocks
from ..._util.types import Array, Mask

# Distances are in units of a column's reach: on each side of its median, the distance that covers
# nine tenths of the values on that side. For a Gaussian, that is 1.64 standard deviations.
#: A fitted model tests an entry beyond this distance against its row: see `Guard`.
FENCE = 1.75
#: An entry beyond this distance is left out of the estimate, unless its row explains it.
FAR = 3.0
FEWEST_VALUES = 10
SAMPLE_ROWS = 4096
#: A far entry can be explained by the few columns, of those in its window, most like its own.
PARTNERS = 8
WINDOW = 2048
LEAST_CORRELATION = 0.3
#: Or by a column that is far in this many of the same rows, and this share of either one's, if it
#: is nearer than a wrong unit or a code such as -999 would put it.
RECURRING_ROWS, RECURRING_SHARE = 2, 0.25
FARTHEST_RECURRING = 20.0


@np.errstate(over="ignore", invalid="ignore")  # values that large are refused later
def screen(X: np.ndarray) -> tuple[np.ndarray, Array]:
    """X with NaN for its outliers (X itself if there are none), and the columns' fences.

    An outlier is far out in its column, while the columns that move with it are not, or
    else nearly its whole row is.
    """
    sample = random_rows(X, SAMPLE_ROWS)
    summary = _median_and_reach(sample)
    rows, columns = _far(X, summary[0] + FAR * summary[1:])

    def outliers(window: slice) -> np.ndarray:
        inside = np.flatnonzero((window.start <= columns) & (columns < window.stop))
        if not len(inside):
            return inside
        places = rows[inside], columns[inside] - window.start
        return inside[~_explained(X[:, window], *places, sample[:, window], summary[:, window])]

    found = np.concatenate(parallel_map(outliers, row_blocks(X.shape[1], 1, WINDOW)))
    screened = X
    if len(found):
        screened = by_blocks(X.shape, X.dtype, lambda part: X[part])
        screened[rows[found], columns[found]] = np.nan
    return screened, _fences(sample, summary)


def _fences(sample: np.ndarray, summary: Array) -> Array:
    """A nearly empty column's scale may be far too small, so any new extreme of it is tested."""
    fences = summary[0] + FENCE * summary[1:]
    unknown = np.flatnonzero(np.isinf(summary[2]))
    count = np.count_nonzero(~np.isnan(sample[:, unknown]), axis=0)
    thin = unknown[(count > 0) & (count < min(FEWEST_VALUES, len(sample) / 2))]
    fences[:, thin] = np.fmin.reduce(sample[:, thin]), np.fmax.reduce(sample[:, thin])
    return fences


def _median_and_reach(X: np.ndarray) -> Array:
    """Each column's median, and its signed reach below and above: infinite if unknown."""
    blocks = row_blocks(X.shape[1], len(X))
    parts = parallel_map(lambda part: median_and_tails(as_block(X[:, part].T)), blocks)
    count, median, low, high = np.hstack(parts)
    below, above = median - low, high - median
    known = (count >= FEWEST_VALUES) & (below + above > 0)
    below, above = np.where(below > 0, below, above), np.where(above > 0, above, below)
    # A reach from few values is uncertain, so the entries get the benefit of the doubt.
    reach = np.where(known, [below, above], np.inf) * (1 + 20 / np.maximum(count, 1))
    return np.array([median, -reach[0], reach[1]])


def _far(X: np.ndarray, limits: Array) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the entries beyond their columns' limits."""

    def places(part: slice) -> np.ndarray:
        return np.flatnonzero(beyond(as_block(X[part]), limits)) + part.start * X.shape[1]

    return np.divmod(np.concatenate(parallel_map(places, row_blocks(*X.shape))), X.shape[1])


def _distances(X: np.ndarray, summary: Array) -> Array:
    """Signed distances from the median, in units of the reach on that side. 0 for NaN."""
    deviation = X - summary[0]
    return np.fmax(deviation, 0) / summary[2] - np.fmin(deviation, 0) / summary[1]


def _explained(
    X: np.ndarray, rows: np.ndarray, columns: np.ndarray, sample: np.ndarray, summary: Array
) -> Mask:
    """Whether each entry's partner columns are far out too, in the same row and direction."""
    affected, which = np.unique(columns, return_inverse=True)
    partners, signs = (each[which] for each in _partners(sample, summary, affected))
    own = _distances(X[rows, columns], summary[:, columns])
    values = X[rows[:, None], partners]
    support = _distances(values, summary[:, partners]) * signs * np.sign(own)[:, None]
    support = np.sort(np.maximum(support, 0), axis=1)
    # The strongest witness may be an outlier itself, so it counts only where there are few.
    witnesses = np.sum((signs != 0) & ~np.isnan(values), axis=1)
    trusted = support[np.arange(len(rows)), np.where(witnesses > 2, -2, -1)]
    in_proportion = (np.abs(own) / FAR) ** (2 / 3) <= trusted
    explained = in_proportion | (_crowded(rows, len(X)) & (support[:, -1] > FAR))
    explained |= _recurring(X, rows, columns, np.abs(own) < FARTHEST_RECURRING)
    return explained & ~_outlying_row(X, rows, np.abs(own))


def _recurring(X: np.ndarray, rows: np.ndarray, columns: np.ndarray, eligible: Mask) -> Mask:
    """Whether each far entry's column is far together with another, in several rows.

    Such rows are a rare kind of case, whether or not the columns correlate elsewhere.
    """
    (far_rows, row), (far_columns, column) = (
        np.unique(each, return_inverse=True) for each in (rows, columns)
    )
    far = np.zeros((len(far_rows), len(far_columns)), np.float32)
    far[row, column] = eligible
    counts, together = far.sum(axis=0), far.T @ far
    linked = (together >= RECURRING_ROWS) & (
        together > RECURRING_SHARE * np.maximum.outer(counts, counts)
    )
    np.fill_diagonal(linked, False)
    witnesses = far + np.isnan(X[np.ix_(far_rows, far_columns)])
    return eligible & (witnesses @ linked > 0)[row, column]


def _outlying_row(X: np.ndarray, rows: np.ndarray, distances: Array) -> Mask:
    """Whether most of each far entry's row is very far out, as in a row of -999."""
    affected, which = np.unique(rows, return_inverse=True)
    observed = X.shape[1] - np.isnan(X[affected]).sum(axis=1)
    return (2 * np.bincount(which, distances > 2 * FAR) > observed)[which]


def _crowded(rows: np.ndarray, n: int) -> Mask:
    """Whether each far entry's row has more of them than accidents would put in any row."""
    counts = np.bincount(rows)
    log_factorials = np.cumsum(np.log(np.maximum(np.arange(counts.max() + 1), 1)))
    # If accidents strike at a rate r in each of n rows, at most n r^k / k! rows get k of them.
    rate = -np.log1p(-np.count_nonzero(counts) / (n + 1))
    log_rows = np.log(n) + counts * np.log(rate) - log_factorials[counts]
    return log_rows[rows] < np.log(0.05)


def _partners(
    sample: np.ndarray, summary: Array, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The columns most correlated with each of these, and the sign: 0 if the tie is weak."""
    n, p = sample.shape
    tame = np.empty((n, p), dtype=np.float32)

    def normalise(part: slice) -> None:
        block = np.clip(_distances(sample[:, part], summary[:, part]), -1, 1).astype(np.float32)
        seen = ~np.isnan(sample[:, part])
        count = np.maximum(seen.sum(axis=0), 1).astype(np.float32)
        block -= seen * (block.sum(axis=0) / count)
        # Dividing by the share observed makes up for missing entries, if they are independent.
        squares = np.maximum(np.einsum("ij,ij->j", block, block), 1)
        tame[:, part] = block / np.sqrt(squares * count / n)

    parallel_map(normalise, even_blocks(p, n))
    correlation = product(tame[:, columns].T, tame)
    correlation[np.arange(len(columns)), columns] = 0
    n_partners = min(PARTNERS, p)
    partners = np.argpartition(np.abs(correlation), -n_partners, axis=1)[:, -n_partners:]
    correlation = np.take_along_axis(correlation, partners, axis=1)
    return partners, np.sign(correlation) * (np.abs(correlation) > LEAST_CORRELATION)
