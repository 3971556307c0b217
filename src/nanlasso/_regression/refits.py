"""Refits of a LASSO solution with less shrinkage.

Each is a LASSO again, with penalty factors taken from the plain coefficients, and so runs through
the one solver. It uses the columns that the plain path uses.
"""

from dataclasses import replace

import numpy as np

from .._solver.problem import Problem, Settings, SparsePath
from .._solver.results import Solution
from .._util.moments import reciprocal
from .._util.threads import checkpoint
from .._util.types import Array
from .samples import RowSample

#: A ridge pulls each refitted coefficient towards the plain one: this share of the column's
#: variance, over the share that its closest neighbour leaves unexplained. Between near-duplicate
#: columns the data cannot say better than the plain fit, and a free refit would guess.
ANCHOR = 0.005
#: The minimax concave penalty lets go of a coefficient at this many times the threshold.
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
        self.gram, self.settings = sample.products(columns).gram(), settings
        factor = settings.penalty_factor
        self.factor = np.ones(len(columns)) if factor is None else factor[columns]
        squares = self.gram.XtX.diagonal()
        self.variances = squares / self.gram.weight
        inverse = reciprocal(np.sqrt(squares), 0.0)
        likeness = (self.gram.XtX * inverse * inverse[:, None]) ** 2
        np.fill_diagonal(likeness, 0)
        self.ridge = ANCHOR * squares / np.maximum(1 - likeness.max(axis=0, initial=0), ANCHOR)
        self.damped = self.gram.XtX + np.diag(self.ridge)

    def path(self, name: str, at: slice = slice(None)) -> SparsePath:
        """One of the REFITS, at all the penalties or at some."""
        checkpoint()
        if len(self.columns) == 0:
            plain = self.plain
            return SparsePath(self.columns, plain.coefs[at], plain.intercepts[at], plain.gaps[at])
        found = map(getattr(self, name), self.alphas[at], self.starts[at])
        parts = zip(*((one.coef, one.intercept, one.gap) for one in found), strict=True)
        return SparsePath(self.columns, *map(np.array, parts))

    def relaxed(self, alpha: float, plain: Array) -> Solution:
        """No penalty on the selected columns, and no others."""
        return self._solve(alpha, plain, np.where(plain != 0, 0.0, EXCLUDED))

    def reweighted(self, alpha: float, plain: Array) -> Solution:
        """Local linear steps on the minimax concave penalty, whose slope falls to 0 at `limit`."""
        limit, coef = CONCAVITY * alpha * self.settings.l1_ratio * self.factor, plain
        for _ in range(REWEIGHTINGS):
            size = self.variances * np.abs(coef)
            shares = 1 - np.divide(size, limit, out=np.sign(size), where=size < limit)
            found = self._solve(alpha, plain, shares)
            coef = found.coef
        return found

    def _solve(self, alpha: float, plain: Array, shares: Array) -> Solution:
        """Minimise |y - X b|^2 + sum(ridge (b - plain)^2), with `shares` of each penalty."""
        pull = self.ridge * plain
        Xty, yty = self.gram.Xty + pull, self.gram.yty + pull @ plain
        settings = replace(self.settings, penalty_factor=self.factor * shares)
        gram = replace(self.gram, XtX=self.damped, Xty=Xty, yty=yty)
        return Problem.on_gram(gram, settings).solve(alpha)
