"""A fold of the likelihood's cross-validation, whose test rows are imputed without their y.

The joint model has seen every y, and on a wide table it remembers them. So test rows are imputed
by the model of X alone. That model is biased, by the very selection that this route allows for,
and the bias lies along g = Cov(x, x'coef). The training rows show how large it is.
"""

from dataclasses import dataclass, field

import numpy as np

from ..._inputs.splits import Split
from ..._missingness.likelihood import Expansion, attenuation
from ..._solver.families import GAUSSIAN
from ..._solver.problem import Problem, Settings, SparsePath
from ..._util.moments import reciprocal
from ..._util.types import Array
from ..links import marginal_sample
from ..samples import GramSample, RowSample, solutions
from .scoring import Step, is_tall, step_at

#: A fold with more test rows than this scores every fifth penalty, as its curve is smooth.
MANY_ROWS, STRIDE = 2000, 5


@dataclass
class HeldOut:
    """`shared` is near the solution at `alpha` on all rows.

    `alone` holds the rows as the model of X alone completes them, and `unseen` the test rows, if
    a model without their groups or their future does that.
    """

    split: Split
    shared: Step
    alpha: float
    alone: Array
    unseen: Array | None
    #: Whether there is room to keep the fold's expansion from one use to the next.
    keeps: bool
    _kept: Step | None = field(default=None, init=False)
    #: The fold's own solution at `alpha`, which does not rest on the test rows' y.
    _start: Array | None = field(default=None, init=False)
    _test: "TestRows | None" = field(default=None, init=False)
    #: The paths that have been scored, in turn.
    _paths: list[SparsePath] = field(default_factory=list, init=False)

    @property
    def test(self) -> "TestRows":
        assert self._test is not None, "The fold has not been trained."
        return self._test

    @property
    def weight(self) -> float:
        return float(self.shared.expansion.likelihood.weights[self.split.test].sum())

    def fit_at(self, index: int) -> SparsePath:
        """The solution at this place among all that have been scored."""
        for path in self._paths:
            if index < len(path.coefs):
                break
            index -= len(path.coefs)
        return solutions(path, index)

    def step(self, settings: Settings) -> Step:
        """The expansion about the fold's own solution, or on a tall table the shared one."""
        if self._kept is not None:
            return self._kept
        step, train = self.shared, self.split.train
        if not is_tall(likelihood := step.expansion.likelihood):
            if self._start is None:
                self._start = step.rows(train).problem(settings).solve(self.alpha).coef
            step = step_at(likelihood, self._start, train)
        if self._test is None:
            self._test = TestRows.of(step.expansion, self.split, self.alone, self.unseen)
        self._kept = step if self.keeps else None
        return step

    def train(self, settings: Settings) -> Problem:
        step, split = self.step(settings), self.split
        if not isinstance(whole := self.shared.sample, GramSample):
            return step.rows(split.train).problem(settings)
        if split.listed_train is None and 2 * self.weight <= whole.weight:
            return whole.problem(settings, without=step.products(split.test))
        return step.products(split.train).problem(settings)

    def errors(self, path: SparsePath) -> Array:
        self._paths.append(path := without_extras(path, self.alone.shape[1]))
        every = np.arange(len(path.coefs))
        some = np.unique(
            np.append(every[:: STRIDE if len(self.test.q) > MANY_ROWS else 1], every[-1])
        )
        scored = SparsePath(path.columns, path.coefs[some], path.intercepts[some], path.gaps[some])
        return np.interp(every, some, self.test.weights @ self.test.losses(scored) / self.weight)


@dataclass(frozen=True)
class TestRows:
    """`g`, `q` and `noise` are those of a solution near the ones that will be scored."""

    sample: RowSample
    g: Array
    q: Array
    noise: float
    dispersion: float

    @classmethod
    def of(cls, near: Expansion, split: Split, alone: Array, unseen: Array | None) -> "TestRows":
        data, train, test = near.likelihood, split.train, split.test
        X = alone[test] if unseen is None else unseen.copy()
        fitted = alone @ near.coef
        centre, spread = fitted[train].mean(), fitted[train].std() or 1.0
        # The joint model's x'coef less that of X alone, as q (a + b x'coef).
        terms = np.column_stack([near.q, near.q * ((fitted - centre) / spread)])[train]
        shift, slope = np.linalg.lstsq(terms, (data.X @ near.coef - fitted)[train], rcond=None)[0]
        g = near.g[test]
        X += g * (shift + slope * (X @ near.coef - centre) / spread)[:, None]
        X = X.astype(g.dtype, copy=False)
        offset = None if data.offset is None else data.offset[test]
        rows = np.arange(len(test))
        sample = RowSample(X, data.y[test], data.weights[test], rows, True, data.family, offset)
        noise = near.noise if data.family is GAUSSIAN else 0.0
        return cls(sample, g, near.q[test], noise, near.dispersion)

    @property
    def weights(self) -> Array:
        return self.sample.weights

    def variances(self, path: SparsePath) -> Array:
        """b'Cb for each row and solution, as far as b lies along the nearby solution."""
        along = self.g[:, path.columns] @ path.coefs.T
        return (along * reciprocal(np.sqrt(self.q), 0.0)[:, None]) ** 2

    def marginal(self, fit: SparsePath) -> RowSample:
        """The sample on which the plain link gives this solution's predictions."""
        if self.sample.family is GAUSSIAN:
            return self.sample
        return marginal_sample(self.sample, self.variances(fit)[:, 0], float(fit.intercepts[0]))

    def losses(self, path: SparsePath) -> Array:
        """-2 log likelihood, of each row under each solution, in the units of the deviance.

        Squared error would not do: it rewards coefficients for predicting the selection.
        """
        family, y = self.sample.family, self.sample.y[:, None]
        mean, q = self.sample.predictors(path), self.variances(path)
        if family is not GAUSSIAN:
            return family.row_deviance(y, attenuation(q) * mean)
        v, usual = self.noise + q, self.noise + self.q[:, None]
        return self.dispersion * ((y - mean) ** 2 / v + np.log(v / usual))


def pooled(folds: list[HeldOut], paths: list[SparsePath]) -> Array:
    """Every test row's weighted loss under each of its own fold's solutions."""
    pairs = zip(folds, paths, strict=True)
    return np.vstack([fold.test.weights[:, None] * fold.test.losses(path) for fold, path in pairs])


def without_extras(path: SparsePath, n_features: int) -> SparsePath:
    """A path of an expansion, with its intercepts in their usual place."""
    own, intercepts = path.columns < n_features, path.coefs @ (path.columns == n_features)
    return SparsePath(path.columns[own], path.coefs[:, own], intercepts, path.gaps)
