"""The five experiments of the paper's section 6."""

from collections.abc import Callable, Iterator
from math import ceil, log, sqrt
from pathlib import Path

import numpy as np
from figures.panels import Panel, repeat
from scipy.linalg import qr

import nanlasso
from nanlasso import penalty, simulate
from nanlasso.covariates import AR1, Gaussian, Graph, Independent

N = 1000
FRACTIONS = (0.5, 0.6, 0.7, 0.8, 0.9)
OBSERVED = "Fraction observed"

Imputer = Callable[[np.ndarray], np.ndarray]


def error(X: np.ndarray, y: np.ndarray, alpha: float, coef: np.ndarray) -> float:
    return float(np.linalg.norm(nanlasso.lasso(X, y, alpha, fit_intercept=False).coef - coef))


def with_gaps(X: np.ndarray, fraction: float, seed: int) -> np.ndarray:
    return simulate.hide(X, simulate.mcar_mask(X.shape, fraction, seed))


def zero_fill(Z: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(Z), 0, Z)


def fitted(model: object) -> Imputer:
    return lambda Z: nanlasso.impute(Z, covariates=model)


def compare(
    title: str,
    sample: Callable[[int], np.ndarray],
    imputers: dict[str, Imputer],
    alpha: Callable[[float], float],
    n_trials: int,
    fractions: tuple[float, ...] = FRACTIONS,
) -> Panel:
    """Each imputer's error against the fraction observed, with the paper's coefficients."""

    def trial(seed: int) -> Iterator[dict[str, float]]:
        X = sample(seed)
        coef = simulate.coefficients(X.shape[1])
        for a in fractions:
            Z = with_gaps(X, a, seed)
            yield {
                name: error(fill(Z), X @ coef, alpha(a), coef) for name, fill in imputers.items()
            }

    return Panel(title, OBSERVED, fractions, repeat(trial, n_trials))


def independent(n_trials: int, p: int = 1200) -> list[Panel]:
    """Section 6.1."""
    fractions, coef = np.array([0.2, 0.3, 0.4, *FRACTIONS, 0.95, 0.99]), simulate.coefficients(p)
    radius = float(np.linalg.norm(coef))

    def trial(seed: int) -> Iterator[dict[str, float]]:
        X = simulate.independent(p).sample(N, seed)
        for a in fractions:
            filled, printed = zero_fill(with_gaps(X, a, seed)), sqrt(a * (1 - a) * log(p) / N)
            alphas = {
                "Section 6.1's penalty": printed,
                "The introduction's penalty": printed / a,
                "Corollary 3.1's penalty": penalty.identity(N, p, a, sigma=0, radius=radius),
            }
            yield {name: error(filled, X @ coef, alpha, coef) for name, alpha in alphas.items()}

    bound = radius * np.sqrt((1 - fractions) / fractions * coef.sum() * log(p) / N)
    curves, theory = repeat(trial, 3 * n_trials), {"Corollary 3.1's bound": bound}
    return [Panel(f"Independent, p = {p}", OBSERVED, fractions, curves, theory)]


def autoregressive(n_trials: int, p: int = 1200) -> list[Panel]:
    """Section 6.2, and a chain strong enough to tell the imputers apart."""

    def panel(phi: float) -> Panel:
        design = simulate.ar1(p, phi)
        imputers = {
            "True phi": Gaussian(precision=design.precision).impute,
            "Estimated phi": fitted(AR1()),
            "Zero fill": zero_fill,
        }
        return compare(
            f"AR(1), phi = {phi}",
            lambda seed: design.sample(N, seed),
            imputers,
            lambda a: penalty.ar1(N, p, a, sigma=0, radius=1),
            n_trials,
        )

    return [panel(phi) for phi in (0.05, 0.1, 0.15, 0.8)]


def banded(n_trials: int) -> list[Panel]:
    """Section 6.3."""

    def panel(p: int) -> Panel:
        design = simulate.banded(p)
        sigma_x = sqrt(np.linalg.eigvalsh(design.covariance)[-1])
        return compare(
            f"Banded precision, p = {p}",
            lambda seed: design.sample(N, seed),
            {"True covariance": Gaussian(precision=design.precision).impute}
            | on_graph(design.adjacency),
            lambda a: penalty.mcar(N, p, a, sigma=0, radius=1, sigma_x=sigma_x),
            n_trials,
        )

    return [panel(p) for p in (600, 900, 1200)]


def on_graph(adjacency: object) -> dict[str, Imputer]:
    return {
        "Algorithm 1": fitted(Graph(adjacency, estimator="plugin")),
        "Graph(adjacency)": fitted(Graph(adjacency)),
    }


def expression(n_trials: int, folder: Path, p: int = 936) -> list[Panel]:
    """Section 6.4, on the paper's data if the folder has it."""
    name = "rna_seq" if (folder / "rna_seq.npz").exists() else "tcga_brca"
    X = np.load(folder / f"{name}.npz")["X"].astype(float)
    low, high = np.quantile(X, [0.1, 0.9], axis=0)
    X = standardised(X[:, np.random.default_rng(0).permutation(np.flatnonzero(low < high))[:p]])
    n, p = X.shape
    panel = compare(
        f"{name}, {n} x {p}",
        lambda seed: X,
        {"Mean fill": fitted(Independent())}
        | on_graph(Graph().fit(X).adjacency)
        | {"Default model": nanlasso.impute, "No gaps": lambda Z: X},
        lambda a: penalty.mcar(n, p, a, sigma=0, radius=1, constant=0.1),
        ceil(n_trials / 2),
        (0.5, 0.7, 0.9, 0.99),
    )
    return [panel]


def crime(n_trials: int, folder: Path) -> list[Panel]:
    """Section 6.5."""
    data = np.load(folder / "crime_unnormalized.npz")
    table = np.column_stack([data["X"], data["Y"][:, data["Y_columns"] == "robbPerPop"]])
    table = standardised(table[~np.isnan(table).any(axis=1)])
    X, y = independent_columns(table[:, :-1]), table[:, -1]
    alphas = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9])

    def trial(seed: int) -> Iterator[dict[str, float]]:
        train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [len(y) * 4 // 5])
        fill = fitted(Graph(Graph().fit(X[train]).adjacency))
        tables = {"No gaps": X[train]}
        tables |= {f"{a:.0%} observed": fill(with_gaps(X[train], a, seed)) for a in (0.75, 0.5)}
        paths = {name: nanlasso.lasso_path(Z, y[train], alphas) for name, Z in tables.items()}
        for k in range(len(alphas)):
            yield {
                name: np.mean((y[test] - path.intercepts[k] - X[test] @ path.coefs[k]) ** 2)
                for name, path in paths.items()
            }

    title, curves = "Robberies per head, {} x {}".format(*X.shape), repeat(trial, 10 * n_trials)
    y_label = "Held-out mean squared error"
    return [Panel(title, "Penalty", alphas, curves, y_label=y_label, standard_error=True)]


def standardised(X: np.ndarray) -> np.ndarray:
    return (X - X.mean(axis=0)) / X.std(axis=0)


def independent_columns(X: np.ndarray) -> np.ndarray:
    order = qr(X, mode="r", pivoting=True)[1]
    return X[:, np.sort(order[: np.linalg.matrix_rank(X)])]
