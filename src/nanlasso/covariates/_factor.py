"""A few common factors, plus independent noise in each column."""

from numbers import Integral

import numpy as np

from .._util.linalg import orthonormal, product
from .._util.threads import parallel_map
from ._fitted.gaussian import FittedGaussian
from ._laws.conjugate import conjugate_gradients
from ._laws.low_rank import LowRankLaw
from ._training.completion import Completion
from ._training.sample import TrainedModel, Training

MOST_FACTORS = 64
#: The least noise that a column is given, as a share of its variance.
LEAST_NOISE = 1e-4
#: Directions that are tracked beyond the factors in use.
SPARE = 6


class Factor(TrainedModel):
    """The covariance W'W + D, with `rank` rows in W and a diagonal D. Linear in the columns.

    By default the rank is the number of directions that stand out from the noise, up to 64.
    After `fit`, the rank used is `n_factors`.
    """

    n_factors: int | None = None

    def __init__(self, rank: int | None = None) -> None:
        if rank is not None and not (isinstance(rank, Integral) and rank >= 1):
            raise ValueError(f"rank must be a positive integer or None, not {rank!r}.")
        self.rank = rank

    def describe(self) -> str:
        return "Factor" if self.n_factors is None else _name(self.n_factors)

    def _learn(self, training: Training) -> FittedGaussian:
        if not training.learnable:
            self.n_factors = 0
            return training.independent()
        fit = FactorTrainer(training, self.rank)
        fit.converge()
        estimate = fit.finish()
        self.n_factors = fit.rank
        return estimate


def _name(rank: int) -> str:
    return f"Factor (rank {rank})"


class FactorTrainer(Completion):
    """Alternate between factor analysis of the completed rows, and imputing them from it."""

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
        self.rng = np.random.default_rng(0)
        #: Orthonormal columns near the leading left singular vectors of the whitened rows.
        self.basis = np.zeros((n, 0), self.rows.dtype)

    @property
    def name(self) -> str:
        return _name(self.rank)

    @property
    def rank(self) -> int:
        return len(self.W)

    def converge(self, max_sweeps: int = 15, rival: float = np.inf) -> None:
        """Sweep while the hidden entries gain, and could still beat a `rival` error."""
        error = self.error()
        for _ in range(max_sweeps):
            if self.gain < 0.002 or self.prospect > rival:
                break
            rank = self.rank
            self._analyse()
            self._impute(tolerance=0.2)
            last, error = error, self.error()
            self.gain = 1 - error / last if self.rank and last else 0
            self.prospect = error * (1 - self.gain)
            self.growing = self.rank > rank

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
            x -= conjugate_gradients(law, self.missing[part], u, tolerance, 5, 0.25)[0]

        parallel_map(impute, self.blocks(law))
        self.recentre()

    def finish(self) -> FittedGaussian:
        """The model from all the observed entries."""
        self.reveal()
        self._analyse()
        if not self.rank:
            return self.training.independent()
        law = LowRankLaw.from_covariance(self.noise, self.W.copy())
        return self.training.estimate(law, self.centre, self.spread(law, np.ones(len(self.noise))))

    def _analyse(self) -> None:
        """Update W from the principal components of the whitened rows, and then the noise."""
        n, p = self.rows.shape
        energy, directions = self._components()
        # Imputed entries carry no noise. Pure noise has no eigenvalue past the Marchenko-Pastur
        # edge, and a factor's eigenvalue overstates it by the noise that its direction picks up.
        variance = self.column_sums(lambda x: np.einsum("ij,ij->j", x, x)) / n
        level = np.mean(np.minimum(variance / self.noise, 1 - self.rate))
        fluctuation = (n**-0.5 + p**-0.5) ** (1 / 3) / (n**0.5 + p**0.5)
        edge = level * (1 + np.sqrt(p / n)) ** 2 * (1 + 4 * fluctuation)
        rank = self.most if self.fixed else min(np.sum(energy > edge), self.most)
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

    def _components(self) -> tuple[np.ndarray, np.ndarray]:
        """The leading eigenvalues and eigenvectors of the whitened covariance, a step closer."""
        n, p = self.rows.shape
        dtype = self.rows.dtype
        weight = (1 / self.noise).astype(dtype)
        wanted = self.most if self.fixed else min(max(2 * self.rank, 10), self.most)
        width = min(wanted + SPARE, n - 1, p)
        basis = self.basis[:, :width].astype(dtype, copy=False)
        n_steps = 1 if basis.shape[1] else 2
        fresh = self.rng.standard_normal((n, width - basis.shape[1]), dtype=np.float32)
        basis = np.hstack([basis, fresh])
        for _ in range(n_steps):
            basis = orthonormal(product(self.rows, (product(basis.T, self.rows) * weight).T))
        B = product(basis.T, self.rows) / np.sqrt(n * self.noise)
        energy, rotation = np.linalg.eigh(B @ B.T)
        # Without the copy, numpy would not hand a reversed array to BLAS.
        energy, rotation = np.maximum(energy[::-1], 1e-12), rotation[:, ::-1].copy()
        self.basis = basis @ rotation.astype(dtype)
        return energy, (rotation / np.sqrt(energy)).T @ B
