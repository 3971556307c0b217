"""Several Gaussian mixtures of the latent columns, whose components are conditioned together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._kernels.shape import mixture as kernel
from ..._util.types import Array, Indices
from ..._util.validation import require, require_array
from .transform import REACH, Transform

#: A component with less than this of the best one's probability is not worked out for a row.
NEGLIGIBLE = 0.01


@dataclass(frozen=True, eq=False)
class Components:
    """The first `sizes[0]` components make one mixture, and so on. The mixtures count equally."""

    sizes: Indices
    #: Each component's share of its mixture, which may be 0.
    shares: Array
    #: These two are float32.
    means: np.ndarray
    precisions: np.ndarray

    def validate(self) -> None:
        require(self.sizes.ndim == 1 and len(self.sizes) and (self.sizes > 0).all(), "mixture")
        require_array(self.shares, (self.sizes.sum(),), "mixture")
        require_array(self.means, (len(self.shares), None), "mixture")
        require_array(self.precisions, (*self.means.shape, self.means.shape[1]), "mixture")
        require(self.shares.min() >= 0 and self.totals(self.shares).min() > 0, "mixture")
        require(np.isfinite(inverses(self.precisions)[1]).all(), "mixture")

    @cached_property
    def starts(self) -> Indices:
        return np.cumsum(self.sizes) - self.sizes

    def totals(self, values: np.ndarray) -> np.ndarray:
        """For each component, the total of its mixture."""
        return np.repeat(np.add.reduceat(values, self.starts), self.sizes)

    @cached_property
    def _packs(self) -> tuple[np.ndarray, np.ndarray]:
        return packed(self.means), packed(self.precisions)

    @cached_property
    def _offsets(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return (np.log(self.shares) + inverses(self.precisions)[1] / 2).astype(np.float32)

    def responsibilities(self, Z: Array) -> np.ndarray:
        """P(component | observed entries) within each mixture: rows x components."""
        deviances = np.empty((len(Z), len(self._packs[0]), kernel.LANES), np.float32)
        pivots = np.empty(deviances.shape)
        kernel.deviances(Z, *self._packs, deviances, pivots)
        deviances -= np.log(pivots, out=pivots)
        logs = self._offsets - deviances.reshape(len(Z), -1)[:, : len(self.shares)] / 2
        # The cut is subtracted, so that imputations are continuous in the observed entries.
        kernel.normalise(logs, self.sizes.astype(np.intp), NEGLIGIBLE)
        return logs

    def expected_sums(self, Z: Array, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each component's weighted sums of E[d] and E[d d'], for d = z - its mean."""
        first, half = map(np.zeros_like, self._packs)
        kernel.expected_sums(Z, *self._packs, _by_pack(weights), first, half)
        second = half + half.swapaxes(1, 2)
        np.einsum("gjjl->gjl", second)[...] /= 2
        return unpacked(first, len(self.shares)), unpacked(second, len(self.shares))

    def moments(
        self, Z: Array, transform: Transform, coef: Array | None = None
    ) -> tuple[Array, Array]:
        """E[x], and Var(x) or else Cov(x, x'coef), for x = transform(z). Both are 0 if observed."""
        weights = _by_pack(self.responsibilities(Z) / len(self.sizes))
        first, second = np.zeros((2, *Z.shape))
        kernel.moments(Z, *self._packs, weights, transform.values, REACH, coef, first, second)
        if coef is None:
            return first, np.maximum(second - first**2, 0)
        return first, second - first * (first @ coef)[:, None]

    def draw(self, Z: Array, rng: np.random.Generator, spread: float) -> None:
        """Fill Z in place, with each component's standard deviations times `spread`."""
        cumulative = np.cumsum(self.responsibilities(Z), axis=1, dtype=np.float64)
        chosen = np.sum(cumulative < rng.random((len(Z), 1)) * cumulative[:, -1:], axis=1)
        kernel.draw(Z, *self._packs, chosen, spread * rng.standard_normal(Z.shape))


def inverses(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of each positive-definite matrix, and the log determinant of the matrix."""
    packs = packed(matrices)
    logs = np.empty((len(packs), kernel.LANES), np.float32)
    kernel.inverses(packs, logs)
    return unpacked(packs, len(matrices)), unpacked(logs, len(matrices))


def packed(parts: np.ndarray) -> np.ndarray:
    """A copy with the components in the kernel's lanes. The last one fills those left over."""
    index = np.minimum(np.arange(len(parts) + -len(parts) % kernel.LANES), len(parts) - 1)
    lanes = np.moveaxis(parts[index.reshape(-1, kernel.LANES)], 1, -1)
    return np.ascontiguousarray(lanes, np.float32)


def unpacked(packs: np.ndarray, count: int) -> np.ndarray:
    return np.moveaxis(packs, -1, 1).reshape(-1, *packs.shape[1:-1])[:count]


def _by_pack(weights: np.ndarray) -> np.ndarray:
    n, count = weights.shape
    out = np.zeros((n, -(-count // kernel.LANES), kernel.LANES), np.float32)
    out.reshape(n, -1)[:, :count] = weights
    return out
