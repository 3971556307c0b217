"""A Gaussian whose parameters are known."""

from contextlib import suppress
from typing import Any

import numpy as np

from .._inputs.matrices import read_square
from .._inputs.parsed import Table
from .._inputs.schema import Schema
from .._util.linalg import cholesky, inverse_from
from .._util.threads import use_threads
from .._util.types import Array
from ._base import CovariateModel
from ._fitted.gaussian import FittedGaussian
from ._laws.base import Law
from ._laws.dense import DenseLaw
from ._laws.sparse import SparseLaw

#: The asymmetry, relative to the diagonal, that rounding in float32 or in an inverse may leave.
ASYMMETRY = 1e-5
#: A precision with at most this share of nonzero entries is solved as a sparse one.
SPARSE_SHARE = 0.1
LARGEST_SPARSE_COVARIANCE = 5000


class Gaussian(CovariateModel):
    """The exact conditional mean under a known `precision` or `covariance`, and `mean`.

    Either matrix may be dense or sparse, and None is a zero mean. The model needs no `fit`, which
    only checks the number of columns and records their names.
    """

    _learns = False

    def __init__(self, *, precision: Any = None, covariance: Any = None, mean: Any = None) -> None:
        if (precision is None) == (covariance is None):
            raise ValueError("Give Gaussian either a precision or a covariance.")
        self.precision, self.covariance, self.mean = precision, covariance, mean
        with use_threads(None):
            scale, law = (
                _from_covariance(covariance) if precision is None else _from_precision(precision)
            )
        self.distribution = FittedGaussian(_read_mean(mean, len(scale)), scale, law)

    @property
    def _guarded(self) -> bool:
        return False

    def describe(self) -> str:
        return f"Gaussian (known {'covariance' if self.precision is None else 'precision'})"

    def _estimate(self, X: np.ndarray) -> FittedGaussian:
        self.given(Table(X, Schema(X.shape[1])))
        return self._fitted_distribution()


def _from_precision(precision: Any) -> tuple[Array, Law]:
    root, unit = _with_unit_diagonal(precision, "precision")
    if _is_sparse(unit) and unit.nnz <= SPARSE_SHARE * len(root) ** 2:
        return 1 / root, SparseLaw.checked(unit)
    unit = _dense(unit)
    _checked_factor(unit, "precision")
    return 1 / root, DenseLaw(unit)


def _from_covariance(covariance: Any) -> tuple[Array, Law]:
    root, unit = _with_unit_diagonal(covariance, "covariance")
    if _is_sparse(covariance) and len(root) > LARGEST_SPARSE_COVARIANCE:
        raise ValueError(
            f"A sparse covariance has a dense inverse, so it may have {LARGEST_SPARSE_COVARIANCE} "
            f"columns at most, not {len(root)}. Give a sparse precision instead."
        )
    return root, DenseLaw(inverse_from(_checked_factor(_dense(unit), "covariance")))


def _with_unit_diagonal(matrix: Any, name: str) -> tuple[Array, Any]:
    """The square root of a symmetric matrix's diagonal, and the matrix scaled by it."""
    unit = read_square(matrix, name, SPARSE_SHARE)
    diagonal = unit.diagonal()
    if not (diagonal > 0).all():
        j = np.argmin(diagonal)
        raise ValueError(f"{name} is not positive definite: its entry {j}, {j} is {diagonal[j]}.")
    root = np.sqrt(diagonal)
    if _is_sparse(unit):
        unit.data /= np.repeat(root, np.diff(unit.indptr)) * root[unit.indices]
    else:
        unit /= np.outer(root, root)
    if abs(unit - unit.T).max() > ASYMMETRY:
        raise ValueError(f"{name} is not symmetric. Give both of its triangles.")
    return root, (unit + unit.T) / 2


def _is_sparse(matrix: Any) -> bool:
    return hasattr(matrix, "tocsr")


def _dense(matrix: Any) -> Array:
    return matrix.toarray() if _is_sparse(matrix) else matrix


def _checked_factor(unit: Array, name: str) -> Array:
    """The Cholesky factor of a matrix with a unit diagonal, if no pivot is within rounding of 0."""
    with suppress(np.linalg.LinAlgError), np.errstate(over="ignore", invalid="ignore"):
        factor = cholesky(unit)
        if factor.diagonal().min() ** 2 > 4 * len(unit) * np.finfo(np.float64).eps:
            return factor
    raise ValueError(f"{name} is not positive definite, or is too nearly singular.")


def _read_mean(mean: Any, p: int) -> Array:
    values = np.asarray(0.0 if mean is None else mean)
    if values.dtype.kind not in "biuf" or values.shape not in ((), (p,)):
        raise ValueError(f"mean must be a number, or {p} numbers: one for each column.")
    if not np.isfinite(values).all():
        raise ValueError("mean holds NaN or infinity.")
    return np.full(p, values, dtype=np.float64)
