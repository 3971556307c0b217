"""Simulated tables and outcomes that the tests of inference share."""

import numpy as np


def chain(rng, n, p, phi):
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = phi * X[:, j - 1] + np.sqrt(1 - phi**2) * X[:, j]
    return X


def hide(rng, X, rate):
    return np.where(rng.random(X.shape) < rate, np.nan, X)


def outcome(rng, family, eta):
    if family == "gaussian":
        return eta + rng.standard_normal(len(eta))
    if family == "binomial":
        return (rng.logistic(size=len(eta)) < eta).astype(float)
    if family == "poisson":
        return rng.poisson(np.exp(eta)).astype(float)
    death, end = rng.exponential(np.exp(-eta)), rng.exponential(3, len(eta))
    return np.column_stack([np.minimum(death, end), death <= end])
