"""Compare nanlasso's accuracy with the usual ways of handling gaps, and print Markdown tables.

    NANLASSO_DATA=path/to/data python bench/accuracy.py [random | causes | everyday]

    random    wide matrices that lose 30% of their entries, and the honesty of the reported error
    causes    gaps that depend on other columns, on y, and on a detection limit
    everyday  the skewed, bounded and discrete tables in NANLASSO_DATA/everyday, against missForest

Responses are planted: coefficients of +-1, and noise of standard deviation 1. Every imputer is
followed by the same cross-validated LASSO. Without NANLASSO_DATA, only simulated designs run.
"""

import argparse
import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from common import gaps
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer, SimpleImputer

import nanlasso
from nanlasso import simulate
from nanlasso.covariates import Independent

ROWS, COLUMNS = 500, 200
OBSERVED = 0.7
SPARSITY = 10
#: Gaps with causes are tried on smaller tables, which missForest and chained draws can afford.
SMALL_ROWS, SMALL_COLUMNS, SMALL_SPARSITY = 500, 24, 5

IMPUTERS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "nanlasso": nanlasso.impute,
    "Mean fill": SimpleImputer().fit_transform,
    "KNN": KNNImputer(n_neighbors=10, weights="distance").fit_transform,
    "Iterative": IterativeImputer(n_nearest_features=30, random_state=0).fit_transform,
}


def mcar(X: np.ndarray, seed: int) -> np.ndarray:
    return simulate.mcar_mask(X.shape, OBSERVED, seed)


def in_blocks(X: np.ndarray, seed: int) -> np.ndarray:
    return simulate.block_mask(X.shape, OBSERVED, 10, seed)


def censored(X: np.ndarray, seed: int) -> np.ndarray:
    """The largest values of each column are the missing ones."""
    return np.quantile(X, OBSERVED, axis=0) < X


def matrices(subfolder: str = "") -> Iterator[tuple[str, np.ndarray]]:
    folder = os.environ.get("NANLASSO_DATA")
    for path in sorted(Path(folder, subfolder).glob("*.npz")) if folder else []:
        yield path.stem, np.load(path)["X"].astype(float)


def standard(X: np.ndarray) -> np.ndarray:
    return (X - X.mean(axis=0)) / X.std(axis=0)


def planted(X: np.ndarray, sparsity: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients, and a response made from them."""
    rng = np.random.default_rng([seed, 1])
    truth = np.zeros(X.shape[1])
    truth[rng.choice(len(truth), sparsity, replace=False)] = rng.choice([-1, 1], sparsity)
    return truth, X @ truth + rng.standard_normal(len(X))


def rmse(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def cases() -> Iterator[tuple[str, np.ndarray, Callable[[np.ndarray, int], np.ndarray]]]:
    """A name, a complete matrix, and the rule that hides its entries."""
    for name, X in matrices():
        yield name, complete_corner(X), mcar
    chain = simulate.ar1(COLUMNS).sample(ROWS)
    shuffled = np.random.default_rng(0).permutation(COLUMNS)
    yield "simulated: independent", simulate.independent(COLUMNS).sample(ROWS), mcar
    yield "simulated: 10 factors", simulate.factor(COLUMNS).sample(ROWS), mcar
    yield "simulated: AR(1), shuffled", chain[:, shuffled], mcar
    yield "simulated: AR(1), gaps in blocks", chain, in_blocks
    yield "simulated: AR(1), largest values missing", chain, censored


def complete_corner(X: np.ndarray) -> np.ndarray:
    """The first complete rows of the first columns that are nearly complete and not rare events."""
    X = X[:, np.isnan(X).mean(axis=0) < 0.05]
    X = X[~np.isnan(X).any(axis=1)][:ROWS]
    low, high = np.quantile(X, [0.1, 0.9], axis=0)
    return X[:, low < high][:, :COLUMNS]


def corrected_lasso(Z: np.ndarray, y: np.ndarray, radius: float) -> np.ndarray:
    """Loh and Wainwright's estimator: minimise b'Gb / 2 - g'b over |b|_1 <= radius.

    G and g are the zero-filled moments, corrected for each column's fraction observed. G need not
    be positive definite, and projected gradient descent finds a local minimum.
    """
    fraction = np.mean(~np.isnan(Z), axis=0)
    scaled = np.nan_to_num(Z - np.nanmean(Z, axis=0)) / fraction
    G, g = scaled.T @ scaled / len(Z), scaled.T @ (y - y.mean()) / len(Z)
    np.fill_diagonal(G, G.diagonal() * fraction)
    step, coef = 1 / np.linalg.norm(G, 2), np.zeros(len(g))
    for _ in range(3000):
        coef, before = onto_l1_ball(coef - step * (G @ coef - g), radius), coef
        if np.linalg.norm(coef - before) < 1e-6:
            break
    return coef


def onto_l1_ball(v: np.ndarray, radius: float) -> np.ndarray:
    excess = (np.cumsum(np.sort(np.abs(v))[::-1]) - radius) / np.arange(1, len(v) + 1)
    return np.sign(v) * np.maximum(np.abs(v) - max(excess.max(), 0), 0)


def errors(X: np.ndarray, missing: np.ndarray, seed: int) -> tuple[list[float], list[float]]:
    """Each method's imputation error, and its coefficient error."""
    truth, y = planted(X, SPARSITY, seed)
    Z = simulate.hide(X, missing)
    tables = [impute(Z) for impute in IMPUTERS.values()]
    coefs = [nanlasso.fit(table, y, covariates=Independent()).coef for table in [*tables, X]]
    # The corrected LASSO gets the best of three radii, picked with the truth in hand.
    corrected = [corrected_lasso(Z, y, share * SPARSITY) for share in (0.5, 0.75, 1)]
    coefs.insert(-1, min(corrected, key=lambda coef: np.linalg.norm(coef - truth)))
    return (
        [rmse((table - X)[missing]) for table in tables],
        [float(np.linalg.norm(coef - truth)) for coef in coefs],
    )


def reported_and_fresh(design: simulate.Design, n: int, seed: int) -> tuple[float, float]:
    """The cross-validation error of a default fit, and its error on 1000 new rows with gaps."""
    data = simulate.regression(
        n + 1000, design, observed_fraction=OBSERVED, sparsity=5, scattered=True, random_state=seed
    )
    fit = nanlasso.fit(data.X[:n], data.y[:n])
    return fit.cv.error, float(np.mean((fit.predict(data.X[n:]) - data.y[n:]) ** 2))


def honesty() -> dict[str, np.ndarray]:
    rows = {}
    for name, design in (("10 factors", simulate.factor), ("AR(1)", simulate.ar1)):
        for n, p in ((100, 300), (500, 50)):
            draws = [reported_and_fresh(design(p), n, seed) for seed in range(40)]
            reported, fresh = np.mean(draws, axis=0)
            rows[f"{name}, {n} x {p}"] = np.array([reported, fresh, reported / fresh])
    return rows


def print_table(title: str, methods: list[str], rows: dict[str, np.ndarray]) -> None:
    print(f"| {title} | {' | '.join(methods)} |")
    print("|---" * (len(methods) + 1) + "|")
    for name, values in rows.items():
        print(f"| {name} | {' | '.join(f'{value:.2f}'.replace('nan', '') for value in values)} |")
    print()


def at_random(seeds: range) -> None:
    imputation, coefficients = {}, {}
    for name, X, mask in cases():
        X = standard(X)
        runs = [errors(X, mask(X, seed), seed) for seed in seeds]
        label = f"{name}, {X.shape[0]} x {X.shape[1]}"
        imputation[label] = np.mean([run[0] for run in runs], axis=0)
        coefficients[label] = np.mean([run[1] for run in runs], axis=0)
    print_table("Imputation error", list(IMPUTERS), imputation)
    print_table("Coefficient error", [*IMPUTERS, "Corrected LASSO", "No gaps"], coefficients)
    print_table("Mean squared error, 40 draws", ["Reported", "Fresh rows", "Ratio"], honesty())


def errors_by_cause(X: np.ndarray, cause: str, seed: int) -> tuple[list[float], list[float]]:
    """As `errors`, with the fills for a detection limit only where there is one."""
    truth, y = planted(X, SMALL_SPARSITY, seed)
    missing = gaps.MECHANISMS[cause](X, standard(y), np.random.default_rng([seed, 2]))
    Z = simulate.hide(X, missing)
    tables = [impute(Z) for impute in (*IMPUTERS.values(), gaps.miss_forest)]
    limited = [gaps.least_fill(Z), gaps.tail_fill(Z)] if cause == gaps.LIMIT else []
    blanks = [np.nan] * (2 - len(limited))

    def error(*draws: np.ndarray) -> float:
        """Of one LASSO on the draws stacked, with each row's copies in one fold."""
        folds = np.tile(np.random.default_rng(0).permutation(len(y)) % 5, len(draws))
        fit = nanlasso.fit(
            np.vstack(draws), np.tile(y, len(draws)), covariates=Independent(), cv=folds
        )
        return float(np.linalg.norm(fit.coef - truth))

    ours = float(np.linalg.norm(nanlasso.fit(Z, y).coef - truth))
    coefficients = [ours, *map(error, tables[1:]), error(*gaps.chained_draws(Z, y))]
    return (
        [rmse((table - X)[missing]) for table in tables + limited] + blanks,
        [*coefficients, *map(error, limited), *blanks, error(X)],
    )


def by_cause(seeds: range) -> None:
    """Each figure is a geometric mean over the tables and the draws."""
    corners = [complete_corner(X)[:SMALL_ROWS] for _, X in matrices()]
    corners = [X for X in corners if len(X) >= 300] or [simulate.ar1(24).sample(SMALL_ROWS)]
    tables = [standard(X[:, :: X.shape[1] // SMALL_COLUMNS][:, :SMALL_COLUMNS]) for X in corners]
    imputation, coefficients = {}, {}
    for cause in gaps.MECHANISMS:
        # A limit needs measurements, and makes no sense for markers that take two or three values.
        used = [X for X in tables if cause != gaps.LIMIT or len(np.unique(X[:, 0])) > 20]
        runs = [
            errors_by_cause(X, cause, seed * len(used) + k)
            for k, X in enumerate(used)
            for seed in seeds
        ]
        for rows, part in zip((imputation, coefficients), zip(*runs, strict=True), strict=True):
            rows[cause] = np.exp(np.log(part).mean(axis=0))
    fills, limits = [*IMPUTERS, "missForest"], ["Minimum", "Normal tail"]
    print_table("Coefficient error", [*fills, "Chained draws", *limits, "No gaps"], coefficients)
    print_table("Imputation error", [*fills, *limits], imputation)


def everyday(seeds: range) -> None:
    imputers = IMPUTERS | {"missForest": lambda Z: gaps.miss_forest(Z, trees=40, rounds=3)}
    rows = {}
    for name, X in matrices("everyday"):
        runs = []
        for seed in seeds:
            missing = mcar(X, seed)
            # nanlasso sees each table in its own units, and the peers see it standardised.
            Z, scale = simulate.hide(X, missing), X.std(axis=0)
            ours = (nanlasso.impute(Z) - X) / scale
            theirs = (f(simulate.hide(standard(X), missing)) for f in [*imputers.values()][1:])
            runs.append([rmse(e[missing]) for e in (ours, *(t - standard(X) for t in theirs))])
        rows[f"{name}, {X.shape[0]} x {X.shape[1]}"] = np.mean(runs, axis=0)
    print_table("Imputation error", list(imputers), rows)


def main() -> None:
    parts = {"random": at_random, "causes": by_cause, "everyday": everyday}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", nargs="?", choices=parts, default="random")
    parser.add_argument("--seeds", type=int, default=2, help="draws of the gaps and the response")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.simplefilter("ignore", nanlasso.DataWarning)
    parts[arguments.part](range(arguments.seeds))


if __name__ == "__main__":
    main()
