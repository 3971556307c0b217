"""Problems for the logistic, Poisson and Cox benchmarks, and for those on sparse X."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from common import cases
from scipy import sparse

LIKELIHOODS = ("binomial", "poisson", "cox")


@dataclass(frozen=True)
class Case:
    """A single fit is at the largest penalty over `single`, and a path goes to it over `depth`."""

    name: str
    family: str
    X: Any
    y: np.ndarray
    single: float = 20
    depth: float = 100


def outcome(rng: np.random.Generator, family: str, signal: np.ndarray) -> np.ndarray:
    """A standard deviation of the signal is worth 2 in log odds, and 1 in log rate or hazard."""
    eta, n = (signal - signal.mean()) / signal.std(), len(signal)
    if family == "gaussian":
        return eta + rng.standard_normal(n) / 2
    if family == "binomial":
        return 1.0 * (rng.logistic(size=n) < 2 * eta)
    if family == "poisson":
        return 1.0 * rng.poisson(np.exp(np.minimum(eta, 5)))
    death, censoring = rng.exponential(np.exp(-np.clip(eta, -5, 5))), rng.exponential(3, n)
    return np.column_stack([np.minimum(death, censoring), death < censoring])


def table_cases(family: str) -> Iterator[Case]:
    for name, *design in [
        ("1000 x 1200", 1000, 1200, "independent", 0),
        ("300 x 5000, 10 factors", 300, 5000, "factors", 10),
        ("500 x 5000, AR(1) 0.9", 500, 5000, "AR(1)", 0.9),
        ("20000 x 200", 20000, 200, "independent", 0),
    ]:
        rng = np.random.default_rng(0)
        X = cases.standardise(cases.draw_design(rng, *design))
        yield Case(name, family, X, outcome(rng, family, cases.draw_response(rng, X, 20, 0)))
    for name in ("wheat", "riboflavin"):
        if (cases.DATA / f"{name}.npz").exists():
            X, y = cases.load(name)
            y = outcome(np.random.default_rng(0), family, y)
            yield Case(name, family, cases.standardise(X), y)


def random_cases(count: int, seed: int) -> Iterator[Case]:
    """The designs of the squared-error benchmark, whose responses become the signal."""
    for index, case in enumerate(cases.random_cases(count, seed)):
        family = LIKELIHOODS[index % 3]
        y = outcome(np.random.default_rng([seed, index]), family, case.y)
        yield Case(case.name, family, case.X, y, min(case.singles[0], 50), min(case.depth, 100))


def documents(rng: np.random.Generator, n: int, p: int, filled: float, unit: bool) -> Any:
    """Tf-idf of independent words with Zipf's frequencies, in rows or `unit` columns of norm 1."""
    chances = 1 / (np.arange(p) + 10.0)
    count = int(1.2 * filled * n * p)
    places = rng.integers(n, size=count), rng.choice(p, count, p=chances / chances.sum())
    X = sparse.csc_matrix((np.ones(count), places), shape=(n, p))
    X = X @ sparse.diags(np.log((1 + n) / (1 + np.diff(X.indptr))) + 1)
    norms = np.sqrt(np.ravel(X.multiply(X).sum(axis=0 if unit else 1)))
    scales = sparse.diags(1 / np.where(norms > 0, norms, 1))
    return sparse.csc_matrix(X @ scales if unit else scales @ X).sorted_indices()


def _sparse_case(rng: np.random.Generator, family: str, *design: Any) -> Case:
    n, p, filled, unit = design
    X, chosen = documents(rng, *design), rng.choice(min(p, 2000), 100, replace=False)
    y = outcome(rng, family, X[:, chosen] @ rng.standard_normal(100))
    return Case(f"{n} x {p}, {filled:.2%} filled" + ", unit columns" * unit, family, X, y)


def sparse_cases() -> Iterator[Case]:
    for family, *design in [
        ("gaussian", 20000, 50000, 0.0015, False),
        ("gaussian", 20000, 50000, 0.0015, True),
        ("gaussian", 2000, 200000, 0.003, False),
        ("binomial", 20000, 50000, 0.0015, False),
        ("binomial", 2000, 200000, 0.003, False),
        ("poisson", 20000, 50000, 0.0015, False),
        ("cox", 2000, 20000, 0.003, False),
    ]:
        yield _sparse_case(np.random.default_rng(0), family, *design)


def random_sparse_cases(count: int, seed: int) -> Iterator[Case]:
    for index in range(count):
        rng = np.random.default_rng([seed, index])
        n, p, entries = np.exp(rng.uniform(np.log([1e3, 2e3, 1e5]), np.log([3e4, 1e5, 1e6])))
        family = ("gaussian", "binomial", "gaussian", "poisson")[index % 4]
        design = round(n), round(p), min(entries / n / p, 0.05), bool(rng.random() < 0.3)
        yield _sparse_case(rng, family, *design)
