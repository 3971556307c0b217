import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nanlasso import simulate

DESIGNS = {
    "independent": simulate.independent(6),
    "ar1": simulate.ar1(7, -0.6),
    "one column": simulate.ar1(1, 0.6),
    "banded": simulate.banded(9),
    "grid": simulate.grid(3, 4),
    "hub": simulate.hub(9, 0.7, n_hubs=2),
    "factor": simulate.factor(8, 2),
}


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_samples_have_the_stated_covariance(design):
    X = design.sample(100_000)
    truth = design.covariance
    assert_allclose(X.T @ X / len(X), truth, atol=0.02 * truth.max())
    assert_allclose(design.precision @ truth, np.eye(len(truth)), atol=1e-12)


def test_designs_are_the_papers():
    lags = abs(np.subtract.outer(np.arange(8), np.arange(8)))
    assert_allclose(simulate.ar1(8, 0.7).covariance, 0.7**lags / (1 - 0.7**2))
    assert_allclose(simulate.banded(8).precision.toarray(), np.where(lags <= 3, 0.25**lags, 0))
    assert_array_equal(simulate.banded(8).adjacency.toarray(), (lags > 0) & (lags <= 3))
    assert_array_equal(simulate.coefficients(1200), np.arange(1200) < 35)


def test_hubs_have_unit_variance_and_the_given_correlation():
    covariance = simulate.hub(7, 0.6, n_hubs=2).covariance
    assert_allclose(covariance.diagonal(), 1)
    assert_allclose(covariance[0, 1:], [0, 0.6, 0, 0.6, 0, 0.6], atol=1e-15)


def test_wide_designs_need_no_square_matrix():
    assert simulate.banded(100_000).sample(2).shape == (2, 100_000)


def test_one_seed_gives_repeatable_and_unrelated_parts():
    problem = simulate.regression(5000, 1, observed_fraction=0.7)
    assert_array_equal(problem.X, simulate.regression(5000, 1, observed_fraction=0.7).X)
    noise = problem.y - problem.complete @ problem.coef
    parts = [problem.complete[:, 0], noise, np.isnan(problem.X[:, 0])]
    assert_allclose(np.corrcoef(parts), np.eye(3), atol=0.05)
    assert (problem.y != simulate.regression(5000, 1, random_state=1).y).all()


def test_masks():
    rates = simulate.mcar_mask((20_000, 2), [0.9, 0.4]).mean(axis=0)
    assert_allclose(rates, [0.1, 0.6], atol=0.01)
    blocks = simulate.block_mask((5000, 7), 0.7, width=3)
    assert_array_equal(blocks, blocks[:, [0, 0, 0, 3, 3, 3, 6]])
    assert blocks.mean() == pytest.approx(0.3, abs=0.02)
    X = simulate.independent(3).sample(1000)
    assert_array_equal(simulate.value_mask(X, 0.8), np.quantile(X, 0.8, axis=0) < X)
    assert X[simulate.value_mask(X, 0.8, -0.5)].mean() == pytest.approx(-0.7, abs=0.1)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: simulate.ar1(5, 1.0), "phi"),
        (lambda: simulate.banded(50, 0.95).sample(2), "positive definite"),
        (lambda: simulate.independent(0), "one column"),
        (lambda: simulate.mcar_mask((2, 2), 70), "observed_fraction"),
        (lambda: simulate.coefficients(3, 4), "sparsity"),
    ],
)
def test_bad_settings_are_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
