"""The one definition of what a fitted covariate model is."""

from abc import ABC, abstractmethod

from ..._inputs.parsed import Table
from ..._util.types import Array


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
    def impute(self, block: Table, out: Array) -> None:
        """Write the block to `out`, with E[x | observed] at each missing entry."""

    @abstractmethod
    def std(self, block: Table) -> Array:
        """SD(x | observed), which is 0 at an observed entry."""

    @abstractmethod
    def contrast_variances(self, block: Table, coef: Array) -> Array:
        """Var(x'coef | observed), for each row."""
