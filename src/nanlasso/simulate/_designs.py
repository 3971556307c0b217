"""Gaussian laws for the rows of X."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.linalg import splu

from .._util.types import Array
from ._streams import Seed, stream


class Design(ABC):
    """A zero-mean Gaussian law for the rows of X."""

    @abstractmethod
    def sample(self, n: int, random_state: Seed = 0) -> Array:
        """n complete rows."""

    @cached_property
    @abstractmethod
    def covariance(self) -> Array:
        """The p x p covariance, made on first use."""


@dataclass(frozen=True, eq=False)
class GraphDesign(Design):
    """A design with a sparse precision matrix."""

    precision: sparse.csr_array

    @cached_property
    def _factors(self) -> Any:
        # Without pivoting, SuperLU's P K P' = L U has U = D L'.
        factors = splu(
            sparse.csc_matrix(self.precision),
            permc_spec="MMD_AT_PLUS_A",
            diag_pivot_thresh=0,
            options={"SymmetricMode": True},
        )
        if (factors.perm_r != factors.perm_c).any() or not (factors.U.diagonal() > 0).all():
            raise ValueError("The precision is not positive definite. Weaken the dependence.")
        return factors

    def sample(self, n: int, random_state: Seed = 0) -> Array:
        factors = self._factors
        z = stream(random_state, "rows").standard_normal((n, factors.shape[0]))
        # x = K^-1 B z, where K = B B' and B = P' L D^(1/2)
        z *= np.sqrt(factors.U.diagonal())
        return np.ascontiguousarray(factors.solve((factors.L @ z.T)[factors.perm_r]).T)

    @cached_property
    def covariance(self) -> Array:
        inverse = self._factors.solve(np.eye(self.precision.shape[0]))
        return (inverse + inverse.T) / 2

    @property
    def adjacency(self) -> sparse.csr_array:
        """The graph of the precision, without self-loops."""
        edges = sparse.triu(self.precision, k=1) != 0
        return sparse.csr_array(edges + edges.T)


@dataclass(frozen=True, eq=False)
class FactorDesign(Design):
    """x = loadings @ f + noise * e, with f and e standard normal."""

    loadings: Array
    noise: float

    def sample(self, n: int, random_state: Seed = 0) -> Array:
        rng = stream(random_state, "rows")
        p, rank = self.loadings.shape
        common = rng.standard_normal((n, rank)) @ self.loadings.T
        return common + self.noise * rng.standard_normal((n, p))

    @cached_property
    def covariance(self) -> Array:
        return self.loadings @ self.loadings.T + self.noise**2 * np.eye(len(self.loadings))

    @cached_property
    def precision(self) -> Array:
        """The dense inverse of the covariance."""
        inverse = np.linalg.inv(self.covariance)
        return (inverse + inverse.T) / 2


def _graph_design(diagonal: Array, rows: ArrayLike, columns: ArrayLike, weight: Any) -> GraphDesign:
    """The design whose precision has this diagonal, and `weight` at each edge (row, column)."""
    p = len(diagonal)
    if p < 1:
        raise ValueError("A design needs at least one column.")
    rows, columns = np.asarray(rows, dtype=np.intp), np.asarray(columns, dtype=np.intp)
    edges = sparse.coo_array((np.broadcast_to(weight, rows.shape), (rows, columns)), shape=(p, p))
    return GraphDesign(sparse.csr_array(edges + edges.T + sparse.diags_array(diagonal)))


def _check_correlation(name: str, value: float) -> None:
    if not abs(value) < 1:
        raise ValueError(f"{name} must lie strictly between -1 and 1, not {value}.")


def independent(p: int) -> GraphDesign:
    """Independent standard normal columns (the paper's section 6.1)."""
    return _graph_design(np.ones(p), [], [], 0.0)


def ar1(p: int, phi: float = 0.8) -> GraphDesign:
    """x[t] = phi x[t - 1] + z[t], stationary, with variance 1 / (1 - phi^2) (section 6.2)."""
    _check_correlation("phi", phi)
    t = np.arange(p)
    diagonal = 1 + phi**2 * (1.0 - (t == 0) - (t == p - 1))
    return _graph_design(diagonal, t[:-1], t[1:], -phi)


def banded(p: int, phi: float = 0.25, width: int = 3) -> GraphDesign:
    """The precision is phi^|i - j| within `width` of the diagonal (section 6.3)."""
    _check_correlation("phi", phi)
    rows, lags = np.nonzero(np.arange(p)[:, None] + np.arange(1, width + 1) < p)
    return _graph_design(np.ones(p), rows, rows + lags + 1, phi ** (lags + 1.0))


def grid(height: int, width: int | None = None, strength: float = 0.96) -> GraphDesign:
    """A lattice, square by default. Neighbours have partial correlation strength / 4."""
    _check_correlation("strength", strength)
    nodes = np.arange(height * (height if width is None else width)).reshape(height, -1)
    rows = np.concatenate([nodes[:, :-1].ravel(), nodes[:-1].ravel()])
    columns = np.concatenate([nodes[:, 1:].ravel(), nodes[1:].ravel()])
    return _graph_design(np.ones(nodes.size), rows, columns, -strength / 4)


def hub(p: int, correlation: float = 0.5, n_hubs: int = 1) -> GraphDesign:
    """Stars of unit variance. The first `n_hubs` columns are their centres.

    Column j has the given correlation with column j % n_hubs, and depends on no other given that.
    """
    _check_correlation("correlation", correlation)
    if not 1 <= n_hubs <= p:
        raise ValueError(f"n_hubs must be between 1 and p = {p}, not {n_hubs}.")
    leaves = np.arange(n_hubs, p)
    residual = 1 - correlation**2
    diagonal = np.full(p, 1 / residual)
    degrees = np.bincount(leaves % n_hubs, minlength=n_hubs)
    diagonal[:n_hubs] = 1 + degrees * correlation**2 / residual
    return _graph_design(diagonal, leaves % n_hubs, leaves, -correlation / residual)


def factor(p: int, rank: int = 10, shared: float = 0.7, random_state: Seed = 0) -> FactorDesign:
    """Columns of unit variance, of which `rank` common factors explain the fraction `shared`."""
    if min(p, rank) < 1 or not 0 <= shared < 1:
        raise ValueError("p and rank must be at least 1, and shared must be in [0, 1).")
    loadings = stream(random_state, "loadings").standard_normal((p, rank))
    loadings *= sqrt(shared) / np.linalg.norm(loadings, axis=1, keepdims=True)
    return FactorDesign(loadings, sqrt(1 - shared))
