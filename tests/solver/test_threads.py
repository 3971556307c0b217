"""Shared loops give one result on any number of threads, and leave no thread behind."""

import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nanlasso


@pytest.mark.parametrize("l1_ratio", [1, 0.02, 0])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shared", [0, 1])
def test_sweeps_and_factors_do_not_depend_on_the_threads(l1_ratio, order, shared):
    """With a `shared` factor, columns that step at once overlap, and must step singly."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1600, 900)) + shared * rng.standard_normal((1600, 1)) + 3
    y = X @ rng.standard_normal(900)
    X, before = np.asarray(X, order=order), threading.active_count()
    one, three = (nanlasso.lasso(X, y, 0.05, l1_ratio=l1_ratio, n_threads=k) for k in (1, 3))
    assert threading.active_count() == before
    assert_array_equal(one.coef, three.coef)
    slope = X.T @ (y - X @ one.coef - one.intercept) / 1600 - 0.05 * (1 - l1_ratio) * one.coef
    bound = 0.05 * l1_ratio
    breach = np.where(one.coef, abs(slope - bound * np.sign(one.coef)), abs(slope) - bound)
    assert breach.max() < 1e-3
