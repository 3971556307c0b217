"""Refits of a LASSO solution with less shrinkage.

Each is a LASSO again, with penalty factors taken from the plain coefficients, and so runs through
the one solver. It uses the columns that the plain path uses. A loss other than squared error is
replaced by its quadratic expansion at each step (Zou and Li, 2008), which stays finite under
separation.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from .._solver.families import GAUSSIAN
from .._solver.problem import Gram, Problem, Settings, SparsePath
from .._solver.results import Solution
from .._util.moments import reciprocal
from .._util.threads import checkpoint
from .._util.types import Array
from .samples import RowSample

#: A ridge draws each refitted coefficient towards the plain one: this share of the column's
#: variance, over the share that its closest neighbour leaves unexplained. Between near-duplicate
#: columns the data cannot say better than the plain fit, and a free refit would guess.
ANCHOR = 0.005
#: The minimax concave penalty (Zhang, 2010) lets go of a coefficient at this many thresholds.
CONCAVITY = 3.0
REWEIGHTINGS = 2
#: Refits use at most this many columns: those with the largest plain coefficients.
MAX_COLUMNS = 1000
EXCLUDED = 1e30
REFITS = ("relaxed", "reweighted")


class Refitter:
    """The refits of the solutions on one sample's `plain` path."""

    def __init__(
        self, sample: RowSample, plain: SparsePath, alphas: Array, settings: Settings
    ) -> None:
        largest = np.argsort(-np.abs(plain.coefs).max(axis=0))[:MAX_COLUMNS]
        self.columns = columns = plain.columns[largest]
        self.plain, self.starts, self.alphas = plain, plain.coefs[:, largest], alphas
        self.sample, self.settings = sample, settings
        factor = settings.penalty_factor
        self.factor = np.ones(len(columns)) if factor is None else factor[columns]

    def path(self, name: str, at: slice = slice(None)) -> SparsePath:
        """One of the REFITS, at all the penalties or at some."""
        if len(self.columns) == 0:
            plain = self.plain
            return SparsePath(self.columns, plain.coefs[at], plain.intercepts[at], plain.gaps[at])
        found = [self._refit(name, k) for k in range(len(self.alphas))[at]]
        parts = zip(*((one.coef, one.intercept, one.gap) for one in found), strict=True)
        return SparsePath(self.columns, *map(np.array, parts))

    def _refit(self, name: str, k: int) -> Solution:
        """Minimise the loss + sum(ridge (b - plain)^2) + a share of each column's penalty."""
        alpha, squared = self.alphas[k], self.sample.family is GAUSSIAN
        coef = plain = self.starts[k]
        intercept = self.plain.intercepts[k]
        for _ in range(1 if squared and name == "relaxed" else REWEIGHTINGS):
            checkpoint()
            gram, ridge = self._squares if squared else _anchored(self._expansion(coef, intercept))
            if name == "relaxed":  # no penalty on the selected columns, and no others
                shares = np.where(plain != 0, 0.0, EXCLUDED)
            else:  # a local linear step on the concave penalty, whose slope falls to 0 at `limit`
                limit = CONCAVITY * alpha * self.settings.l1_ratio * self.factor
                size = (gram.XtX.diagonal() - ridge) / gram.weight * np.abs(coef)
                shares = 1 - np.divide(size, limit, out=np.sign(size), where=size < limit)
            gram = replace(gram, Xty=gram.Xty + ridge * plain, yty=gram.yty + ridge @ plain**2)
            settings = replace(self.settings, penalty_factor=self.factor * shares)
            found = Problem.on_gram(gram, settings).solve(alpha)
            coef, intercept = found.coef, found.intercept
        return found

    @cached_property
    def _squares(self) -> tuple[Gram, Array]:
        return _anchored(self.sample.products(self.columns).gram())

    @cached_property
    def _design(self) -> Array:
        """The columns, and last a column for the intercept."""
        sample = self.sample
        return np.column_stack([sample.cut(sample.index, self.columns), np.ones(sample.n_rows)])

    def _expansion(self, coef: Array, intercept: float) -> Gram:
        """The least-squares problem with the loss's gradient and Hessian at these coefficients."""
        sample, X, start = self.sample, self._design, np.append(coef, intercept)
        y, weights = sample.y[sample.index], sample.weights[sample.index]
        eta = X @ start + (0 if sample.offset is None else sample.offset[sample.index])
        root = sample.family.hessian_root(X, y, eta, weights)
        hessian = root.T @ root
        target = hessian @ start + X.T @ (weights * sample.family.score(y, eta, weights))
        # The intercept is profiled out, which centres the columns.
        free = sample.fit_intercept and sample.family.name != "cox"
        means = np.append(hessian[-1, :-1], target[-1]) / hessian[-1, -1] if free else 0 * start
        XtX = hessian[:-1, :-1] - np.outer(hessian[-1, :-1], means[:-1])
        Xty = target[:-1] - means[:-1] * target[-1]
        # Any y'y above what the columns can explain will do, as it only scales the gap.
        yty = 2 * coef @ XtX @ coef + 4 * sample.weight * float(sample.family.deviance(y, 0 * eta))
        return Gram(XtX, Xty, yty, sample.weight, sample.n_rows, (means[:-1], float(means[-1])))


def _anchored(gram: Gram) -> tuple[Gram, Array]:
    """The products with the anchoring ridge on their diagonal, and that ridge."""
    squares = np.maximum(gram.XtX.diagonal(), 0)
    inverse = reciprocal(np.sqrt(squares), 0.0)
    likeness = (gram.XtX * inverse * inverse[:, None]) ** 2
    np.fill_diagonal(likeness, 0)
    ridge = ANCHOR * squares / np.maximum(1 - likeness.max(axis=0, initial=0), ANCHOR)
    return replace(gram, XtX=gram.XtX + np.diag(ridge)), ridge
