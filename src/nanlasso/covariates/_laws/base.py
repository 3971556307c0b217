"""The one abstraction: a Gaussian law in a form that makes conditioning cheap."""

from abc import ABC, abstractmethod

import numpy as np

from ..._kernels.gaussian import columns as kernel
from ..._util.threads import BLOCK_ENTRIES
from ..._util.types import Array, Mask
from .conjugate import rough_solve


class Law(ABC):
    """A zero-mean Gaussian with precision K, over standardised columns.

    Each method takes a C-ordered block of rows. M is a row's missing entries, O its observed ones.
    A law is immutable, and several threads may use it at once. To be saved, it keeps each
    argument of its constructor in an attribute of the same name.
    """

    n_features: int

    @property
    def block_entries(self) -> int:
        """How many entries a block of rows should hold."""
        return BLOCK_ENTRIES

    @abstractmethod
    def fill(self, Z: Array) -> None:
        """Replace each NaN, in place, by its conditional mean: K_MM z_M = -K_MO z_O."""

    @abstractmethod
    def variances(self, missing: Mask) -> Array:
        """Each entry's conditional variance: diag(K_MM^-1) on M, and 0 on O."""

    @abstractmethod
    def solve(self, missing: Mask, B: Array) -> Array:
        """Each row's conditional covariance times its b: K_MM^-1 b_M on M, and 0 on O."""

    def solve_roughly(self, missing: Mask, B: np.ndarray) -> np.ndarray:
        """`solve` to a digit or so, for an iteration that makes up the rest in its next steps."""
        return rough_solve(self, missing, B, 0.05, 12)

    @abstractmethod
    def root_times(self, Z: np.ndarray) -> Array:
        """Z R, for some R with R'R = K."""

    def draw(self, missing: Mask, rng: np.random.Generator) -> Array:
        """Noise for each row, with a mean of 0 and the covariance K_MM^-1 on M, and 0 on O.

        That is `solve` for a b whose covariance is K (Papandreou and Yuille 2010).
        """
        return self.solve(missing, self.root_times(rng.standard_normal(missing.shape)))

    def contrast_variances(self, missing: Mask, contrast: Array) -> Array:
        """Each row's conditional variance of z'b: b_M' K_MM^-1 b_M."""
        return self.solve(missing, missing * contrast) @ contrast

    @abstractmethod
    def precision_times(self, Z: Array) -> Array:
        """Z K, for complete rows."""

    def scores(self, Z: Array, rows: np.ndarray, columns: np.ndarray) -> Array:
        """(Z K)[rows, columns], for complete rows."""
        needed, position = np.unique(rows, return_inverse=True)
        return self.precision_times(Z if len(needed) == len(Z) else Z[needed])[position, columns]

    def precision_matrix(self) -> Array:
        """K itself, which only a narrow law can afford."""
        return self.precision_times(np.eye(self.n_features)).astype(np.float64, copy=False)

    @abstractmethod
    def precision_diagonal(self) -> Array:
        """diag(K)"""

    @abstractmethod
    def validate(self) -> None:
        """ValueError unless the arguments, which came from a file, make a law."""


def without_gaps(Z: np.ndarray, cap: float = np.inf) -> np.ndarray:
    """A copy of Z with 0 for NaN, and no value larger in size than `cap`."""
    filled = np.empty(Z.shape, Z.dtype)
    kernel.capped(Z.ravel(), cap, filled.ravel())
    return filled
