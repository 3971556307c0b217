"""Each family's reading of y, and its deviance and derivatives against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal

from nanlasso._solver.families import Binomial, Cox, Poisson, read_family


def survival(seed, n=60, p=3):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    y = np.column_stack([rng.integers(0, 12, n), rng.random(n) < 0.7]).astype(float)
    return rng, X, y, rng.standard_normal(p)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cox_agrees_with_statsmodels(ties):
    _, X, y, coef = survival(0)
    model, family = sm.PHReg(y[:, 0] + 1, X, y[:, 1], ties=ties), Cox(ties)
    deviances = family.deviance(y, np.column_stack([X @ coef, 0 * y[:, 0]]))
    assert_allclose(np.diff(deviances) * len(y) / 2, model.loglike(coef) - model.loglike(0 * coef))
    assert_allclose(X.T @ family.score(y, X @ coef), model.score(coef))
    assert_allclose(family.score_residuals(X, y, X @ coef).sum(axis=0), model.score(coef))
    root = family.hessian_root(X, y, X @ coef)
    assert_allclose(root.T @ root, -model.hessian(coef))


@pytest.mark.parametrize("family", [Binomial(), Poisson(), Cox("efron"), Cox("breslow")])
def test_weighted_derivatives_are_those_of_the_deviance(family):
    rng, X, y, coef = survival(1)
    y = y if family.name == "cox" else y[:, int(family.name == "binomial")]
    weights, steps = rng.integers(0, 4, len(y)) / 2, 1e-5 * np.eye(3)

    def loss(c):
        return family.deviance(y, X @ c, weights) * weights.sum() / 2

    def score(c):
        return X.T @ (weights * family.score(y, X @ c, weights))

    def slopes(function):
        return np.array([function(coef - h) - function(coef + h) for h in steps]) / 2e-5

    assert_allclose(slopes(loss), score(coef), rtol=1e-6)
    assert_allclose(family.score_residuals(X, y, X @ coef, weights).sum(axis=0), score(coef))
    root = family.hessian_root(X, y, X @ coef, weights)
    assert_allclose(root.T @ root, slopes(score), rtol=1e-6)


def test_breslows_score_residuals_are_the_slopes_in_the_weights():
    _, X, y, coef = survival(2)
    family = Cox("breslow")

    def score(weights):
        return X.T @ (weights * family.score(y, X @ coef, weights))

    slopes = [(score(1 + h) - score(1 - h)) / 2e-5 for h in 1e-5 * np.eye(len(y))]
    assert_allclose(family.score_residuals(X, y, X @ coef), slopes, atol=1e-6)


def test_the_baseline_hazard_is_breslows():
    _, X, y, coef = survival(3)
    times, log_hazard = Cox("breslow").baseline_hazard(y, X @ coef)
    steps = [y[y[:, 0] == t, 1].sum() / np.exp(X @ coef)[y[:, 0] >= t].sum() for t in times]
    assert_array_equal(times, np.unique(y[y[:, 1] == 1, 0]))
    assert_allclose(np.exp(log_hazard), np.cumsum(steps))


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        ([False, True, None, True], (False, True)),
        (np.array([0, 1, np.nan, 1]), (0, 1)),
        (["no", "yes", None, "yes"], ("no", "yes")),
        (pd.Series([False, True, pd.NA, True], dtype="boolean"), (False, True)),
        (pd.Series(pd.Categorical(["well", "ill", None, "ill"], ["well", "ill"])), ("well", "ill")),
        (pd.Series(pd.Categorical([1, 2, None, 2])), (1, 2)),
    ],
)
def test_two_classes_are_read_however_they_are_held(y, classes):
    outcome = read_family("auto", y=y).read(y, None, 4, allow_missing=True)
    assert_array_equal(outcome.values, [0, 1, np.nan, 1])
    assert outcome.classes == classes
    with pytest.raises(ValueError, match=r"row 2.*nanlasso\.fit"):
        Binomial().read(y, None, 4)


@pytest.mark.parametrize("y", [[1, 2, 2], [0.0, 0.0, 0.0], [0, 0.5, 1], ["1.5", "2", "2"]])
def test_other_numbers_are_gaussian(y):
    assert read_family("auto", y=y).name == "gaussian"


@pytest.mark.parametrize(
    ("family", "y", "message"),
    [
        ("auto", ["a", "b", "c"], "3 different values"),
        ("auto", ["1.5", "?", "2"], "'?' in row 1"),
        ("auto", np.ones((3, 2)), 'family="cox"'),
        ("auto", [True] * 3, "one class"),
        ("binomial", [0, 1, np.inf], "infinity in row 2"),
        ("poisson", [0, -1, 2], "count -1 in row 1"),
        ("poisson", [0, 0, 0], "0 counts above 0"),
        ("cox", [1, 2, 3], "two columns"),
        ("cox", [[1, 1], [-2, 1], [3, 0]], "time -2 in row 1"),
        ("cox", [[1, 1], [2, 2], [3, 0]], "event 2 in row 1"),
        ("cox", [[1, 0], [2, 0], [3, 0]], "0 events"),
        ("gamma", [1, 2, 3], "family must be"),
    ],
)
def test_a_wrong_y_is_named(family, y, message):
    def read():
        chosen = read_family(family, y=y)
        chosen.check(chosen.read(y, None, 3).values)

    with pytest.raises(ValueError, match=message):
        read()
