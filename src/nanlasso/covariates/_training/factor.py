"""Factor analysis of a table with missing entries."""

import numpy as np
from scipy.linalg import qr

from ..._util.linalg import inverse, product
from ..._util.progress import track
from ..._util.threads import parallel_map
from .._fitted.gaussian import FittedGaussian
from .._laws.conjugate import rough_solve
from .._laws.dense import DenseLaw
from .._laws.low_rank import LowRankLaw
from .calibration import spread
from .completion import Completion
from .em import TOLERANCE, e_step_for, settle
from .expectation import EStep, Expected, SampledEStep
from .loadings import refit_loadings
from .sample import Training

MOST_FACTORS = 64
#: The least noise that a column is given, as a share of its variance.
LEAST_NOISE = 1e-4
#: Sweeps, or the last few factors, end when they lower the hidden error by less than this share.
LEAST_GAIN = 0.002
#: Directions that are tracked beyond the factors in use.
SPARE = 6
#: Up to this rank, EM on a wide table starts from regressions on the observed rows.
LOW_RANK = 20
#: With this many observed entries for each coefficient, it starts from a dense covariance.
PLENTY = 20
#: The prior of EM is worth this many rows of unrelated columns, with the typical noise.
PRIOR_ROWS = 4


class FactorTrainer(Completion):
    """Alternate between factor analysis of the completed rows, and imputing them from it.

    That finds the rank, and will do if entries are missing completely at random. If they are
    informative, or go missing together, EM does both.
    """

    def __init__(self, training: Training, rank: int | None = None) -> None:
        super().__init__(training)
        n, p = self.rows.shape
        self.most = min(int(rank or MOST_FACTORS), n - 2, p - 1 if rank else p // 2)
        self.fixed = rank is not None
        self.noise = np.ones(p)
        self.W = np.zeros((0, p))
        #: The share of the hidden error that the last sweep removed, and the error that as much
        #: again would leave.
        self.gain, self.prospect = 1.0, 0.0
        #: Whether the last sweep found more factors.
        self.growing = True
        self.by_em = training.informative or training.clustered
        self.rng = np.random.default_rng(0)
        #: Orthonormal columns near the leading left singular vectors of the whitened rows.
        self.basis = np.zeros((n, 0), self.rows.dtype)

    @property
    def name(self) -> str:
        return f"Factor (rank {self.rank})"

    @property
    def rank(self) -> int:
        return len(self.W)

    def converge(self, max_sweeps: int = 15, rival: float = np.inf) -> None:
        """Sweep while the hidden entries gain, and could still beat a `rival` error."""
        if self.by_em:
            if not self.rank:
                self._grow()
            return
        error = self.error()
        for _ in track(range(max_sweeps), "covariate model"):
            if self.gain < LEAST_GAIN or self.prospect > rival:
                break
            rank = self.rank
            self._analyse()
            self._impute(tolerance=0.2)
            last, error = error, self.error()
            self.gain = 1 - error / last if self.rank and last else 0
            self.prospect = error * (1 - self.gain)
            self.growing = self.rank > rank

    def _grow(self) -> None:
        """Run EM, and again with more factors for as long as the expected covariance shows some.

        A factor that is added too soon only fits the misfit of the others, and then stays. So the
        rank at most triples at a time.
        """
        n, p = self.rows.shape
        e_step = e_step_for(self._filled(), self.missing)
        expected = e_step.expected()
        if not expected.is_root and self.training.entries_per_column > PLENTY * p:
            # A column that is seen at one end of its range shows its correlations only after EM.
            ridge = PRIOR_ROWS / n * np.eye(p)
            expected = settle(
                e_step, lambda it: DenseLaw.from_covariance(it.covariance + ridge), 10 * TOLERANCE
            )
            self.centre, self.noise = expected.mean, expected.variances + PRIOR_ROWS / n
        while self.rank < self.most:
            most = self.most if self.fixed else min(max(3 * self.rank, 2), self.most)
            self.basis = self.basis[:, :0]
            energy, directions = self._components(expected.root, 1, most, n_steps=3)
            rank = most if self.fixed else min(np.sum(energy > _edge(n, p)), most)
            if rank <= self.rank:
                break
            size = np.maximum(energy[:rank, None] - 1, 0.01)
            self.W = np.sqrt(size * self.noise) * directions[:rank]
            before, expected = self.error(), self._settle(e_step, 30 * TOLERANCE)
            if rank < most and self.error() > (1 - LEAST_GAIN) * before:
                break
        self.growing, self.prospect = self.rank >= self.most, self.error()

    def _m_step(self, expected: Expected) -> LowRankLaw:
        """Steps of Rubin and Thayer (1982), parameter-expanded as by Liu, Rubin and Wu (1998)."""
        ridge = PRIOR_ROWS / len(self.rows) * self.noise.mean()
        for _ in range(2 if expected.is_root else 6):  # on a p x p covariance they cost little
            # Given a complete row z, the factors f have the mean B z and the covariance A.
            A = inverse(np.eye(self.rank) + self.W / self.noise @ self.W.T)
            B = A @ (self.W / self.noise)
            cross = expected.times(B) + ridge * B
            self.W = np.linalg.solve(np.linalg.cholesky(cross @ B.T + A), cross)
            left = expected.variances + ridge - np.sum(self.W**2, axis=0)
            self.noise = np.maximum(left, LEAST_NOISE)
        return LowRankLaw.from_covariance(self.noise, self.W.astype(expected.moments.dtype))

    def _settle(self, e_step: EStep, tolerance: float) -> Expected:
        if isinstance(e_step, SampledEStep) and self.rank <= LOW_RANK:
            self.centre, self.noise, self.W = refit_loadings(
                e_step.filled(), self.missing, self.centre, self.noise, self.W, LEAST_NOISE
            )
        start = LowRankLaw.from_covariance(self.noise, self.W.astype(self.rows.dtype))
        e_step.update(self.centre, start)
        expected = settle(e_step, self._m_step, tolerance)
        self.centre = expected.mean.copy()
        self.rows = (e_step.filled() - self.centre).astype(self.rows.dtype)
        return expected

    def _filled(self) -> np.ndarray:
        return self.rows + self.centre.astype(self.rows.dtype)

    def resume(self, other: Completion) -> None:
        """Go on after `other` took over the rows, from a copy of them."""
        self.rows, self.centre = other.rows.copy(), other.centre.copy()
        self._impute(tolerance=0.05)

    def _impute(self, tolerance: float) -> None:
        if not self.rank:
            return
        law = LowRankLaw.from_covariance(self.noise, self.W.astype(self.rows.dtype))

        def impute(part: slice) -> None:
            x = self.rows[part]
            u = law.precision_times(x)
            x -= rough_solve(law, self.missing[part], u, tolerance, 5)

        parallel_map(impute, self.blocks(law))
        self.recentre()

    def finish(self) -> FittedGaussian:
        """The model from all the observed entries."""
        self.reveal()
        if not self.by_em:
            self._analyse()
        elif self.rank:
            self._settle(e_step_for(self._filled(), self.missing), TOLERANCE)
        if not self.rank:
            return self.training.independent()
        scale = np.sqrt(self.noise + np.sum(self.W**2, axis=0))
        law = LowRankLaw.from_covariance(self.noise / scale**2, self.W / scale)
        guess = 1 + (self.rank + 1) / (len(self.rows) * (1 - self.rate) + 1)
        factors = spread(self.training, law, scale, self.hidden_errors, guess)
        return self.training.estimate(law, self.centre, scale, factors)

    def _analyse(self) -> None:
        """Update W from the principal components of the whitened rows, and then the noise."""
        n, p = self.rows.shape
        wanted = self.most if self.fixed else min(max(2 * self.rank, 10), self.most)
        energy, directions = self._components(self.rows, n, wanted, 1 if self.basis.size else 2)
        # Imputed entries carry no noise, and a factor's eigenvalue overstates it by the noise that
        # its direction picks up.
        variance = self.column_sums(lambda x: np.einsum("ij,ij->j", x, x)) / n
        level = np.mean(np.minimum(variance / self.noise, 1 - self.rate))
        rank = self.most if self.fixed else min(np.sum(energy > level * _edge(n, p)), self.most)
        energy, directions = energy[:rank], directions[:rank]
        self.W = np.sqrt(np.maximum(energy - level, 0)[:, None] * self.noise) * directions

        # The residual sum of squares, over its degrees of freedom.
        residual = variance - self.noise * (energy @ directions**2)
        seen = np.maximum(n * (1 - self.rate), 1)
        leverage = np.sum(directions**2, axis=0)
        freedom = np.maximum(seen - rank - 1, seen / 4) * np.maximum(1 - leverage, 0.05)
        # A few imaginary observations of the typical noise steady a rarely seen column.
        pooled = n * residual.sum() / freedom.sum()
        self.noise = np.clip((n * residual + 4 * pooled) / (freedom + 4), LEAST_NOISE, 1.0)

    def _components(
        self, rows: np.ndarray, n: int, wanted: int, n_steps: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The leading eigenvalues and eigenvectors of rows' rows / n, whitened by the noise.

        They come from subspace iteration, which goes on from `basis` (Halko et al. 2011).
        """
        dtype = rows.dtype
        weight = (1 / self.noise).astype(dtype)
        width = min(wanted + SPARE, len(self.rows) - 1, rows.shape[1])
        kept = min(width, self.basis.shape[1])
        basis = self.rng.standard_normal((len(rows), width - kept), dtype=np.float32)
        basis = np.hstack([self.basis[:, :kept], basis]) if kept else basis
        basis = basis.astype(dtype, copy=False)
        for _ in range(n_steps):
            image = product(rows, (product(basis.T, rows) * weight).T)
            basis = qr(image, mode="economic", check_finite=False)[0]
        B = product(basis.T, rows) / np.sqrt(n * self.noise)
        energy, rotation = np.linalg.eigh(B @ B.T)
        # Without the copy, numpy would not hand a reversed array to BLAS.
        energy, rotation = np.maximum(energy[::-1], 1e-12), rotation[:, ::-1].copy()
        self.basis = basis @ rotation.astype(dtype)
        return energy, (rotation / np.sqrt(energy)).T @ B


def _edge(n: int, p: int) -> float:
    """The most that noise gives: Marchenko and Pastur's edge, and a Tracy-Widom fluctuation."""
    fluctuation = (n**-0.5 + p**-0.5) ** (1 / 3) / (n**0.5 + p**0.5)
    return (1 + np.sqrt(p / n)) ** 2 * (1 + 4 * fluctuation)
