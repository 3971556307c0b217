import numpy as np
import pytest
from reference_gaussian import conditional_mean, error, with_gaps

from nanlasso import simulate
from nanlasso.covariates import AR1, Gaussian


@pytest.mark.parametrize("phi", [0.0, 1e-200, 0.8, -0.6, 0.999])
def test_a_known_phi_gives_the_conditional_mean(phi):
    X = with_gaps(3 + simulate.ar1(60, phi).sample(200), 0.6)
    model = AR1(phi).fit(X)
    mean, scale = model.distribution.mean, model.distribution.scale
    lags = np.abs(np.subtract.outer(np.arange(60), np.arange(60)))
    rows = with_gaps(3 + 0.5 * simulate.ar1(60, phi).sample(6, 1), 0.5)
    rows[0], rows[1, :50], rows[2, 5:] = np.nan, np.nan, np.nan
    expected = conditional_mean(rows, phi**lags * np.outer(scale, scale), mean)
    np.testing.assert_allclose(model.impute(rows), expected, atol=1e-8)


def test_phi_is_estimated_under_block_gaps_and_unequal_columns():
    X = simulate.ar1(100, 0.8).sample(1000) * np.geomspace(1e-4, 1e4, 100) + 1e6
    X[:840, 30:70] = np.nan
    assert AR1().fit(X).correlation == pytest.approx(0.8, abs=0.01)


def test_means_and_scales_are_fitted_with_the_chain():
    design = simulate.ar1(200, 0.999)
    X = design.sample(80)
    gappy = with_gaps(X, 0.7)
    best = error(Gaussian(precision=design.precision).impute(gappy), X, gappy)
    assert error(AR1().fit(gappy).impute(gappy), X, gappy) < 1.1 * best


def test_least_squares_on_the_filled_data_is_unbiased():
    X, coef = simulate.ar1(6, 0.8).sample(60_000), np.array([1.0, 0, 0, -1, 0, 0])
    gappy = with_gaps(X, 0.7)
    ours, zeros = (
        np.linalg.lstsq(filled, X @ coef, rcond=None)[0]
        for filled in (AR1().fit(gappy).impute(gappy), np.nan_to_num(gappy))
    )
    assert np.abs(ours - coef).max() < 0.03 < 0.2 < np.abs(zeros - coef).max()


@pytest.mark.parametrize("phi", [1, -1.5, np.nan, "0.5"])
def test_a_phi_that_is_not_stationary_is_refused(phi):
    with pytest.raises(ValueError, match="phi"):
        AR1(phi)


def test_constant_columns_leave_a_chain_with_a_wrong_phi_finite():
    rng = np.random.default_rng(0)
    X = np.where(rng.random((30, 150)) < 0.05, np.nan, rng.random((30, 150)) < 0.04)
    assert np.abs(AR1(-0.99).fit(X).impute(X)).max() < 5
