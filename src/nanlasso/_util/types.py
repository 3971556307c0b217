"""Names for the types that signatures share. Protocols stand in for the optional libraries."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


class SupportsArray(Protocol):
    """A numpy or Dask array, a pandas or polars frame or Series, or an Arrow table or column."""

    def __array__(self) -> np.ndarray: ...


class SparseMatrix(Protocol):
    """A scipy sparse array or matrix, of any format."""

    def tocsc(self) -> Any: ...


class Splitter(Protocol):
    """A scikit-learn cross-validator."""

    def split(self, X: Any, y: Any, groups: Any, /) -> Iterable[tuple[Any, Any]]: ...


#: A value for each row or column: an array, a list, a Series or a one-column frame.
VectorLike = SupportsArray | Sequence[Any]
#: A data frame, a 2-D array, a list of rows, or a sparse matrix.
TableLike = SupportsArray | Sequence[Any] | SparseMatrix
#: None draws a fresh seed.
Seed = int | np.integer | np.random.Generator | np.random.RandomState | None
#: A count, a label for each row, a splitter, or its (train, test) pairs.
FoldsLike = int | VectorLike | Splitter | Iterable[tuple[VectorLike, VectorLike]]
#: By position, or by the name of a column or of one of its indicators.
PenaltyFactors = VectorLike | Mapping[Any, float]
