"""Rows grouped by their missing entries M, so that those of one pattern share a factorisation."""

from itertools import pairwise

import numpy as np

from ..._kernels.gaussian import batched, direct, triangular
from ..._util.linalg import cholesky, inverse_from
from ..._util.threads import checkpoint
from ..._util.types import Array, Mask

#: Up to this size, eight systems side by side are quicker than LAPACK.
LARGEST_BATCHED = 110
#: Past this size one call of LAPACK would keep Ctrl-C waiting, so a system goes by panels.
LARGEST_DIRECT = 2000
#: The arithmetic in one kernel call, which Ctrl-C must wait for.
CALL_FLOPS = 2e9


class Patterns:
    """The distinct rows of `missing` that mark something, the shortest first.

    Pattern k is `masks[k]`, marks `sizes[k]` entries, and is that of the rows
    `rows[starts[k]:starts[k + 1]]`.
    """

    def __init__(self, missing: Mask) -> None:
        self.shape = missing.shape
        sizes = row_counts(missing)
        rows = np.flatnonzero(sizes)
        parts = sizes[rows, None].astype(">u4").view(np.uint8), np.packbits(missing[rows], axis=1)
        keys = np.hstack(parts)
        keys = keys.view(f"S{keys.shape[1]}")[:, 0]
        order = np.argsort(keys, kind="stable")
        self.rows, keys = rows[order], keys[order]
        first = np.ones(len(rows) + 1, dtype=bool)
        first[1:-1] = keys[1:] != keys[:-1]
        self.starts = np.flatnonzero(first)
        leaders = self.rows[self.starts[:-1]]
        self.masks, self.sizes = np.ascontiguousarray(missing[leaders]), sizes[leaders]
        self.counts = np.diff(self.starts)
        self._dense_calls = self._calls(self.sizes**2.0 * (self.sizes + 2 * self.counts))

    def by_row(self, values: Array) -> Array:
        """Each row's share of `values`, which has one for each pattern. A complete row has 0."""
        out = np.zeros((self.shape[0], *values.shape[1:]))
        out[self.rows] = np.repeat(values, self.counts, axis=0)
        return out

    def condition(
        self,
        K: np.ndarray,
        B: Array | None = None,
        *,
        weights: Array | None = None,
        diagonals: Array | None = None,
        out: Array | None = None,
    ) -> tuple[Array, Array, Array]:
        """Each pattern's log det K_MM, each row's K_MM^-1 b_M, and the weighted sum of K_MM^-1.

        The last two are empty without `B` and without `weights`, which has one for each pattern.
        `diagonals` receives each pattern's diag(K_MM^-1), and `out` the solutions, on M alone.
        K may be float32 unless there are weights.
        """
        log_dets = np.empty(len(self.sizes))
        X = np.zeros((0, 0) if B is None else B.shape) if out is None else out
        total = np.zeros((0, 0) if weights is None else K.shape)
        for part in self._dense_calls:
            checkpoint()
            size = self.sizes[part.start]
            small, huge = size <= LARGEST_BATCHED, size > LARGEST_DIRECT
            (batched.condition if small else _by_panels if huge else direct.condition)(
                K, self.masks[part], self.starts[part.start :], self.rows, log_dets[part], B, X,
                None if weights is None else weights[part], None if weights is None else total,
                None if diagonals is None else diagonals[part],
            )  # fmt: skip
        if weights is not None:
            total = total + total.T
            total.flat[:: len(total) + 1] /= 2
        require_definite(bool(np.isfinite(log_dets).all()))
        return log_dets, X, total

    def condition_low_rank(
        self, loadings: Array, T: Array | None = None, diagonals: Array | None = None
    ) -> None:
        """`direct.condition_low_rank` for all the patterns."""
        log_dets, rank = np.empty(len(self.sizes)), loadings.shape[1]
        for part in self._calls(rank**2.0 * (self.sizes + rank + self.counts)):
            checkpoint()
            direct.condition_low_rank(
                loadings, self.masks[part], self.starts[part.start :], self.rows, log_dets[part],
                T, None if diagonals is None else diagonals[part],
            )  # fmt: skip
        require_definite(bool(np.isfinite(log_dets).all()))

    def _calls(self, flops: Array) -> list[slice]:
        """Runs of patterns that suit one kernel, and are worth one short call."""
        cuts = {0, len(flops), *self.sizes.searchsorted([LARGEST_BATCHED, LARGEST_DIRECT], "right")}
        if flops.sum() > CALL_FLOPS:
            cuts.update(np.flatnonzero(np.diff(np.cumsum(flops) // CALL_FLOPS)) + 1)
        return [slice(*ends) for ends in pairwise(sorted(cuts))]


def row_counts(mask: Mask) -> np.ndarray:
    """How many entries each row marks, in a third of the time of `count_nonzero`."""
    return np.einsum("ij->i", mask.view(np.uint8), dtype=np.uint32).astype(np.intp)


def require_definite(definite: bool) -> None:
    if not definite:
        raise np.linalg.LinAlgError(
            "The covariate model's precision is too nearly singular to condition on a row."
        )


def _by_panels(
    K: np.ndarray, masks: Mask, starts: np.ndarray, rows: np.ndarray, log_dets: Array,
    B: Array | None, X: Array, weights: Array | None, total: Array | None, diagonals: Array | None,
) -> None:  # fmt: skip
    """`direct.condition`, in steps between which Ctrl-C is answered."""
    for k, mask in enumerate(masks):
        factor = cholesky(K[np.ix_(mask, mask)].astype(np.float64, copy=False))
        log_dets[k] = 2 * np.log(factor.diagonal()).sum()
        if B is not None:
            places = np.ix_(rows[starts[k] : starts[k + 1]], mask)
            block = B[places]
            triangular.solve(factor, block, right=True, transposed=True)
            triangular.solve(factor, block, right=True, transposed=False)
            X[places] = block
        if weights is not None and total is not None:
            total[np.ix_(mask, mask)] += weights[k] * np.tril(inverse_from(factor))
        if diagonals is not None:
            diagonals[k, mask] = inverse_from(factor).diagonal()
