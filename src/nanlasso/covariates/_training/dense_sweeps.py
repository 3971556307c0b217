"""A dense covariance for wide tables, by sweeps of products that factorise nothing row by row."""

import numpy as np

from ..._util.linalg import cross_product, inverse, product
from ..._util.progress import track
from ..._util.threads import even_blocks, parallel_map
from ..._util.types import Array
from .._fitted.gaussian import FittedGaussian
from .._laws.base import Law
from .._laws.conjugate import rough_solve
from .._laws.dense import DenseLaw
from .._laws.low_rank import LowRankLaw
from .._laws.patterns import Patterns
from .calibration import spread
from .completion import Completion
from .sample import Training

#: With more columns than this, there is no p x p array.
MOST_COLUMNS = 5000
LEAST_SHRINKAGE = 1e-6
MOST_SWEEPS = 20
#: With this many columns for each row, a sweep without iteration errs by a few parts in a thousand
#: more. That is worth it once a cross product takes this much arithmetic.
VERY_WIDE, COSTLY = 8, 1e9
#: Stepping past each row's new imputation makes up for the drag of the other rows' old ones.
OVERSHOOT = 1.25
#: Conjugate gradients take about this many steps over the root of the shrinkage.
STEPS = 5
#: Products in float32 round differently for one row and for a batch, so the n x n form keeps to
#: float64 up to this size.
DOUBLE_ENTRIES = 1e6


class DenseSweeps(Completion):
    """Alternate between the covariance of the completed rows, and imputing each row from it.

    A row is imputed with itself left out of the covariance. At the fixed point that equals plain
    imputation under the fitted law, so training rows are imputed no better than new ones.
    """

    def __init__(self, training: Training, start: Completion | None = None) -> None:
        super().__init__(training, start)
        self.shrinkage = 0.5
        #: Each column's variance given the others, which imputing takes out of S.
        self.lost = np.ones(training.p)

    @property
    def name(self) -> str:
        return f"Dense (shrinkage {self.shrinkage:.2g})"

    def search(self, rival: float = np.inf) -> None:
        """Lower the shrinkage while hidden entries gain, and could still beat a `rival` error."""
        self.sweep()
        error, divisor = self.error(), 2
        for _ in track(range(MOST_SWEEPS), "covariate model"):
            # Shrinkage far below the error only makes near-duplicate columns more alike, and a
            # regression then picks one of them by chance instead of averaging their noise.
            least = np.clip(error**2 / 20, LEAST_SHRINKAGE, 1e-3)
            before, self.shrinkage = self.shrinkage, float(max(self.shrinkage / divisor, least))
            self.sweep()
            last, error = error, self.error()
            gain = 1 - error / last
            if gain < 0:
                self.shrinkage = before
            if gain < -0.01:
                self.sweep()
            if gain < 0.005 or error * (1 - gain) ** 5 > rival or error < 1e-3:
                break
            divisor = 3 if gain > 0.1 else 2
        # Part of each step's gain came from the sweep itself, so the search goes a little far.
        self.shrinkage *= 1.5

    def approach(self, shrinkage: float) -> None:
        """Come down to a given shrinkage by steps, which converges sooner than starting there."""
        for step in range(int(np.log2(1 / shrinkage)), -3, -1):
            self.shrinkage = shrinkage * 2 ** max(step - 1, 0)
            self.sweep()

    def sweep(self, *, last: bool = False) -> None:
        """Impute every row once."""
        if self.shrinkage < max(3e-4, 1e-6 * self.training.p):
            self.rows = self.rows.astype(np.float64, copy=False)
        n, p = self.rows.shape
        if p > VERY_WIDE * n and n * n * p > COSTLY and not self.training.clustered:
            diagonal = self._sweep_by_rows()
        else:
            diagonal = self._sweep_by_law(1 if last or self._is_wide(3) else OVERSHOOT)
        self.lost = np.minimum(1 / diagonal, 1)
        self.recentre()

    def _sweep_by_law(self, overshoot: float) -> Array:
        """Returns diag(K)."""
        law = self._working_law()

        def impute(part: slice) -> None:
            x = self.rows[part]
            u = law.precision_times(x)
            self._correct(x, u, rough_solve(law, self.missing[part], u, 0.3, 6), overshoot)

        parallel_map(impute, self.blocks(law))
        return law.precision_diagonal()

    def _sweep_by_rows(self) -> Array:
        """The same, in a quarter of the arithmetic, for far more columns than rows.

        The rows X give X K = (I + X D^-1 X' / n)^-1 X D^-1. On their span, K_MM is then very nearly
        D^-1 times the share of the row that is observed.
        """
        n, root = len(self.rows), np.sqrt(self._ridge()).astype(self.rows.dtype)
        W = self.rows / root
        core = np.eye(n) + cross_product(W.T) / n
        U = product(inverse(core).astype(W.dtype), W)
        diagonal = np.maximum(1 - np.einsum("ij,ij->j", W, U) / n, 1e-6) / root**2

        def impute(part: slice) -> None:
            missing = self.missing[part]
            y = U[part] * root * missing
            y /= np.maximum(1 - missing.mean(axis=1, keepdims=True), 0.05).astype(y.dtype)
            self._correct(self.rows[part], U[part] / root, y, 1)

        parallel_map(impute, even_blocks(*W.shape))
        return diagonal.astype(np.float64)

    def _correct(self, x: np.ndarray, u: np.ndarray, y: np.ndarray, overshoot: float) -> None:
        """Impute rows x as if each were left out, from u = K x and y = K_MM^-1 u_M.

        Leaving x out adds a multiple of u u' to K. By Sherman-Morrison, that only rescales y.
        """
        y *= (overshoot / (self._slack(x, u) + self._leverage(u, y)))[:, None]
        x -= y

    def finish(self) -> FittedGaussian:
        """The model from all the observed entries."""
        self.reveal()
        if self.training.hides_much:
            self.sweep(last=True)
        variances = self.column_sums(lambda x: np.einsum("ij,ij->j", x, x)) / len(self.rows)
        scale = np.sqrt(variances + self.rate * self._typical_loss())
        self.rows /= scale.astype(self.rows.dtype)
        law = self._final_law(self._ridge() / scale**2)
        guess = self._residual_variances(law)
        factors = spread(self.training, law, scale, self.hidden_errors, guess)
        return self.training.estimate(law, self.centre, scale, factors)

    def _typical_loss(self) -> Array:
        """The variance that an imputed entry lacks, as the hidden ones show."""
        squares, columns = self.hidden_errors**2, self.training.hidden[1]
        level = squares.sum() / self.lost[columns].sum() if squares.any() else 1.0
        return np.minimum(level * self.lost, 1)

    def _is_wide(self, ratio: float) -> bool:
        n, p = self.rows.shape
        return p > min(ratio * n, max(n, 3000), MOST_COLUMNS)

    def _ridge(self) -> Array:
        """The D for which S + D is the shrunk covariance, up to a factor of 1 - g."""
        return self.rate * self.lost + self.shrinkage / (1 - self.shrinkage)

    def _working_law(self) -> Law:
        if self._is_wide(1.5):
            return LowRankLaw.from_covariance(self._ridge(), self.rows / len(self.rows) ** 0.5)
        return self._square_law(self._ridge())

    def _square_law(self, D: Array) -> Law:
        S = cross_product(self.rows)
        S /= len(self.rows)
        S[np.diag_indices(len(D))] += D
        return DenseLaw.from_covariance(S)

    def _final_law(self, D: Array) -> Law:
        """In the form that imputes sooner: by a factor for each pattern, or by iteration."""
        n, p = self.rows.shape
        # A factorisation runs at half the speed of a product. Less shrinkage takes more steps.
        factors = 2 * np.sum(Patterns(self.missing).sizes ** 3.0) / 3
        iteration = 4.0 * n * min(n, p) * p * STEPS / np.sqrt(self.shrinkage)
        if not self._is_wide(3) and factors < iteration:
            return self._square_law(D)
        dtype = np.float64 if self.rows.size < DOUBLE_ENTRIES else self.rows.dtype
        return LowRankLaw.from_rows(D, np.divide(self.rows, n**0.5, dtype=dtype))

    def _leverage(self, A: np.ndarray, B: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->i", A, B) / len(self.rows)

    def _slack(self, x: np.ndarray, u: np.ndarray) -> np.ndarray:
        """1 less each row's leverage on the mean and the covariance."""
        return np.maximum(1 - 1 / len(self.rows) - self._leverage(x, u), 1e-9)

    def _residual_variances(self, law: Law) -> Array:
        """Each column's mean squared standardised residual with its row left out, up to scale."""
        part = slice(None, None, -(-len(self.rows) // 128))
        x, seen = self.rows[part].astype(np.float64), ~self.missing[part]
        u = law.precision_times(x)
        u *= seen / self._slack(x, u)[:, None]
        squares = np.einsum("ij,ij->j", u, u) / law.precision_diagonal()
        pooled = squares.sum() / max(seen.sum(), 1)
        return (squares / (pooled or 1) + 5) / (seen.sum(axis=0) + 5)
