"""Slow and obvious conditional means, to check the sparse models against."""

import numpy as np


def conditional_mean(X, covariance, mean=0.0):
    out = np.array(X, dtype=float) - mean
    for row in out:
        M = np.isnan(row)
        row[M] = covariance[np.ix_(M, ~M)] @ np.linalg.solve(covariance[np.ix_(~M, ~M)], row[~M])
    return out + mean


def conditional_covariance(gaps, covariance):
    """Cov(x | the entries outside `gaps`), with zeros for those."""
    across = covariance[:, ~gaps]
    left = covariance - across @ np.linalg.solve(covariance[np.ix_(~gaps, ~gaps)], across.T)
    return left * np.outer(gaps, gaps)


def blanket(adjacency, observed, node):
    """Grow the node's component until it stops, and take its observed neighbours."""
    component = np.arange(len(adjacency)) == node
    while True:
        touched = adjacency[component].any(axis=0) & ~component
        if not (touched & ~observed).any():
            return np.flatnonzero(touched)
        component |= touched & ~observed


def algorithm_1(X, adjacency):
    """The paper's Algorithm 1 as printed, on centred columns."""
    observed, mean = ~np.isnan(X), np.nanmean(X, axis=0)
    Z, a = np.nan_to_num(X - mean), observed.mean()
    gram = Z.T @ Z / len(Z)
    S = gram / a**2 - (1 - a) / a**2 * np.diag(np.diag(gram))
    for i, k in np.argwhere(~observed):
        B = blanket(adjacency, observed[i], k)
        Z[i, k] = S[k, B] @ np.linalg.solve(S[np.ix_(B, B)], Z[i, B])
    return Z + mean


def with_gaps(X, observed_fraction, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < observed_fraction, X, np.nan)


def error(filled, X, gappy):
    """The root mean square error on the gaps, in column standard deviations."""
    return np.sqrt(np.mean(((filled - X) / X.std(axis=0))[np.isnan(gappy)] ** 2))
