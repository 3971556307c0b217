"""The regression problems that the speed benchmarks share."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

DATA = Path(os.environ.get("NANLASSO_DATA", Path(__file__).parents[3] / "shared" / "data"))


@dataclass(frozen=True)
class Case:
    """Centred data, with columns of unit variance."""

    name: str
    X: np.ndarray
    y: np.ndarray
    #: The penalties of the single fits, and the end of the path, are alpha_max over these.
    singles: tuple[float, ...] = (10, 100)
    depth: float = 100

    @property
    def alpha_max(self) -> float:
        return float(np.abs(self.X.T @ self.y).max() / len(self.y))


def draw_design(rng: np.random.Generator, n: int, p: int, kind: str, strength: float) -> np.ndarray:
    """`strength` is phi for "AR(1)", and the number of factors for "factors"."""
    X = rng.standard_normal((p, n))
    if kind == "AR(1)":
        for j in range(1, p):
            X[j] = strength * X[j - 1] + np.sqrt(1 - strength**2) * X[j]
    if kind == "factors":
        X += rng.standard_normal((p, int(strength))) @ rng.standard_normal((int(strength), n))
    return X.T


def standardise(X: np.ndarray) -> np.ndarray:
    X = X - np.nanmean(X, axis=0)
    X = X[:, np.nanstd(X, axis=0) > 0]
    X[np.isnan(X)] = 0
    return np.asfortranarray(X / X.std(axis=0))


def draw_response(
    rng: np.random.Generator, X: np.ndarray, sparsity: int, noise: float
) -> np.ndarray:
    chosen = rng.choice(X.shape[1], sparsity, replace=False)
    return X[:, chosen] @ rng.choice([-1.0, 1.0], sparsity) + noise * rng.standard_normal(len(X))


def _simulated(
    rng: np.random.Generator,
    shape: tuple[int, int],
    kind: str,
    strength: float,
    sparsity: int,
    noise: float = 1.0,
    missing: float = 0.0,
) -> tuple[np.ndarray, np.ndarray]:
    """The response comes from the complete data, whose gaps are then filled with zeros."""
    X = standardise(draw_design(rng, *shape, kind, strength))
    y = draw_response(rng, X, sparsity, noise)
    if missing:
        X = standardise(np.where(rng.random(shape) < missing, 0, X))
    return X, y - y.mean()


def load(name: str) -> tuple[np.ndarray, np.ndarray]:
    """A real data set's rows that have a response."""
    data = np.load(DATA / f"{name}.npz")
    known = ~np.isnan(data["y"])
    return data["X"][known].astype(float), data["y"][known]


def table_cases() -> Iterator[Case]:
    for name, *design in [
        ("1000 x 1200, 30% zeroed", (1000, 1200), "independent", 0, 35, 0.0, 0.3),
        ("500 x 20000", (500, 20000), "independent", 0, 20),
        ("1000 x 5000, AR(1) 0.9", (1000, 5000), "AR(1)", 0.9, 30),
        ("300 x 5000, 10 factors", (300, 5000), "factors", 10, 20),
        ("50000 x 300", (50000, 300), "independent", 0, 20),
        ("100 x 50", (100, 50), "independent", 0, 5),
    ]:
        yield Case(name, *_simulated(np.random.default_rng(0), *design))
    for name in ("riboflavin", "wheat", "crime_unnormalized", "mice_snp"):
        if (DATA / f"{name}.npz").exists():
            X, y = load(name)
            yield Case(name, standardise(X), (y - y.mean()) / y.std())


def random_cases(count: int, seed: int) -> Iterator[Case]:
    """Shape, correlation, sparsity, noise, penalty, missing rate and memory order all vary."""
    for index in range(count):
        rng = np.random.default_rng([seed, index])

        def spread(low: float, high: float, rng: np.random.Generator = rng) -> float:
            return float(np.exp(rng.uniform(np.log(low), np.log(high))))

        n = p = 10**9
        while n * p > 6e6:
            n, p = round(spread(50, 10000)), round(spread(30, 20000))
        kind = str(rng.choice(["independent", "AR(1)", "factors"]))
        strength = round(rng.uniform(0.3, 0.97), 2) if kind == "AR(1)" else round(spread(1, 30))
        sparsity = round(spread(2, min(n, p) / 4))
        missing, order = round(rng.choice([0, rng.uniform(0, 0.5)]), 2), rng.choice(["C", "F"])
        noise = np.sqrt(sparsity) * spread(0.05, 1.5)
        X, y = _simulated(rng, (n, p), kind, strength, sparsity, noise, missing)
        design = kind if kind == "independent" else f"{kind} {strength}"
        name = f"{n} x {p}, {design}, s={sparsity}, {missing:.0%} zeroed, {order}"
        singles, depth = (round(spread(3, 200)),), round(spread(20, 200))
        yield Case(name, np.asarray(X, order=order), y, singles, depth)
