"""Survival curves from a Cox fit."""

from dataclasses import dataclass

import numpy as np

from .._util.types import Array


@dataclass(frozen=True, eq=False)
class BaselineHazard:
    """The log of the cumulative hazard at each event time, for a linear predictor of 0."""

    times: Array
    log_cumulative: Array
    #: The cumulative hazard of a typical row at its event: see `links`.
    depletion: float

    def validate(self) -> None:
        if self.times.ndim != 1 or self.times.shape != self.log_cumulative.shape:
            raise ValueError("The baseline hazard's times and values do not pair.")

    def survival(self, log_risk: Array, times: Array) -> Array:
        """exp(-H(t) risk), for each row and time. H stays level past the last event."""
        steps = np.append(-np.inf, self.log_cumulative)
        log_hazard = steps[np.searchsorted(self.times, times, side="right")]
        with np.errstate(over="ignore"):
            return np.exp(-np.exp(log_risk[:, None] + log_hazard))
