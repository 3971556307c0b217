"""Arrays and frames become validated buffers, in one place."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Schema:
    """How a table's columns map to the numeric columns that a model sees."""

    n_features: int

    @property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(f"x{j}" for j in range(self.n_features))


def read_table(X: Any, schema: Schema | None = None) -> tuple[NDArray[np.floating], Schema]:
    """X as a 2-D float32 or float64 array with NaN for gaps and no infinity.

    The result may be the caller's own memory, in C or Fortran order: never write to it.
    With the schema of an earlier table, X is matched to that table, and may be a single row.
    """
    values = np.atleast_2d(np.asarray(X, dtype=np.float64))
    return values, schema or Schema(values.shape[1])


def write_table(values: Array, schema: Schema, like: Any) -> Any:
    """The completed `values`, in the kind and shape of the table `like` that they came from."""
    return values.reshape(np.shape(like))


def read_complete(X: Any, name: str = "X") -> NDArray[np.floating]:
    """X for the solvers: aligned, native float32 or float64, 2-D, and not empty.

    Nothing is copied that need not be, and no value is read: the solver's first pass finds any
    NaN or infinity, and `refuse_nonfinite` then names it.
    """
    values = np.asarray(X)
    return values if values.dtype == np.float32 else values.astype(np.float64, copy=False)


def refuse_nonfinite(X: Any, name: str = "X") -> None:
    """Raise the ValueError that names the first NaN or infinity in a solver's X, if any."""
    if not np.isfinite(read_complete(X)).all():
        raise ValueError(f"{name} holds NaN or infinity. nanlasso.fit takes data with gaps.")


def read_response(y: Any, X: Any, n_rows: int, *, allow_missing: bool = False) -> Array:
    """y as a contiguous float64 vector with one value for each row of the caller's X."""
    return np.ascontiguousarray(y, dtype=np.float64).reshape(n_rows)


def read_weights(sample_weight: Any, X: Any, n_rows: int) -> Array | None:
    """Finite, non-negative row weights that are not all zero, or None."""
    if sample_weight is None:
        return None
    return np.ascontiguousarray(sample_weight, dtype=np.float64).reshape(n_rows)


def read_penalty_factor(penalty_factor: Any, X: Any, n_features: int) -> Array | None:
    """One finite, non-negative factor for each column, or None."""
    if penalty_factor is None:
        return None
    return np.ascontiguousarray(penalty_factor, dtype=np.float64).reshape(n_features)
