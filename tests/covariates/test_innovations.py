"""`Auto` skips the graph only where a chain leaves nothing to explain."""

import numpy as np
import pytest

from nanlasso import simulate
from nanlasso.covariates import Auto
from nanlasso.covariates._selection.innovations import chain_suffices


def noisy(X, rng):
    return (X + 0.25 * rng.standard_normal(X.shape)) / np.hypot(1, 0.25)


def with_a_stranger(X, rng):
    X[:, 0] = rng.standard_normal(len(X))
    return X


def with_far_partners(X, rng):
    X[:, 200:] = 0.6 * X[:, :200] + 0.8 * X[:, 200:]
    return X


def table(change, n=800, p=400):
    X = change(0.6 * simulate.ar1(p, 0.8).sample(n), np.random.default_rng(5))
    return simulate.hide(X, simulate.mcar_mask(X.shape, 0.8))


def test_a_true_chain_suffices():
    assert chain_suffices(table(lambda X, rng: X), 0.8, 0.004)


@pytest.mark.parametrize("change", [noisy, with_a_stranger, with_far_partners])
def test_any_other_structure_is_noticed(change):
    assert not chain_suffices(table(change), 0.8, 0.004)


def test_a_long_chain_is_imputed_as_one():
    assert Auto().fit(table(lambda X, rng: X, 20_000, 30)).choice.startswith("AR1")
