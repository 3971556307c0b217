"""A weighted sample of complete rows, held as the rows themselves or as their cross-products.

Either form can open a regression problem, and score coefficients.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from .._inputs.sparse import is_sparse
from .._solver.families import GAUSSIAN, Family
from .._solver.problem import Gram, Problem, Settings, SparsePath
from .._util.threads import checkpoint, parallel_map, row_blocks
from .._util.types import Array, Indices

#: A block of this size stays in the cache from one step to the next.
CACHE_ENTRIES = 1 << 15
#: Under one column in this many is picked entry by entry. More are picked from whole rows.
FEW_COLUMNS = 4


@dataclass(frozen=True)
class GramSample:
    """Z'WZ for Z = [X, y, 1], which adds up over rows. X and y must be roughly centred."""

    matrix: Array
    n_rows: int
    fit_intercept: bool
    family: ClassVar[Family] = GAUSSIAN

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

    def errors(self, path: SparsePath) -> Array:
        """The mean squared error of each solution: v'Z'WZv for v = [coef, -1, intercept]."""
        v = np.column_stack([path.coefs, np.full(len(path.coefs), -1), path.intercepts])
        used = np.append(path.columns, [-2, -1])
        squares = np.einsum("ij,ij->i", v @ self.matrix.take(used, 0).take(used, 1), v)
        return np.maximum(squares, 0) / self.weight


@dataclass(frozen=True)
class RowSample:
    """The rows `index` of X. The vectors belong to all rows of X, and the weights are positive."""

    #: A C-ordered float64 array, a `csc_array`, or `Unstored` rows that can only be read.
    X: Any
    y: Array
    weights: Array
    index: Indices
    fit_intercept: bool
    family: Family = GAUSSIAN
    #: None for squared error, where it is taken off y.
    offset: Array | None = None
    #: What the rows of X have been multiplied by, to allow for their imputed entries.
    attenuation: Array | None = None

    @property
    def weight(self) -> float:
        return float(self.weights[self.index].sum())

    @property
    def n_rows(self) -> int:
        return len(self.index)

    def subset(self, index: Indices) -> "RowSample":
        return replace(self, index=index)

    def with_rows(self, index: Indices, X: Array) -> "RowSample":
        """The rows `index` alone, with other values for their X."""
        X = X if self.attenuation is None else X * self.attenuation[index, None]
        y, weights, rows = self.y[index], self.weights[index], np.arange(len(index))
        offset = None if self.offset is None else self.offset[index]
        return RowSample(X, y, weights, rows, self.fit_intercept, self.family, offset)

    def problem(self, settings: Settings) -> Problem:
        """The other rows get no weight, which spares a copy of X."""
        weights = self.weights * np.bincount(self.index, minlength=len(self.y))
        settings = replace(settings, family=self.family)
        return Problem.on_data(self.X, self.y, weights, self.fit_intercept, settings, self.offset)

    def predictors(self, path: SparsePath) -> Array:
        """The linear predictor of each row, in a column for each solution."""
        return np.concatenate(self._map(path, lambda _, eta: eta))

    def errors(self, path: SparsePath) -> Array:
        """The mean deviance of each solution."""
        if self.family.name == "cox":
            return risk_set_errors([self], path)

        def deviances(rows: Indices, eta: Array) -> Array:
            return self.weights[rows] @ self.family.row_deviance(self.y[rows, None], eta)

        return sum(self._map(path, deviances), np.zeros(len(path.coefs))) / self.weight

    def products(self, columns: Indices | None = None) -> GramSample:
        """The cross-products of these columns, or of all."""
        width = 2 + (self.X.shape[1] if columns is None else len(columns))
        total = None
        for block in row_blocks(self.n_rows, width, max(1 << 17, 512 * width)):
            checkpoint()
            rows = self.index[block]
            Z = np.empty((len(rows), width))
            Z[:, :-2] = self.X[rows] if columns is None else self.cut(rows, columns)
            Z[:, -2], Z[:, -1] = self.y[rows], 1
            if ((weights := self.weights[rows]) != 1).any():
                Z *= np.sqrt(weights)[:, None]
            total = Z.T @ Z if total is None else np.add(total, Z.T @ Z, out=total)
        matrix = np.zeros((width, width)) if total is None else total
        return GramSample(matrix, self.n_rows, self.fit_intercept)

    def cut(self, rows: Indices, columns: Indices) -> Array:
        if is_sparse(self.X):
            return np.asarray(self.X[:, columns][rows].toarray())
        if not len(columns):
            return np.empty((len(rows), 0))
        if isinstance(self.X, np.ndarray) and FEW_COLUMNS * len(columns) < self.X.shape[1]:
            return self.X.take(rows[:, None] * self.X.shape[1] + columns)
        return np.asarray(self.X[rows].take(columns, axis=1))

    def _map(self, path: SparsePath, use: Callable[[Indices, Array], Array]) -> list[Array]:
        """`use` of each block of rows and its linear predictors."""
        stored = self.X[:, path.columns].tocsr() if is_sparse(self.X) else None
        read = len(path.columns) if isinstance(self.X, np.ndarray) else self.X.shape[1]
        width = max(len(path.coefs), read if stored is None else 1)

        def predict(block: slice) -> Array:
            rows = self.index[block]
            X = self.cut(rows, path.columns) if stored is None else stored[rows]
            eta = X @ path.coefs.T + path.intercepts
            return use(rows, eta if self.offset is None else eta + self.offset[rows, None])

        return parallel_map(predict, row_blocks(self.n_rows, width, max(1 << 17, 256 * width)))


def risk_set_errors(parts: Sequence[RowSample], path: SparsePath) -> Array:
    """The mean deviance of each solution on the rows of all the parts, which share risk sets."""
    y = np.concatenate([part.y[part.index] for part in parts])
    weights = np.concatenate([part.weights[part.index] for part in parts])
    errors = []
    for some in row_blocks(len(path.coefs), len(y), 1 << 21):
        eta = np.concatenate([part.predictors(solutions(path, some)) for part in parts])
        errors.append(parts[0].family.deviance(y, eta, weights))
    return np.concatenate(errors)


def solutions(path: SparsePath, some: slice | int) -> SparsePath:
    """Part of a path, on the columns that it uses."""
    some = slice(some, some + 1) if isinstance(some, int) else some
    used = path.coefs[some].any(axis=0)
    return SparsePath(
        path.columns[used], path.coefs[some, used], path.intercepts[some], path.gaps[some]
    )


def as_path(coef: Array, intercept: float, gap: float = 0.0) -> SparsePath:
    """One solution, as a path of length 1."""
    used = np.flatnonzero(coef)
    return SparsePath(used, coef[None, used], np.array([intercept]), np.array([gap]))
