import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference import Objective, regression

import nanlasso


@pytest.mark.parametrize("solver", ["auto", "cd"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"fit_intercept": False},
        {"l1_ratio": 0.5},
        {"sample_weight": np.arange(50) % 3, "penalty_factor": np.arange(120) % 50 / 25 + 0.0},
    ],
)
def test_agrees_with_cvxpy(options, solver):
    X, y, _ = regression(50, 120)
    objective = Objective(X, y, **options)
    result = nanlasso.sqrt_lasso(X, y, 0.2, solver=solver, **options)
    best = objective.sqrt(objective.by_cvxpy(0.2, root=True), 0.2)
    assert objective.sqrt(result.coef, 0.2) == pytest.approx(best, abs=1e-6)
    assert result.sigma == pytest.approx(objective.sqrt(result.coef, 0), abs=1e-9)
    assert result.converged


@given(
    n=st.integers(3, 60),
    p=st.integers(1, 150),
    alpha=st.sampled_from([1e-4, 0.01, 0.05, 0.2, 2]),
    noise=st.sampled_from([0, 1e-9, 1e-5, 1]),
    seed=st.integers(0, 1000),
)
def test_optimal_whether_or_not_the_residual_vanishes(n, p, alpha, noise, seed):
    X, y, _ = regression(n, p, seed, noise=noise)
    objective = Objective(X, y)
    result = nanlasso.sqrt_lasso(X, y, alpha)
    excess = objective.sqrt(result.coef, alpha) - objective.sqrt(
        objective.by_cvxpy(alpha, True), alpha
    )
    assert result.converged
    assert excess / np.linalg.norm(objective.b) <= result.gap + 1e-11
    if result.sigma > 1e-3:
        assert objective.sqrt_gap(result.coef, alpha) <= result.gap + 1e-9


def test_noiseless_response_is_recovered_exactly():
    X, y, coef = regression(100, 500, correlation=0, noise=0)
    result = nanlasso.sqrt_lasso(X, y)
    assert_allclose(result.coef, coef, atol=1e-9)
    assert result.sigma < 1e-10


@pytest.mark.parametrize("noise", [0.01, 1])
def test_default_penalty_estimates_the_noise(noise):
    X, y, _ = regression(400, 800, correlation=0, noise=noise)
    assert nanlasso.sqrt_lasso(X, y).sigma == pytest.approx(noise, rel=0.12)


def test_default_penalty_follows_the_scale_of_the_data():
    X, y, _ = regression(60, 90)
    scaled = nanlasso.sqrt_lasso(1e-6 * X, 1e5 * y)
    assert_allclose(scaled.coef / 1e11, nanlasso.sqrt_lasso(X, y).coef, atol=1e-6)


def test_one_column():
    X, y, coef = regression(200, 1, noise=0.1)
    assert_allclose(nanlasso.sqrt_lasso(X, y).coef, coef, atol=0.03)
