"""The one definition of what a fitted covariate model is."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING

import numpy as np

from ..._inputs.parsed import Table
from ..._util.types import Array

if TYPE_CHECKING:
    from .gaussian import FittedGaussian


@dataclass(frozen=True, eq=False)
class Distribution(ABC):
    """A distribution of whole rows, in the data's own units.

    Each method conditions a block of rows on their observed entries. A distribution is immutable,
    and several threads may use it at once.
    """

    @property
    @abstractmethod
    def n_features(self) -> int: ...

    @abstractmethod
    def blocks(self, n_rows: int) -> list[slice]:
        """The rows, in blocks of the size that suits the methods below."""

    @abstractmethod
    def marginal_std(self) -> Array:
        """Each column's standard deviation, as if it had no missing entries."""

    @abstractmethod
    def impute(self, block: Table, out: Array) -> None:
        """Write the block to `out`, with E[x | observed] at each missing entry."""

    @abstractmethod
    def std(self, block: Table) -> Array:
        """SD(x | observed), which is 0 at an observed entry."""

    @abstractmethod
    def contrast_covariances(self, block: Table, coef: Array) -> Array:
        """Cov(x, x'coef | observed), which is 0 at an observed entry."""

    def contrast_variances(self, block: Table, coef: Array) -> Array:
        """Var(x'coef | observed), for each row."""
        return np.maximum(self.contrast_covariances(block, coef) @ coef, 0)

    @abstractmethod
    def draw(self, block: Table, rng: np.random.Generator) -> Array:
        """The block, with each row's missing entries drawn jointly given its observed ones."""

    def completed(self, block: Table) -> Array:
        """`impute`, into a new array."""
        out = np.empty(block.values.shape)
        self.impute(block, out)
        return out

    def map_gaussians(self, change: Callable[["FittedGaussian"], "Distribution"]) -> "Distribution":
        """A copy, with `change` applied to each Gaussian that this distribution is made of."""
        return self.map_parts(lambda part: part.map_gaussians(change))

    def gaussians(self) -> list["FittedGaussian"]:
        """The Gaussians that `map_gaussians` would change."""
        found: list[FittedGaussian] = []

        def note(gaussian: "FittedGaussian") -> Distribution:
            found.append(gaussian)
            return gaussian

        self.map_gaussians(note)
        return found

    def within(self, bounds: Array) -> "Distribution":
        """A copy whose imputations keep within the 2 x p `bounds`."""
        return self.map_parts(lambda part: part.within(bounds))

    def with_fences(self, fences: Array) -> "Distribution":
        """A copy that tests entries outside the 2 x p `fences` for being outliers."""
        return self.map_gaussians(lambda gaussian: replace(gaussian, fences=fences))

    def map_parts(self, change: Callable[["Distribution"], "Distribution"]) -> "Distribution":
        """A copy, with `change` applied to the parts that are distributions of the data itself."""
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        changed = {
            name: change(part) for name, part in parts.items() if isinstance(part, Distribution)
        }
        return replace(self, **changed)
