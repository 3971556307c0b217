"""Missing entries with causes, and the usual ways of filling them."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, ndtri
from scipy.stats import norm
from sklearn.ensemble import RandomForestRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

from nanlasso import simulate

#: From a standardised matrix, a standardised y and a generator, to True where an entry is lost.
Mechanism = Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray]


def _half(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(X.shape[1]) < X.shape[1] // 2


def _at_random(X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return simulate.mcar_mask(X.shape, 0.7, rng)


def _by_a_partner(X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Half of the columns are measured only where their closest complete one is low."""
    lost = _half(X, rng)
    partners = np.abs(X.T @ X * ~lost).argmax(axis=1)
    return simulate.value_mask(X[:, partners], 0.5, 1.0, rng) & lost


def _dropout(X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The columns come in four visits. A row leaves after one if its last value there is high."""
    hidden = np.zeros(X.shape, bool)
    for visit in np.array_split(np.arange(X.shape[1]), 4)[1:]:
        hidden[rng.random(len(X)) < expit(2 * X[:, visit[0] - 1] - 2), visit[0] :] = True
    return hidden


def _more_where_y_is_low(X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.random(X.shape) < expit(-1 - 1.5 * y)[:, None]


def _panel_lost_with_y(X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (rng.random(len(y)) < expit(2 * y))[:, None] & _half(X, rng)


def _only_extremes(X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (np.abs(y) < np.median(np.abs(y)))[:, None] & _half(X, rng)


def _below_a_limit(X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return simulate.value_mask(X, rng.uniform(0.55, 0.95, X.shape[1]), -1.0, rng)


LIMIT = "Below a detection limit"
MECHANISMS: dict[str, Mechanism] = {
    "At random": _at_random,
    "Decided by another column": _by_a_partner,
    "Dropout": _dropout,
    "More where y is low": _more_where_y_is_low,
    "A panel lost with y": _panel_lost_with_y,
    "Measured only at extreme y": _only_extremes,
    LIMIT: _below_a_limit,
}


def miss_forest(Z: np.ndarray, trees: int = 20, rounds: int = 2) -> np.ndarray:
    """Stekhoven and Buhlmann's missForest: a random forest for each column in turn."""
    missing = np.isnan(Z)
    filled = np.where(missing, np.nanmean(Z, axis=0), Z)
    order = [j for j in np.argsort(missing.sum(axis=0)) if missing[:, j].any()]
    forest = RandomForestRegressor(trees, max_features="sqrt", min_samples_split=5, random_state=0)
    for j in order * rounds:
        others, lost = np.arange(Z.shape[1]) != j, missing[:, j]
        forest.fit(filled[~lost][:, others], Z[~lost, j])
        filled[lost, j] = forest.predict(filled[lost][:, others])
    return filled


def chained_draws(Z: np.ndarray, y: np.ndarray, count: int = 3) -> list[np.ndarray]:
    """Multiple imputation by chained equations, with y among the predictors, as mice does it."""
    imputers = (
        IterativeImputer(sample_posterior=True, max_iter=5, skip_complete=True, random_state=seed)
        for seed in range(count)
    )
    return [imputer.fit_transform(np.column_stack([Z, y]))[:, :-1] for imputer in imputers]


def least_fill(Z: np.ndarray) -> np.ndarray:
    """Each column's smallest observed value, which stands for its detection limit."""
    return np.where(np.isnan(Z), np.nanmin(Z, axis=0), Z)


def tail_fill(Z: np.ndarray) -> np.ndarray:
    """Regression on order statistics: the mean of a fitted normal below each column's limit."""
    fills = []
    for column in np.sort(Z, axis=0).T:
        seen = column[~np.isnan(column)]
        share = max(1 - len(seen) / len(Z), 1e-9)
        scores = ndtri(1 - (np.arange(len(seen))[::-1] + 0.5) / len(Z))
        deviation, mean = np.polyfit(scores, seen, 1)
        fills.append(mean - deviation * norm.pdf(ndtri(share)) / share)
    return np.where(np.isnan(Z), fills, Z)
