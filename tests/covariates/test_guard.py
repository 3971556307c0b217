import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference_gaussian import conditional_mean, error, with_gaps

from nanlasso import simulate
from nanlasso._kernels.gaussian.quantiles import median_and_tails
from nanlasso.covariates import AR1, Auto, Dense, Factor, Gaussian, Graph
from nanlasso.covariates._outliers.screen import screen

pytestmark = pytest.mark.filterwarnings("ignore::nanlasso.DataWarning")


def check_outliers_stay_put(cls, X, wild_values):
    gappy = with_gaps(X, 0.7)
    wild = (np.random.default_rng(1).random(X.shape) < 0.005) & ~np.isnan(gappy)
    spoiled = np.where(wild, wild_values, gappy)
    clean = cls().fit(gappy)
    limit = 1.1 * error(clean.impute(gappy), X, gappy)
    assert error(clean.impute(spoiled), X, gappy) < limit
    filled = cls().fit(spoiled).impute(spoiled)
    assert error(filled, X, gappy) < limit
    np.testing.assert_array_equal(filled[wild], spoiled[wild])


@pytest.mark.parametrize("cls", [AR1, Graph, Dense, Factor, Auto])
@pytest.mark.parametrize("value", [0, 120, 1e30])
def test_outliers_do_not_spread(cls, value):
    check_outliers_stay_put(cls, 20 + simulate.ar1(40, 0.9).sample(400), value)


@pytest.mark.parametrize("cls", [Graph, Auto])
def test_outliers_do_not_spread_among_proteins(cls, data_folder):
    X = np.load(data_folder / "mice_protein.npz")["X"]
    X = X[:, np.isnan(X).mean(axis=0) < 0.1]
    X = X[~np.isnan(X).any(axis=1)]
    for values in (0, X.mean(axis=0) + 50 * X.std(axis=0)):
        check_outliers_stay_put(cls, X, values)


@pytest.mark.parametrize("cls", [Dense, Factor])
def test_a_row_that_is_extreme_throughout_is_extrapolated(cls):
    X = simulate.factor(20, 1, 0.95).sample(300)
    row = X[np.argmax(X[:, 0])] * 5
    filled = cls().fit(X).impute(np.where(np.arange(20) == 0, np.nan, row))
    assert filled[0] == pytest.approx(row[0], rel=0.25)


def test_screening_keeps_what_other_columns_bear_out_and_rare_indicators():
    X = simulate.factor(10, 1, 0.9).sample(500)
    X[0, :4] = 20 * X[np.argmax(X[:, 0]), :4]
    X[:, 9] = np.arange(500) % 100 == 7
    assert screen(X)[0] is X
    X[1, 4] = 50
    assert np.argwhere(np.isnan(screen(X)[0])).tolist() == [[1, 4]]


def test_a_row_of_sentinels_does_not_spoil_the_others():
    X = simulate.factor(30, 3).sample(300)
    gappy = with_gaps(X, 0.7)
    spoiled = np.vstack([gappy, np.full((2, 30), -999.0)])
    clean, filled = (Auto().fit(table).impute(gappy) for table in (gappy, spoiled))
    assert error(filled, X, gappy) < 1.02 * error(clean, X, gappy)


def test_known_parameters_keep_the_textbook_formula():
    design = simulate.ar1(6)
    X = with_gaps(design.sample(50), 0.7)
    X[:, 2] = 100
    filled = Gaussian(covariance=design.covariance).fit(X).impute(X)
    np.testing.assert_allclose(filled, conditional_mean(X, design.covariance), atol=1e-9)


def test_a_giant_among_heavy_tailed_columns_keeps_its_readings():
    rng = np.random.default_rng(0)
    size = np.exp(rng.standard_normal((400, 1)))
    size[0] = 40 * size.std()
    X = np.hstack([size * rng.uniform(0.7, 1.3, (400, 8)), rng.standard_normal((400, 20))])
    gappy = with_gaps(X, 0.8)
    gappy[0] = np.where(np.arange(28) == 3, np.nan, X[0])
    assert Dense().fit(gappy).impute(gappy)[0, 3] > size[0, 0] / 3


@given(st.integers(1, 300), st.sampled_from([0.01, 1, 1e6]), st.booleans(), st.integers(0, 999))
def test_selection_finds_what_a_sort_does(n, levels, in_order, seed):
    values = np.round(levels * np.random.default_rng(seed).standard_normal(n))
    ordered, median = np.sort(values), np.median(values)
    low = ordered[(np.sum(values < median) + 5) // 10]
    high = ordered[-1 - (np.sum(values > median) + 5) // 10]
    column = np.insert(ordered if in_order else values, [0, n // 2], np.nan)
    assert median_and_tails(column[None])[:, 0].tolist() == [n, median, low, high]


@pytest.mark.parametrize("cls", [AR1, Graph, Dense, Factor])
def test_the_largest_doubles_give_finite_imputations_even_in_a_column_with_no_fences(cls):
    X = with_gaps(simulate.ar1(12, 0.9).sample(200), 0.7)
    huge = np.sign(X) * 1.7e308
    X[8:, 5] = np.nan
    assert np.isfinite(cls().fit(X).impute(huge)).all()


def test_a_model_with_no_guard_refuses_a_value_that_would_overflow():
    with pytest.raises(ValueError, match="column 2 that is over 1e"):
        Gaussian(precision=simulate.ar1(3).precision).impute([[0, np.nan, -1.7e308]])
