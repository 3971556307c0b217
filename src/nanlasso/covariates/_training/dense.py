"""A dense covariance by EM, and the choice between that and the sweeps that suit wide tables."""

import numpy as np

from ..._util.linalg import cross_product, inverse
from ..._util.types import Array
from .._fitted.gaussian import FittedGaussian
from .._laws.dense import DenseLaw
from .calibration import spread
from .dense_sweeps import LEAST_SHRINKAGE
from .em import EXACT_COST, TOLERANCE, e_step_for, settle
from .expectation import Expected, exact_cost
from .sample import Training

#: The `exact_cost` up to which EM takes little longer than the sweeps, and is always used.
CHEAP_EM = 1.0
#: If missing entries are informative or clustered it is used at any cost, given this many rows for
#: each column. With fewer, the shrinkage outweighs what the sweeps leave out.
ROWS_PER_COLUMN = 3
#: The prior is worth this many rows for each column, times the ratio of noise to signal.
PRIOR_ROWS = 0.7
#: The share of noise counts up to this. With informative missingness the second holds, as a shrunk
#: slope then biases the imputations, and the coefficients of a regression with them.
MOST_NOISE = 0.9, 0.6
#: With this many observed entries for each coefficient, shrinkage gains next to nothing and biases
#: an extrapolation. The prior is then lighter, and lighter still with more.
PLENTY = 10
#: The factor between the priors that hidden entries compare, and how many may be tried.
STRIDE, MOST_STRIDES = 3.0, 3
#: Missing entries lie far out along a column that drives them, where a shrunk slope would bias
#: them. As its squared correlation with missingness nears the first, its prior falls to the second.
FULL_DRIVER, DRIVER_ROWS = 0.5, 12
#: A column with fewer observed entries than this is given the rest as unrelated to the others.
FEWEST_ENTRIES = 12


def suits_em(training: Training) -> bool:
    """Whether the table is one for `DenseEM`, and not for `DenseSweeps`."""
    n, p = training.n, training.p
    if (training.informative or training.clustered) and n >= ROWS_PER_COLUMN * p:
        return True
    affordable = EXACT_COST if training.entries_per_column > 2 * PLENTY * p else CHEAP_EM
    return p <= 2 * n and exact_cost(training.missing) <= affordable


class DenseEM:
    """The mode under an inverse-Wishart prior, which acts as extra rows of unrelated columns.

    Their number is about p v / (1 - v), for v the share of the variance that imputing leaves. That
    is the Bayes ridge for regressing one column on the rest (Hoerl, Kennard and Baldwin 1975). It
    does not grow with the rows, so the shrinkage fades.
    """

    def __init__(self, training: Training) -> None:
        self.training = training
        self.e_step = e_step_for(training.zero_filled(), training.missing)
        self.shrinkage, self._given = 1.0, False
        self.mean, self.covariance = np.zeros(training.p), np.eye(training.p)

    @property
    def name(self) -> str:
        return f"Dense (shrinkage {self.shrinkage:.2g})"

    def imputed(self) -> Array:
        """The values of the hidden entries."""
        return self.e_step.filled()[self.training.hidden].astype(np.float64)

    def search(self) -> None:
        """Fit with the prior that the error implies, and then with others if they clearly gain."""
        training = self.training
        n_groups, plenty = (
            training.groups.max() + 1,
            training.entries_per_column / training.p / PLENTY,
        )
        # Replicates are worth less than rows of their own.
        unit = PRIOR_ROWS * training.p / n_groups / max(plenty, 1) ** 2
        odds = unit / 2
        if not training.informative:
            self._start_from_pairs()
        for _ in range(MOST_STRIDES if plenty < 1 else 0):
            self._fit(odds, 100 * TOLERANCE)
            noise = min(training.error(self.imputed()) ** 2, MOST_NOISE[training.informative])
            last, odds = odds, unit * noise / (1 - noise)
            if odds > last / STRIDE:
                break
        self._fit(odds, 10 * TOLERANCE)
        # Informative missingness calls for extrapolation, which hidden entries do not test.
        if plenty < 1 and (n_groups < training.n or not training.informative):
            self._stride(STRIDE) or self._stride(1 / STRIDE)

    def _start_from_pairs(self) -> None:
        """Impute from the covariances of observed pairs, which suits random missingness."""
        values, seen = self.training.zero_filled(), ~self.training.missing
        pairs = cross_product(seen.astype(np.float32)) + 1
        energy, vectors = np.linalg.eigh(cross_product(values) / pairs.astype(np.float64))
        # Negative eigenvalues show how large the noise is.
        energy = np.maximum(energy, max(-energy[0], 1e-3))
        self.e_step.update(self.mean, DenseLaw(vectors / energy @ vectors.T))

    def _stride(self, factor: float) -> bool:
        """Multiply the prior by `factor` while hidden entries clearly gain, and say if they did."""
        for count in range(MOST_STRIDES):
            state, values = self.e_step.state, self.imputed()
            kept = shrinkage, _, _ = self.shrinkage, self.mean, self.covariance
            self._fit(factor * shrinkage / (1 - shrinkage), 10 * TOLERANCE)
            if self.training.advantage(self.imputed(), values) < 1:
                self.shrinkage, self.mean, self.covariance = kept
                self.e_step.restore(state)
                return count > 0
        return True

    def approach(self, shrinkage: float) -> None:
        """Fit with a given shrinkage."""
        self.shrinkage, self._given = shrinkage, True
        self._settle(10 * TOLERANCE)

    def finish(self) -> FittedGaussian:
        """The model from all the observed entries."""
        training, errors = self.training, self.training.errors(self.imputed())
        if training.informative or training.hides_much or self._given:
            self.e_step = e_step_for(training.revealed(self.e_step.filled()), training.gaps)
            self.e_step.update(self.mean, DenseLaw(inverse(self.covariance)))
            self._settle(TOLERANCE if training.informative else 5 * TOLERANCE)
        scale = np.sqrt(self.covariance.diagonal())
        law = DenseLaw(inverse(self.covariance / np.outer(scale, scale)))
        # A regression with d effective coefficients on m rows errs by 1 + d / m times its noise.
        used = np.sum(np.maximum(1 - self.shrinkage * law.precision_diagonal() / scale**2, 0))
        guess = 1 + used / (training.n - self.e_step.n_missing + 1)
        return training.estimate(law, self.mean, scale, spread(training, law, scale, errors, guess))

    def _fit(self, odds: float, tolerance: float) -> None:
        """With a prior of `odds` rows for each real one."""
        self.shrinkage = max(float(odds / (1 + odds)), LEAST_SHRINKAGE)
        self._settle(tolerance)

    def _settle(self, tolerance: float) -> None:
        training = self.training
        settle(
            self.e_step,
            self._m_step,
            tolerance,
            quick=not (training.informative or training.clustered),
        )

    def _m_step(self, expected: Expected) -> DenseLaw:
        n, p = self.e_step.n, self.e_step.p
        g, trust = self.shrinkage, np.ones(p)
        ridge = np.full(p, g / (1 - g))
        if not self._given:
            trust = n / (n + np.maximum(FEWEST_ENTRIES - (n - self.e_step.n_missing), 0))
            relief = 1 - self.training.driving / FULL_DRIVER
            ridge = np.minimum(ridge, np.maximum(relief * ridge, DRIVER_ROWS / n))
        self.mean, self.covariance = expected.mean, expected.covariance * np.outer(trust, trust)
        self.covariance.flat[:: p + 1] += 1 - trust**2 + ridge
        self.covariance *= 1 - g
        return DenseLaw(inverse(self.covariance))
