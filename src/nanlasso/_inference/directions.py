"""For each column, the direction that isolates it: the column less its fit on the others.

The fits are square-root LASSOs with the pilot's support unpenalised (Zhang and Zhang, 2014; van de
Geer, Buehlmann, Ritov and Dezeure, 2014). Those of all columns share one Gram matrix.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from .._solver.problem import Gram, Problem, Settings
from .._util.linalg import cross_product
from .._util.progress import progress_map
from .._util.threads import checkpoint, row_blocks
from .._util.types import Array, Indices, Mask
from .design import Design
from .pilot import DEPENDENT, Pilot, partialled

if TYPE_CHECKING:
    from scipy.sparse import csc_array

#: The penalty, as a share of sqrt(log p / n). It is low because the bias that it leaves spoils an
#: interval, where a spare column only widens it.
PENALTY = 0.6
#: The square-root LASSO is this many LASSOs, each with the noise level that the last one left.
NOISE_STEPS = 3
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
EXCLUDED = 1e30


@dataclass(frozen=True)
class Directions:
    targets: Indices
    #: A row for each column of X, and a column for each target.
    matrix: "csc_array"
    #: The targets that are combinations of other columns.
    unidentified: Mask

    def of(self, rows: Array) -> Array:
        return np.ascontiguousarray(rows @ self.matrix)

    def of_observed(self, design: Design) -> Array:
        """With 0 where the target is missing: there, only the model tells it from the others."""
        return self.of(design.X) * ~design.missing[:, self.targets]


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
    return Directions(targets, matrix, np.array(lost) | search.aliased[targets])


@dataclass(frozen=True)
class _Search:
    design: Design
    support: Indices
    A: Array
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
    def _inverse(self) -> Array:
        own = self.A[:, self.support]
        return np.asarray(np.linalg.pinv(own.T @ own, 1e-14, hermitian=True), np.float64)

    def block(self, targets: Indices, gram: Array | None) -> list[tuple[Indices, Array, bool]]:
        places = np.searchsorted(self.free, targets)
        likeness = self.residuals[:, targets].T @ self.rest if gram is None else None
        found = []
        for k, (j, place) in enumerate(zip(targets, places, strict=True)):
            checkpoint()
            theta = np.zeros(self.A.shape[1])
            if j in self.support:
                self._for_member(j, theta)
            elif self._norms[j] ** 2 > DEPENDENT:
                self._for_other(place, gram, None if likeness is None else likeness[k], theta)
            used = np.flatnonzero(theta)
            found.append((used, theta[used], self._is_redundant(j, used, theta[used])))
        return found

    def _for_other(self, place: int, gram: Array | None, like: Array | None, theta: Array) -> None:
        near = np.arange(len(self.free))
        if gram is None:
            assert like is not None
            near = np.union1d(np.argsort(-np.abs(like))[:CANDIDATES], [place])
            gram, place = cross_product(self.rest[:, near]), int(np.searchsorted(near, place))
        factors = np.ones(len(near))
        factors[place] = EXCLUDED
        products = Gram(gram, gram[place], 1.0, 1.0, len(self.A))
        weights = -self._fit(Problem.on_gram(products, Settings(factors, tol=1e-4)), products)
        weights[place] = 1
        used = np.flatnonzero(weights)
        columns = self.free[near[used]]
        theta[columns] = weights[used] * self._norms[self.free[near[place]]] / self._norms[columns]
        theta[self.support] = -self.slopes[:, columns] @ theta[columns]

    def _for_member(self, j: int, theta: Array) -> None:
        """The other members alone are partialled out, so the free columns keep their part in j."""
        place = int(np.searchsorted(self.support, j))
        alone = self._inverse[place] / max(self._inverse[place, place], 1e-300)
        theta[self.support] = alone
        own = self.A[:, self.support] @ alone
        if len(self.free) == 0 or not own.any():
            return
        size, shares = np.linalg.norm(own), self.slopes[place, self.free]
        others = self.residuals[:, self.free] + np.outer(own, shares)
        norms = np.hypot(self._norms[self.free], size * shares)
        others /= norms
        problem = Problem.on_data(others, own / size, None, False, Settings(tol=1e-4))
        alpha = self._penalty / len(own) ** 0.5
        weights = problem.solve_sqrt(alpha).coef * size / norms
        theta[self.free] = -weights
        theta[self.support] += self.slopes[:, self.free] @ weights - alone * (shares @ weights)

    @cached_property
    def _penalty(self) -> float:
        return float(PENALTY * np.sqrt(np.log(len(self.free) + 1) / len(self.A)))

    def _fit(self, problem: Problem, gram: Gram) -> Array:
        noise = 1.0
        for _ in range(NOISE_STEPS):
            coef = problem.solve(self._penalty * noise).coef
            # By the optimality conditions, b'G b = b'g - alpha |b|.
            left = 1 - coef @ gram.Xty - self._penalty * noise * np.abs(coef).sum()
            before, noise = noise, max(left, DEPENDENT) ** 0.5
            if noise > 0.8 * before:
                break
        return coef

    def _is_redundant(self, j: int, used: Indices, weights: Array) -> bool:
        """Whether column j is an exact combination of others, wherever all of them are observed."""
        left, own = self.A[:, used] @ weights, self.A[:, j]
        count = self.design.observed.count[j]
        if left @ left > (1 - SUSPECT * (count / len(own)) ** 2) * (own @ own):
            return False
        partners = used[(np.abs(weights) >= PARTNER) & (used != j)]
        columns = np.append(partners, j)
        rows = self.design.X[:, columns][~self.design.missing[:, columns].any(axis=1)]
        if len(rows) <= max(len(columns) + 2, WITNESSES * count):
            return False
        rows = rows - rows.mean(axis=0)
        left = rows[:, -1] - rows[:, :-1] @ np.linalg.lstsq(rows[:, :-1], rows[:, -1], None)[0]
        return bool(left @ left < DEPENDENT * (rows[:, -1] @ rows[:, -1]))
