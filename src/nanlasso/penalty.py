"""The penalties for which the paper proves its rates.

The paper is Chandrasekher, El Alaoui and Montanari, "Imputation for High-Dimensional Linear
Regression" (2020). Each rule gives `alpha` for `lasso`, or for `sqrt_lasso` where it says so, on
imputed columns in their own units. The arguments are the paper's:

n, p               the rows and columns of X
observed_fraction  the chance that an entry is observed (the paper's alpha)
sigma              the standard deviation of the noise
sigma_x            the sub-Gaussian constant of a row: for Gaussian rows, the square root of the
                   covariance's largest eigenvalue
radius             a bound R on the Euclidean norm of the coefficients
constant           the factor that the theorem leaves open; the paper's experiments use 1
"""

from functools import lru_cache
from math import erfc, inf, log, sqrt

__all__ = ["ar1", "graph", "identity", "mcar", "mnar", "pivotal", "quantile"]


def mcar(
    n: int,
    p: int,
    observed_fraction: float,
    *,
    sigma: float,
    radius: float,
    sigma_x: float = 1.0,
    constant: float = 1.0,
) -> float:
    """Theorem 1: exact conditional means, with entries missing completely at random."""
    _check(n, p, observed_fraction, sigma=sigma, radius=radius, sigma_x=sigma_x, constant=constant)
    noise = sigma_x * sigma + sigma_x**2 * sqrt(1 - observed_fraction) * radius
    return constant * noise * sqrt(log(p) / n)


def identity(
    n: int, p: int, observed_fraction: float, *, sigma: float, radius: float, constant: float = 1.0
) -> float:
    """Corollary 3.1: independent standard normal columns, with gaps filled by zero."""
    general = mcar(n, p, observed_fraction, sigma=sigma, radius=radius, constant=constant)
    return sqrt(observed_fraction) * general


def mnar(
    n: int, p: int, *, sigma: float, radius: float, sigma_x: float = 1.0, constant: float = 1.0
) -> float:
    """Theorem 3: any pattern of gaps, filled by exact conditional means given that pattern."""
    _check(n, p, sigma=sigma, radius=radius, sigma_x=sigma_x, constant=constant)
    return constant * (sigma_x * sigma + sigma_x**2 * radius) * sqrt(log(p) / n)


def pivotal(n: int, p: int, *, sigma_x: float = 1.0, constant: float = 1.0) -> float:
    """Theorem 4, for `sqrt_lasso`: it needs neither the noise nor the coefficients' size."""
    _check(n, p, sigma_x=sigma_x, constant=constant)
    return constant * sigma_x * sqrt(log(p) / n)


@lru_cache
def quantile(n: int, p: int) -> float:
    """Sun and Zhang's (2013) rule for `sqrt_lasso`, and its default on columns of unit variance.

    It is sqrt(2 / n) L, where L^4 + 2 L^2 of p standard normals are expected to exceed L. This
    lets a few noise columns in, and shrinks the others less than `pivotal` with a safe constant.
    """
    _check(n, p)
    low, high = 0.0, 10.0
    for _ in range(50):
        level = (low + high) / 2
        too_low = p * erfc(level / sqrt(2)) / 2 > level**4 + 2 * level**2
        low, high = (level, high) if too_low else (low, level)
    return sqrt(2 / n) * level


def ar1(
    n: int,
    p: int,
    observed_fraction: float,
    *,
    sigma: float,
    radius: float,
    sigma_x: float = 1.0,
    constant: float = 1.0,
) -> float:
    """Theorem 5: AR(1) rows, imputed with an estimated phi."""
    _check(n, p, observed_fraction, sigma=sigma, radius=radius, sigma_x=sigma_x, constant=constant)
    noise = sigma_x * sigma / observed_fraction**2 + sigma_x**2 * radius / observed_fraction**4
    return constant * noise * sqrt(log(p) / n)


def graph(
    n: int, p: int, sparsity: int, *, sigma: float, radius: float, constant: float = 1.0
) -> float:
    """Theorem 6: a known sparse graph, with the covariance estimated from the same rows.

    `sparsity` counts the nonzero coefficients. Here the theorem's constant depends on the fraction
    observed and on the graph's largest degree.
    """
    _check(n, p, sparsity=sparsity, sigma=sigma, radius=radius, constant=constant)
    return constant * (sigma + radius) * sqrt(sparsity * log(n * p) / n)


def _check(n: int, p: int, observed_fraction: float = 1.0, **sizes: float) -> None:
    if not (1 <= n < inf and 1 <= p < inf):
        raise ValueError(f"n and p must be at least 1, not {n} and {p}.")
    if not 0 < observed_fraction <= 1:
        raise ValueError(f"observed_fraction must be in (0, 1], not {observed_fraction}.")
    for name, size in sizes.items():
        if not 0 <= size < inf:
            raise ValueError(f"{name} must be finite and not negative, not {size}.")
