"""Seeded degenerate regression problems. Each one lists the traits that it was given."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

SIZES = (1, 2, 3, 5, 8, 13, 30, 70, 150)


@dataclass
class Draw:
    """A source of random choices that remembers them."""

    rng: np.random.Generator
    traits: list[str] = field(default_factory=list)

    def maybe(self, trait: str, chance: float = 0.15) -> bool:
        if happens := bool(self.rng.random() < chance):
            self.traits.append(trait)
        return happens

    def one_of(self, name: str, options: Any) -> Any:
        chosen = list(options)[self.rng.integers(len(options))]
        self.traits.append(f"{name}={chosen}")
        return chosen

    def some(self, count: int) -> np.ndarray:
        """A mask of at least one place."""
        mask = self.rng.random(count) < self.rng.choice([0.1, 0.5, 1])
        mask[self.rng.integers(count)] = True
        return mask


def columns(draw: Draw, n: int, p: int) -> np.ndarray:
    rng, rank = draw.rng, max(min(n, p) // 3, 1)
    kinds = {
        "normal": lambda: rng.standard_normal((n, p)),
        "low rank": lambda: rng.standard_normal((n, rank)) @ rng.standard_normal((rank, p)),
        "correlated": lambda: rng.standard_normal((n, 1)) + 0.01 * rng.standard_normal((n, p)),
        "smooth": lambda: rng.standard_normal((n, p)).cumsum(axis=1).cumsum(axis=1) / p,
        "powers": lambda: rng.random((n, 1)) ** np.arange(1, p + 1),
        "raw powers": lambda: rng.uniform(1, 1.02, (n, 1)) ** np.arange(1, p + 1),
        "rare events": lambda: 1.0 * (rng.random((n, p)) < 0.1),
        "indicators": lambda: np.eye(p)[rng.integers(p, size=n)],
        "heavy tails": lambda: rng.standard_cauchy((n, p)),
    }
    X = kinds[draw.one_of("X", kinds)]()
    if draw.maybe("duplicate columns", 0.35):
        copies = draw.some(p)
        X[:, copies] = X[:, rng.integers(p, size=copies.sum())] * rng.choice([1, -1, 3])
        jitter = draw.one_of("jitter", (0, 0, 0, 1e-15, 1e-12, 1e-9, 1e-7, 1e-5))
        X *= 1 + jitter * rng.standard_normal(X.shape)
    if draw.maybe("duplicate rows"):
        X = X[rng.integers(max(n // 2, 1), size=n)]
    if draw.maybe("constant columns"):
        X[:, draw.some(p)] = rng.choice([0, 0.1])
    return X


def regression(draw: Draw) -> tuple[np.ndarray, np.ndarray]:
    rng, n, p = draw.rng, draw.one_of("n", SIZES), draw.one_of("p", SIZES)
    X = columns(draw, n, p)
    y = X @ (rng.standard_normal(p) * draw.some(p))
    y += draw.one_of("noise", (0, 0, 1e-9, 1e-4, 1, 1, 100)) * rng.standard_normal(n)
    if draw.maybe("constant y", 0.03):
        y[:] = 0.1
    if draw.maybe("large means"):
        X += draw.some(p) * 10.0 ** rng.integers(2, 10)
        y += rng.choice([0, 1e9])
    if draw.maybe("mixed scales"):
        X *= 10 ** rng.uniform(-8, 8, p)
    if draw.maybe("float32"):
        X = X.astype(np.float32)
    elif draw.maybe("extreme scale"):
        X, y = X * 10 ** rng.uniform(-40, 40), y * 10 ** rng.uniform(-40, 40)
    return np.asfortranarray(X) if draw.maybe("Fortran order", 0.3) else X, y


def objective_options(draw: Draw, n: int, p: int) -> dict[str, Any]:
    rng = draw.rng
    options: dict[str, Any] = {"fit_intercept": not draw.maybe("no intercept", 0.2)}
    if draw.maybe("weights", 0.2):
        spread = draw.one_of("decades", (1, 6))
        options["sample_weight"] = draw.some(n) * 10 ** rng.uniform(-spread, spread, n)
    if draw.maybe("penalty factors", 0.2):
        free = draw.some(p) if draw.maybe("free columns", 0.6) else False
        options["penalty_factor"] = np.where(free, 0, 10 ** rng.uniform(-3, 3, p))
    if draw.maybe("elastic net"):
        options["l1_ratio"] = draw.one_of("l1_ratio", (0, 0.01, 0.5, 0.999))
    return options


def with_gaps(draw: Draw, X: np.ndarray) -> np.ndarray:
    rng, (n, p) = draw.rng, X.shape
    missing = rng.random((n, p)) < draw.one_of("missing", (0, 0.05, 0.3, 0.3, 0.7, 0.95, 0.995))
    if draw.maybe("a missing block"):
        missing[np.ix_(draw.some(n), draw.some(p))] = True
    if draw.maybe("halves never observed together", 0.1):
        missing[: n // 2, : p // 2] = missing[n // 2 :, p // 2 :] = True
    Z = X.copy(order="K")
    Z[missing] = np.nan
    return Z
