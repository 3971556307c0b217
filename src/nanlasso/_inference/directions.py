"""For each column, the direction that isolates it: the column less its fit on the others.

The fits are square-root LASSOs with the pilot's support unpenalised (Zhang and Zhang, 2014; van de
Geer, Buehlmann, Ritov and Dezeure, 2014). Those of all columns share one Gram matrix.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from .._solver.problem import Gram, Problem, Settings
from .._util.linalg import cross_product, product
from .._util.progress import progress_map
from .._util.rows import by_blocks
from .._util.threads import checkpoint, row_blocks
from .._util.types import Array, Indices, Mask
from .design import Design
from .pilot import DEPENDENT, Pilot, partialled

if TYPE_CHECKING:
    from scipy.sparse import csc_array

#: The penalty, as a share of sqrt(log p / n). It is low because the bias that it leaves spoils an
#: interval, where a spare column only widens it.
PENALTY = 0.6
#: The square-root LASSO is this many LASSOs, each with the noise level that the last one left. It
#: stops sooner if that level keeps this share of itself. Run to the end, it would interpolate
#: where the columns far outnumber the rows, and leave no direction at all.
NOISE_STEPS, SETTLED = 3, 0.8
TOL = 1e-4
#: With more columns than this there is no Gram matrix of all, and each column is fitted on the
#: `CANDIDATES` that are most like it.
MOST_SHARED, CANDIDATES = 5000, 256
#: Columns are fitted in blocks of this many, which threads share.
BLOCK = 128
#: If the others explain this share of a column's variance, or what mean fill would leave of it, its
#: values are checked for an exact relation with the columns that have `PARTNER` of its weight.
SUSPECT, PARTNER = 0.8, 0.1
#: The relation must show in this share of the rows that have the column, or it may be chance.
WITNESSES = 0.3
#: A penalty factor that keeps a column out of its own fit.
EXCLUDED = 1e30
#: With this share of its entries in use, the matrix of directions multiplies sooner as a dense one.
DENSE_SHARE = 0.03


@dataclass(frozen=True)
class Directions:
    targets: Indices
    #: A row for each column of X, and a column for each target.
    matrix: "Array | csc_array"
    #: The targets that are combinations of other columns.
    unidentified: Mask

    def of(self, rows: Array) -> Array:
        if isinstance(self.matrix, np.ndarray):
            return product(rows, self.matrix)
        shape = len(rows), len(self.targets)
        return by_blocks(shape, np.dtype(np.float64), lambda some: rows[some] @ self.matrix)

    def of_observed(self, design: Design) -> Array:
        """With 0 where the target is missing: there, only the model tells it from the others."""
        return self.of(design.X) * ~design.missing.take(self.targets, axis=1)


def find_directions(design: Design, pilot: Pilot, targets: Indices) -> Directions:
    from scipy.sparse import csc_array

    search = _Search(design, pilot.support, *partialled(pilot.equations, pilot.support))
    shared = len(search.free) <= min(MOST_SHARED, 50 * len(targets))
    gram = cross_product(search.rest) if shared and len(search.free) else None
    blocks = [targets[block] for block in row_blocks(len(targets), 1, BLOCK)]
    parts = progress_map(lambda block: search.block(block, gram), blocks, "desparsifying")
    columns, values, lost = zip(*(one for part in parts for one in part), strict=True)
    starts = np.append(0, np.cumsum([len(used) for used in columns]))
    shape = design.X.shape[1], len(targets)
    matrix = csc_array((np.concatenate(values), np.concatenate(columns), starts), shape)
    dense = matrix.nnz > DENSE_SHARE * shape[0] * shape[1]
    return Directions(
        targets, matrix.toarray() if dense else matrix, np.array(lost) | search.aliased[targets]
    )


@dataclass(frozen=True)
class _Search:
    design: Design
    support: Indices
    #: What `partialled` returns.
    A: Array
    inverse: Array
    slopes: Array
    residuals: Array

    @cached_property
    def _norms(self) -> Array:
        return np.sqrt(np.einsum("ij,ij->j", self.residuals, self.residuals))

    @cached_property
    def free(self) -> Indices:
        """The columns that the support does not explain."""
        return np.flatnonzero(self._norms**2 > DEPENDENT)

    @cached_property
    def rest(self) -> Array:
        """What the support leaves of the free columns, at unit length."""
        return self.residuals[:, self.free] / self._norms[self.free]

    @cached_property
    def aliased(self) -> Mask:
        """The columns that are combinations of the support, and the members that they combine."""
        aliased = self._norms**2 <= DEPENDENT
        aliased[self.support] = False
        aliased[self.support] = (self.slopes[:, aliased] ** 2 > DEPENDENT).any(axis=1)
        return aliased

    @cached_property
    def _variances(self) -> Array:
        return np.einsum("ij,ij->j", self.A, self.A)

    def block(self, targets: Indices, gram: Array | None) -> list[tuple[Indices, Array, bool]]:
        """For each target, its direction's columns and weights, and whether it is redundant."""
        likeness = None if gram is not None else self.residuals[:, targets].T @ self.rest
        found = []
        for k, j in enumerate(targets):
            checkpoint()
            theta, left = np.zeros(self.A.shape[1]), 0.0
            if j in self.support:
                left = self._for_member(j, gram, theta)
            elif self._norms[j] ** 2 > DEPENDENT:
                left = self._for_other(j, gram, None if likeness is None else likeness[k], theta)
            used = np.flatnonzero(theta)
            found.append((used, theta[used], self._is_redundant(j, left, used, theta[used])))
        return found

    def _for_other(self, j: int, gram: Array | None, likeness: Array | None, theta: Array) -> float:
        """Write the direction to `theta`, and return the variance that is left of column j."""
        near, place = self.free, int(np.searchsorted(self.free, j))
        if gram is None:
            assert likeness is not None
            count = min(CANDIDATES, len(near)) - 1
            places = np.union1d(np.argpartition(-np.abs(likeness), count)[: count + 1], [place])
            near, place = near[places], int(np.searchsorted(places, place))
        factors = np.ones(len(near))
        factors[place] = EXCLUDED
        settings, n = Settings(factors, tol=TOL), len(self.A)
        if gram is None:
            others = self.rest[:, places]
            problem = Problem.on_data(others, others[:, place], None, False, settings)
            coef, left = self._fit(problem, others[:, place] @ others, n)
        else:
            problem = Problem.on_gram(Gram(gram, gram[place], 1.0, 1.0, n), settings)
            coef, left = self._fit(problem, gram[place])
        coef[place] = -1
        columns = near[used := np.flatnonzero(coef)]
        theta[columns] = -coef[used] * self._norms[j] / self._norms[columns]
        theta[self.support] = -self.slopes[:, columns] @ theta[columns]
        return float(left * self._norms[j] ** 2)

    def _for_member(self, j: int, gram: Array | None, theta: Array) -> float:
        """The other members alone are partialled out, so the free columns keep their part in j."""
        place = int(np.searchsorted(self.support, j))
        if (precision := self.inverse[place, place]) <= 0:
            return 0.0
        theta[self.support] = alone = self.inverse[place] / precision
        if len(self.free) == 0:
            return float(1 / precision)
        size, shares = precision**-0.5, self.slopes[place, self.free]
        norms = np.hypot(self._norms[self.free], size * shares)
        # A free column is then `kept` times its rest, plus `along` times j's own part. That part is
        # orthogonal to all the rests, so one more row can stand for it.
        kept, along, n = self._norms[self.free] / norms, size * shares / norms, len(self.A)
        if gram is not None and len(gram) <= n:
            products = Gram(
                gram * np.outer(kept, kept) + np.outer(along, along), along, 1.0, 1.0, n
            )
            coef, left = self._fit(Problem.on_gram(products, Settings(tol=TOL)), along)
        else:
            others, own = np.empty((n + 1, len(kept))), np.eye(1, n + 1, n)[0]
            np.multiply(self.rest, kept, out=others[:n])
            others[n] = along
            problem = Problem.on_data(others, own, None, False, Settings(tol=TOL))
            coef, left = self._fit(problem, along, n + 1)
        theta[self.free] = weights = -coef * size / norms
        theta[self.support] += alone * (shares @ weights) - self.slopes[:, self.free] @ weights
        return float(left / precision)

    def _fit(self, problem: Problem, products: Array, weight: float = 1.0) -> tuple[Array, float]:
        """The coefficients and the residual sum of squares, where all columns have unit length."""
        penalty, noise = PENALTY * np.sqrt(np.log(len(self.free) + 1) / len(self.A)), 1.0
        for _ in range(NOISE_STEPS):
            coef = problem.solve(penalty * noise / weight).coef
            # By the optimality conditions, b'G b = b'g - alpha |b|.
            left = max(1 - coef @ products - penalty * noise * np.abs(coef).sum(), DEPENDENT)
            before, noise = noise, left**0.5
            if noise > SETTLED * before:
                break
        return coef, float(left)

    def _is_redundant(self, j: int, left: float, used: Indices, weights: Array) -> bool:
        """Whether column j is an exact combination of others, wherever all of them are observed."""
        count, variance = self.design.observed.count[j], self._variances[j]
        if left > (1 - SUSPECT * (count / len(self.A)) ** 2) * variance:
            return False
        partners = used[(np.abs(weights) >= PARTNER) & (used != j)]
        columns = np.append(partners, j)
        rows = self.design.X[:, columns][~self.design.missing[:, columns].any(axis=1)]
        if len(rows) <= max(len(columns) + 2, WITNESSES * count):
            return False
        rows = rows - rows.mean(axis=0)
        left = rows[:, -1] - rows[:, :-1] @ np.linalg.lstsq(rows[:, :-1], rows[:, -1], None)[0]
        return bool(left @ left < DEPENDENT * (rows[:, -1] @ rows[:, -1]))
