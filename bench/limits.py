"""Compare nanlasso with the usual fills for detection limits, and print Markdown tables.

    NANLASSO_DATA=path/to/data python bench/limits.py

The first table is the error on censored entries. The second counts the tables in which a limit is
found unaided. Without NANLASSO_DATA, only simulated tables are used.
"""

import os
import warnings
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import numpy as np
from common import gaps
from scipy.special import expit, ndtr

import nanlasso
from nanlasso import simulate
from nanlasso.covariates import Dense

SEEDS = range(2)
#: A soft limit varies from cell to cell by this many of its column's interquartile ranges.
SOFTNESS = 0.25
#: missForest is left out past this many columns, where it would take minutes.
FOREST_COLUMNS = 40

MARGINS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "Normal": lambda z: z,
    "Lognormal": np.exp,
    "Exponential": lambda z: -np.log(ndtr(-z)),
    "Exponential, from 2": lambda z: 2 - np.log(ndtr(-z)),
    "Uniform": lambda z: ndtr(z) - 0.5,
    "Zero-inflated": lambda z: np.exp(z) * (z > -0.5),
}


def positive_tables() -> Iterator[tuple[str, np.ndarray]]:
    yield "Lognormal, 300 x 20", np.exp(0.7 * simulate.factor(20, 3, 0.7).sample(300))
    yield "Lognormal, 40 x 2000", np.exp(0.7 * simulate.factor(2000, 5, 0.6).sample(40))
    yield "Log intensities, 40 x 2000", 24 + simulate.factor(2000, 5, 0.6).sample(40)
    folder = os.environ.get("NANLASSO_DATA")
    for name in ("mice_protein", "crime_unnormalized") if folder else ():
        X = np.load(Path(folder, f"{name}.npz"))["X"].astype(float)
        X = X[:, np.isnan(X).mean(axis=0) < 0.1]
        X = X[~np.isnan(X).any(axis=1)][:400]
        X = X[:, X.min(axis=0) > 0][:, :30]
        yield f"`{name}`, {len(X)} x {X.shape[1]}", X


def errors(X: np.ndarray, soft: bool, seed: int) -> list[float]:
    rng = np.random.default_rng(seed)
    limits = [np.quantile(x, rng.uniform(0.05, 0.5)) for x in X.T]
    spread = np.subtract(*np.quantile(X, [0.75, 0.25], axis=0))
    lost = X + soft * SOFTNESS * spread * rng.standard_normal(X.shape) < limits
    Z = np.where(lost, np.nan, X)
    fills = [
        nanlasso.impute(Z, censored="low" if soft else "auto"),
        gaps.least_fill(Z) / 2,
        gaps.least_fill(Z),
        gaps.tail_fill(Z),
        gaps.miss_forest(Z) if X.shape[1] <= FOREST_COLUMNS else Z,
    ]
    return [np.sqrt(np.mean(((fill - X) / X.std(axis=0))[lost] ** 2)) for fill in fills]


def accuracy() -> None:
    print("| Table | Limit | nanlasso | Half minimum | Minimum | Normal tail | missForest |")
    print("|---" * 7 + "|")
    for (name, X), soft in product(positive_tables(), (False, True)):
        means = np.mean([errors(X, soft, seed) for seed in SEEDS], axis=0)
        cells = ["" if np.isnan(mean) else f"{mean:.2f}" for mean in means]
        print(f"| {name} | {'Soft' if soft else 'Hard'} | {' | '.join(cells)} |", flush=True)


def finds() -> None:
    print("\n| Columns | At random | Partner is low | Logistic in a partner | Below a limit |")
    print("|---" * 5 + "|")
    rng = np.random.default_rng(0)
    for name, margin in MARGINS.items():
        found = []
        for seed, (n, phi, _) in enumerate(product((200, 1000), (0, 0.3, 0.6, 0.9), range(5))):
            z = simulate.ar1(12, phi).sample(n, seed) * np.sqrt(1 - phi**2)
            chance, partner, odd = rng.random(z.shape), np.roll(z, 1, 1), np.arange(12) % 2 == 1
            masks = chance < 0.3, partner < 0, chance < expit(-2 * partner), z < -0.4
            tables = (np.where(odd & mask, np.nan, margin(z)) for mask in masks)
            found.append([bool(Dense().fit(Z).limits) for Z in tables])
        print(f"| {name} | {' | '.join(map(str, np.sum(found, axis=0)))} |", flush=True)
    print(f"\nOf {len(found)} tables each.")


if __name__ == "__main__":
    warnings.simplefilter("ignore", nanlasso.DataWarning)
    accuracy()
    finds()
