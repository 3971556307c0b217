import numpy as np
import pytest
from reference_gaussian import with_gaps

from nanlasso import impute
from nanlasso._util.moments import column_moments, standardised
from nanlasso.covariates import AR1, Auto, Dense, Graph, Independent

X = with_gaps(np.random.default_rng(0).standard_normal((60, 6)), 0.7)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("view", [np.asarray, np.asfortranarray, lambda A: A[::-2, ::2]])
def test_moments_are_those_of_the_observed_entries(dtype, view):
    values = view(X.astype(dtype))
    moments, exact = column_moments(values), values.astype(float)
    np.testing.assert_array_equal(moments.count, np.sum(~np.isnan(exact), axis=0))
    np.testing.assert_allclose(moments.mean, np.nanmean(exact, axis=0), atol=1e-14)
    np.testing.assert_allclose(moments.scale, np.nanstd(exact, axis=0), rtol=1e-13)


@pytest.mark.parametrize(("shift", "unit"), [(1e9, 1), (0, 1e-8), (0, 1e-200), (0, 1e200)])
def test_extreme_units_cost_no_digits(shift, unit):
    moments = column_moments(X * unit + shift)
    np.testing.assert_allclose(moments.scale / unit, np.nanstd(X, axis=0), rtol=1e-6)
    np.testing.assert_allclose((moments.mean - shift) / unit, np.nanmean(X, axis=0), atol=1e-6)


def test_columns_that_do_not_vary_have_no_scale():
    values = np.full((7, 3), np.nan)
    values[:, 1], values[4, 2] = 0.1, -3.0
    moments = column_moments(values)
    assert moments.mean.tolist() == [0, 0.1, -3]
    assert moments.scale.tolist() == [0, 0, 0]
    assert np.isnan(standardised(values, moments.mean, moments.scale)).all()


@pytest.mark.parametrize("view", [np.asarray, np.asfortranarray, lambda A: A.astype(np.float32)])
def test_a_table_of_many_blocks_has_the_same_moments(view):
    values = view(with_gaps(np.random.default_rng(0).standard_normal((2000, 301)), 0.7))
    moments, exact = column_moments(values), values.astype(float)
    np.testing.assert_array_equal(moments.high, np.nanmax(exact, axis=0))
    np.testing.assert_allclose(moments.scale, np.nanstd(exact, axis=0), rtol=1e-12)


@pytest.mark.parametrize("cls", [Independent, AR1, Graph, Dense, Auto])
def test_values_are_imputed_up_to_the_limit_and_refused_past_it(cls):
    signs = np.sign(X)
    expected = impute(signs, cls())
    np.testing.assert_allclose(impute(signs * 1e306, cls()) / 1e306, expected, atol=1e-6)
    with pytest.raises(ValueError, match=r"size 1.7e\+308 in column 0"):
        impute(signs * 1.7e308, cls())
