"""A weighted sample of complete rows, held as the rows themselves or as their cross-products.

Either form can open a regression problem, and score coefficients.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._solver.problem import Gram, Problem, Settings
from .._util.threads import checkpoint, parallel_map, row_blocks
from .._util.types import Array, Indices

#: A block of this size stays in the cache from one step to the next.
CACHE_ENTRIES = 1 << 15


@dataclass(frozen=True)
class GramSample:
    """Z'WZ for Z = [X, y, 1], which adds up over rows. X and y must be roughly centred."""

    matrix: Array
    n_rows: int
    fit_intercept: bool

    @property
    def weight(self) -> float:
        return float(self.matrix[-1, -1])

    def __add__(self, other: "GramSample") -> "GramSample":
        return GramSample.total([self, other])

    @staticmethod
    def total(parts: "Sequence[GramSample]") -> "GramSample":
        first, *others = (part.matrix for part in parts)
        matrix = np.empty_like(first)

        def add(rows: slice) -> None:
            matrix[rows] = first[rows]
            for other in others:
                matrix[rows] += other[rows]

        parallel_map(add, row_blocks(len(first), len(first), CACHE_ENTRIES))
        return GramSample(matrix, sum(part.n_rows for part in parts), parts[0].fit_intercept)

    def mapped(self, shift: Array, gain: Array) -> "GramSample":
        """The products of ([X, y] + shift) * gain."""
        shift, gain = np.append(shift, 0), np.append(gain, 1)
        cross = np.outer(shift, self.matrix[-1] + self.weight / 2 * shift)
        return replace(self, matrix=(self.matrix + (cross + cross.T)) * np.outer(gain, gain))

    def problem(self, settings: Settings, without: "GramSample | None" = None) -> Problem:
        return Problem.on_gram(self.gram(without), settings)

    def gram(self, without: "GramSample | None" = None) -> Gram:
        """The centred products of these rows, or of those not among `without`."""
        whole, p = self.matrix, len(self.matrix) - 2
        edge = whole[p:] if without is None else whole[p:] - without.matrix[p:]
        weight, sums = edge[1, -1], edge[1, :-1]
        means = sums / weight * self.fit_intercept
        cross = edge[0, :-1] - means[p] * sums
        gram = np.empty((p, p))

        def centre(rows: slice) -> None:
            np.multiply(-means[rows, None], sums[:p], out=gram[rows])
            gram[rows] += whole[rows, :p]
            if without is not None:
                gram[rows] -= without.matrix[rows, :p]

        parallel_map(centre, row_blocks(p, p, CACHE_ENTRIES))
        # Of a column that is constant on these rows, only rounding is left.
        constant = np.append(gram.diagonal(), cross[p]) <= 1e-13 * whole.diagonal()[:-1]
        gram[constant[:p]] = gram[:, constant[:p]] = 0
        cross[constant | constant[p]] = 0
        n_rows = self.n_rows - (0 if without is None else without.n_rows)
        return Gram(gram, cross[:p], cross[p], weight, n_rows, (means[:p], float(means[p])))

    def errors(self, columns: Indices, coefs: Array, intercepts: Array) -> Array:
        """The mean squared error of each row of `coefs`: v'Z'WZv for v = [coef, -1, intercept]."""
        v = np.column_stack([coefs, np.full(len(coefs), -1), intercepts])
        used = np.append(columns, [-2, -1])
        squares = np.einsum("ij,ij->i", v @ self.matrix.take(used, 0).take(used, 1), v)
        return np.maximum(squares, 0) / self.weight


@dataclass(frozen=True)
class RowSample:
    """The rows `index` of X and y. `weights`, which are positive, belong to all rows of X."""

    X: Array
    y: Array
    weights: Array
    index: Indices
    fit_intercept: bool

    @property
    def weight(self) -> float:
        return float(self.weights[self.index].sum())

    @property
    def n_rows(self) -> int:
        return len(self.index)

    def subset(self, index: Indices) -> "RowSample":
        return replace(self, index=index)

    def problem(self, settings: Settings) -> Problem:
        """The other rows get no weight, which spares a copy of X."""
        weights = self.weights * np.bincount(self.index, minlength=len(self.y))
        return Problem.on_data(self.X, self.y, weights, self.fit_intercept, settings)

    def residuals(
        self, columns: Indices, coefs: Array, intercepts: Array
    ) -> Iterator[tuple[Indices, Array]]:
        """Blocks of rows, each with a column of residuals for each row of `coefs`."""
        for block in row_blocks(self.n_rows, max(len(columns), len(coefs)), 1 << 19):
            checkpoint()
            rows = self.index[block]
            yield rows, self.y[rows, None] - intercepts - self._cut(rows, columns) @ coefs.T

    def errors(self, columns: Indices, coefs: Array, intercepts: Array) -> Array:
        """The mean squared error of each row of `coefs`, which belong to `columns`."""
        blocks = self.residuals(columns, coefs, intercepts)
        return np.sum([self.weights[rows] @ r**2 for rows, r in blocks], axis=0) / self.weight

    def products(self, columns: Indices | None = None) -> GramSample:
        """The cross-products of these columns, or of all."""
        width = 2 + (self.X.shape[1] if columns is None else len(columns))
        total = None
        for block in row_blocks(self.n_rows, width, max(1 << 17, 512 * width)):
            checkpoint()
            rows = self.index[block]
            Z = np.empty((len(rows), width))
            Z[:, :-2] = self.X[rows] if columns is None else self._cut(rows, columns)
            Z[:, -2], Z[:, -1] = self.y[rows], 1
            if ((weights := self.weights[rows]) != 1).any():
                Z *= np.sqrt(weights)[:, None]
            total = Z.T @ Z if total is None else np.add(total, Z.T @ Z, out=total)
        matrix = np.zeros((width, width)) if total is None else total
        return GramSample(matrix, self.n_rows, self.fit_intercept)

    def _cut(self, rows: Indices, columns: Indices) -> Array:
        return self.X.take(rows[:, None] * self.X.shape[1] + columns)
