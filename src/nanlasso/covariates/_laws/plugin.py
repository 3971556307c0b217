"""The paper's Algorithm 1, which plugs a covariance of the zero-filled data into each blanket."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..._inputs.matrices import csr_parts
from ..._kernels.gaussian import plugin
from ..._util.threads import checkpoint
from ..._util.types import Array, Mask
from ..._util.validation import require, require_array, require_symmetric
from .base import Law

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: Past this many columns, and more than the rows, each covariance is computed when it is needed.
LARGEST_TABLE = 5000


class PluginLaw(Law):
    """A covariance S that need not be positive definite.

    A row's missing entries are taken as independent given the rest: with their covariances from
    S, a variance could be negative.
    """

    def __init__(
        self, graph: "csr_array", table: Array, error: float, square: bool = False
    ) -> None:
        """`table` is S if it is `square` or within `LARGEST_TABLE`, and else has table table' = S.

        `error` is the standard error of an entry of S.
        """
        from scipy.sparse import eye_array

        self.graph, self.n_features = graph, len(table)
        self.square = square or len(table) <= LARGEST_TABLE
        # With a loop at each node no array is empty.
        self._graph = csr_parts((graph + eye_array(len(table), dtype=bool)).tocsr())
        self.table, self.error = np.ascontiguousarray(table), error

    def condition(self, Z: Array) -> tuple[Array, int]:
        """Fill Z. Returns the variances, and the number of entries whose system was regularised."""
        blankets = plugin.Blankets(*self._graph[:2], self.table, self.square, self.error)
        variances, count = np.zeros(Z.shape), 0
        for row, out in zip(Z, variances, strict=True):
            checkpoint()
            count += blankets.fill(row, out)
        return variances, count

    def fill(self, Z: Array) -> None:
        self.condition(Z)

    def variances(self, missing: Mask) -> Array:
        return self.condition(np.where(missing, np.nan, 0.0))[0]

    def solve(self, missing: Mask, B: Array) -> Array:
        return self.variances(missing) * B

    def root_times(self, Z: Array) -> Array:
        return Z * np.sqrt(self.precision_diagonal())

    def draw(self, missing: Mask, rng: np.random.Generator) -> Array:
        return np.sqrt(self.variances(missing)) * rng.standard_normal(missing.shape)

    def precision_times(self, Z: Array) -> Array:
        """(K z)_j is the residual of z_j given its neighbours, over that residual's variance."""
        out = np.empty(Z.shape)
        for alone in self._colours:
            filled = np.where(alone, np.nan, Z)
            variances = self.condition(filled)[0][:, alone]
            out[:, alone] = (Z - filled)[:, alone] / np.maximum(variances, self.error)
        return out

    def precision_diagonal(self) -> Array:
        return 1 / np.maximum(self.variances(self._colours).sum(axis=0), self.error)

    @cached_property
    def _colours(self) -> Mask:
        """Sets of columns of which no two are neighbours, with each column in one set."""
        indptr, indices, _ = self._graph
        colour = np.full(self.n_features, -1)
        for j in range(self.n_features):
            taken = set(colour[indices[indptr[j] : indptr[j + 1]]])
            colour[j] = min(set(range(len(taken) + 1)) - taken)
        return colour == np.arange(colour.max() + 1)[:, None]

    def validate(self) -> None:
        p = self.n_features
        require_symmetric(self.graph, p, "graph")
        require_array(self.table, (p, p if self.square else None), "covariance")
        # Within these limits the search for a ridge ends.
        require(1e-20 < self.error < 1e20 and np.abs(self.table).max() < 1e20, "covariance")
