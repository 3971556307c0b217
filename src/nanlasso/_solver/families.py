"""The outcome's distribution: how y is read, its link, its deviance and their derivatives.

`eta` is the linear predictor, with the intercept and any offset in it. The loss that the solver
minimises is half the weighted mean deviance, as in glmnet (Friedman, Hastie and Tibshirani, 2010).
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, get_args

import numpy as np

from .._inputs.schema import Level
from .._inputs.tables import read_response, refuse_nonfinite
from .._util import options as _options
from .._util.types import Array
from . import outcomes
from .risk_sets import RiskSets

FamilyName = Literal["gaussian", "binomial", "poisson", "cox"]
Ties = Literal["efron", "breslow"]

#: exp overflows a little past this.
LARGEST_EXPONENT = 700.0


class Outcome(NamedTuple):
    """y as float64: a vector, or for Cox the columns time and event."""

    values: Array
    #: For a binary y, the labels that 0 and 1 stand for.
    classes: tuple[Level, ...] = ()


@dataclass(frozen=True)
class Family(ABC):
    """Rows of zero weight count for nothing in any method, but their y must not be NaN."""

    name: ClassVar[FamilyName]

    def read(self, y: Any, X: Any, n_rows: int, *, allow_missing: bool = False) -> Outcome:
        """The caller's y, paired with the rows of the caller's X."""
        outcome = self._read(y, X, n_rows)
        first = outcome.values.reshape(n_rows, -1)[:, 0]
        if np.isnan(first).any():
            if not allow_missing:
                refuse_nonfinite(first, "y")
            read_response(first, None, n_rows, allow_missing=True)
        return outcome

    @abstractmethod
    def _read(self, y: Any, X: Any, n_rows: int) -> Outcome: ...

    def check(self, y: Array, weights: Array | None = None, least: int = 1) -> None:
        """Refuse a y with fewer than `least` members of a class, or events, in rows of weight."""
        for what, rows in self._needed(y).items():
            count = np.count_nonzero(rows if weights is None else rows & (weights > 0))
            if count < least:
                where = "" if weights is None else " among the rows with weight"
                raise ValueError(
                    f"y has {count} {what}{where}, but a {self.name} fit needs at least {least}."
                )

    def _needed(self, y: Array) -> dict[str, np.ndarray]:
        return {}

    @abstractmethod
    def mean(self, eta: Array) -> Array:
        """The inverse link: a value, a probability, a rate or a relative risk."""

    def null_intercept(self, y: Array, weights: Array | None, offset: Array | None) -> float:
        """The best intercept with no coefficients, where the solver must be told it."""
        return 0.0

    def deviance(self, y: Array, eta: Array, weights: Array | None = None) -> Array:
        """The weighted mean deviance of `eta`, or of each of its columns."""
        rows = slice(None) if weights is None else weights > 0
        each = self.row_deviance(y[rows].reshape(-1, *[1] * (eta.ndim - 1)), eta[rows])
        return np.asarray(np.average(each, 0, None if weights is None else weights[rows]))

    def row_deviance(self, y: Array, eta: Array) -> Array:
        """Entry by entry. Cox's deviance is no sum over rows."""
        raise NotImplementedError

    def score(self, y: Array, eta: Array, weights: Array | None = None) -> Array:
        """Each row's slope of the log likelihood in eta, for a unit of its weight."""
        return y - self.mean(eta)

    @abstractmethod
    def curvature(self, y: Array, eta: Array, weights: Array | None = None) -> Array:
        """Each row's variance, for a unit of its weight; for Cox, its expected events."""

    def hessian_root(self, X: Array, y: Array, eta: Array, weights: Array | None = None) -> Array:
        """Z, shaped as X, with Z'Z the Hessian of the weighted sum of the half deviances."""
        curvature = self.curvature(y, eta, weights)
        return np.sqrt(curvature if weights is None else weights * curvature)[:, None] * X

    def score_residuals(
        self, X: Array, y: Array, eta: Array, weights: Array | None = None
    ) -> Array:
        """U, shaped as X, whose rows sum to the weighted score. U'U is a sandwich's filling."""
        score = self.score(y, eta, weights)
        return (score if weights is None else weights * score)[:, None] * X


@dataclass(frozen=True)
class Gaussian(Family):
    name = "gaussian"

    def read(self, y: Any, X: Any, n_rows: int, *, allow_missing: bool = False) -> Outcome:
        """Without `allow_missing` no value is read: the solver's first pass finds any NaN."""
        return Outcome(read_response(y, X, n_rows, allow_missing=allow_missing))

    _read = read

    def mean(self, eta: Array) -> Array:
        return eta

    def row_deviance(self, y: Array, eta: Array) -> Array:
        return (y - eta) ** 2

    def curvature(self, y: Array, eta: Array, weights: Array | None = None) -> Array:
        return np.ones_like(eta)


@dataclass(frozen=True)
class Binomial(Family):
    name = "binomial"

    def _read(self, y: Any, X: Any, n_rows: int) -> Outcome:
        return Outcome(*outcomes.read_classes(y, X, n_rows))

    def _needed(self, y: Array) -> dict[str, np.ndarray]:
        return {"in its first class": y < 1, "in its second class": y > 0}

    def mean(self, eta: Array) -> Array:
        return 1 / (1 + _exp(-eta))

    def null_intercept(self, y: Array, weights: Array | None, offset: Array | None) -> float:
        ones, zeros = _total(y, weights), _total(1 - y, weights)
        log_odds = float(np.log(ones) - np.log(zeros))
        if offset is None:
            return log_odds
        from scipy.optimize import brentq

        def score(intercept: float) -> float:
            return _total(y - self.mean(offset + intercept), weights)

        low, high = log_odds - offset.max() - 1, log_odds - offset.min() + 1
        return float(brentq(score, low, high, xtol=1e-14, maxiter=2000))

    def row_deviance(self, y: Array, eta: Array) -> Array:
        return 2 * (np.log1p(np.exp(-np.abs(eta))) + (np.maximum(eta, 0) - y * eta))

    def curvature(self, y: Array, eta: Array, weights: Array | None = None) -> Array:
        return self.mean(eta) * self.mean(-eta)


@dataclass(frozen=True)
class Poisson(Family):
    name = "poisson"

    def _read(self, y: Any, X: Any, n_rows: int) -> Outcome:
        return Outcome(outcomes.read_counts(y, X, n_rows))

    def _needed(self, y: Array) -> dict[str, np.ndarray]:
        return {"counts above 0": y > 0}

    def null_intercept(self, y: Array, weights: Array | None, offset: Array | None) -> float:
        offset = np.zeros(len(y)) if offset is None else offset
        top = (offset if weights is None else offset[weights > 0]).max()
        exposure = _total(np.exp(np.minimum(offset - top, 0)), weights)
        return float(np.log(_total(y, weights) / exposure) - top)

    def mean(self, eta: Array) -> Array:
        return _exp(eta)

    def row_deviance(self, y: Array, eta: Array) -> Array:
        return 2 * (_exp(eta) - y - y * (eta - np.log(np.where(y > 0, y, 1))))

    def curvature(self, y: Array, eta: Array, weights: Array | None = None) -> Array:
        return _exp(eta)


@dataclass(frozen=True)
class Cox(Family):
    name = "cox"
    ties: Ties = "efron"

    def _read(self, y: Any, X: Any, n_rows: int) -> Outcome:
        return Outcome(outcomes.read_survival(y, X, n_rows))

    def _needed(self, y: Array) -> dict[str, np.ndarray]:
        return {"events": y[:, 1] > 0}

    def _at(self, y: Array, eta: Array, weights: Array | None) -> RiskSets:
        return RiskSets(y, eta, weights, self.ties == "efron")

    def mean(self, eta: Array) -> Array:
        return _exp(eta)

    def deviance(self, y: Array, eta: Array, weights: Array | None = None) -> Array:
        return self._at(y, eta, weights).deviance().reshape(eta.shape[1:])

    def score(self, y: Array, eta: Array, weights: Array | None = None) -> Array:
        """The martingale residual."""
        return y[:, 1] - self.curvature(y, eta, weights)

    def curvature(self, y: Array, eta: Array, weights: Array | None = None) -> Array:
        return self._at(y, eta, weights).expected()

    def hessian_root(self, X: Array, y: Array, eta: Array, weights: Array | None = None) -> Array:
        return self._at(y, eta, weights).hessian_root(X)

    def score_residuals(
        self, X: Array, y: Array, eta: Array, weights: Array | None = None
    ) -> Array:
        return self._at(y, eta, weights).score_residuals(X)

    def baseline_hazard(
        self, y: Array, eta: Array, weights: Array | None = None
    ) -> tuple[Array, Array]:
        """The rising event times, and the log of the cumulative hazard at each, for eta = 0.

        A row survives past times[k] with probability exp(-exp(log_hazard[k] + eta)).
        """
        return self._at(y, eta, weights).cumulative_hazard()


GAUSSIAN = Gaussian()


def _total(values: Array, weights: Array | None) -> float:
    return float(values.sum() if weights is None else values @ (weights / weights.max()))


def _exp(eta: Array) -> Array:
    return np.exp(np.minimum(eta, LARGEST_EXPONENT))


def read_family(family: str, ties: Ties = "efron", y: Any = None) -> Family:
    """The family of that name. Given the caller's y, "auto" is binomial for two classes."""
    names = get_args(FamilyName) if y is None else ("auto", *get_args(FamilyName))
    family = _options.choice(family, "family", names)
    ties = _options.choice(ties, "ties", get_args(Ties))
    if family == "auto":
        family = "binomial" if outcomes.is_binary(y) else "gaussian"
    if family == "cox":
        return Cox(ties)
    return GAUSSIAN if family == "gaussian" else Binomial() if family == "binomial" else Poisson()
