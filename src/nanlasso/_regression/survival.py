"""Survival curves from a Cox fit, averaged over what is unknown of each row.

The imputed part of a row's linear predictor is a log-normal frailty: eta + u, with Var(u) = q.
"""

from dataclasses import dataclass

import numpy as np

from .._solver.families import Cox
from .._util.quadrature import normal_nodes
from .._util.threads import checkpoint
from .._util.types import Array
from .._util.validation import require

#: Gauss-Hermite nodes for u, and steps of EM for the baseline (Klein, 1992).
NODES, STEPS = 15, 8

_risk = Cox().mean


@dataclass(frozen=True, eq=False)
class BaselineHazard:
    """The log of the cumulative hazard at each event time, for a complete row with eta = 0."""

    times: Array
    log_cumulative: Array
    #: The cumulative hazard of a typical row at its event: see `links`.
    depletion: float

    @classmethod
    def estimate(
        cls, family: Cox, y: Array, eta: Array, q: Array, weights: Array, depletion: float
    ) -> tuple["BaselineHazard", Array]:
        """The baseline, and the rows' martingale residuals.

        Each step gives a row its expected frailty, given how long it lasted.
        """
        hazard, rows = cls(*family.baseline_hazard(y, eta, weights), depletion), np.flatnonzero(q)
        nodes, chances = normal_nodes(NODES)
        u, risk = np.sqrt(q[rows, None]) * nodes, eta.copy()
        for _ in range(STEPS if len(rows) else 0):
            checkpoint()
            exposure = _risk((hazard.at(y[rows, 0]) + eta[rows])[:, None] + u)
            likelihood = y[rows, 1:] * u - exposure
            posterior = chances * np.exp(likelihood - likelihood.max(axis=1, keepdims=True))
            risk[rows] = eta[rows] + np.log(np.average(_risk(u), 1, posterior))
            hazard = cls(*family.baseline_hazard(y, risk, weights), depletion)
        return hazard, family.score(y, risk, weights)

    def validate(self) -> None:
        require(self.times.ndim == 1 and self.times.shape == self.log_cumulative.shape, "baseline")

    def at(self, times: Array) -> Array:
        """The log cumulative hazard, which stays level past the last event."""
        steps = np.append(-np.inf, self.log_cumulative)
        return steps[np.searchsorted(self.times, times, side="right")]

    def survival(self, eta: Array, q: Array, times: Array) -> Array:
        """E[exp(-H(t) exp(eta + u))], for each row and time."""
        log_hazard, rows = eta[:, None] + self.at(times), np.flatnonzero(q)
        out = np.exp(-_risk(log_hazard))
        own, spread = log_hazard[rows], np.sqrt(q[rows, None])
        nodes = zip(*normal_nodes(NODES), strict=True)
        lost = sum(chance * np.expm1(-_risk(own + spread * z)) for z, chance in nodes)
        out[rows] = np.maximum(1 + lost, 0)
        return out
