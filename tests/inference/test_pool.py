import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import nanlasso

ESTIMATES = np.array([[1.0, 5.0], [1.4, 5.1], [0.7, 4.8], [1.2, 5.0], [0.9, 5.2]])
ERRORS = np.array([[0.3, 1.0], [0.35, 1.1], [0.28, 0.9], [0.31, 1.0], [0.33, 1.2]])


@pytest.mark.parametrize("df", [None, 20])
def test_rubins_rules_as_van_buuren_gives_them(df):
    within, between = (ERRORS**2).mean(axis=0), ESTIMATES.var(axis=0, ddof=1)
    total, r = within + 1.2 * between, 1.2 * between / within
    freedom = 4 * (1 + 1 / r) ** 2
    if df:
        observed = (df + 1) / (df + 3) * df / (1 + r)
        freedom = freedom * observed / (freedom + observed)
    pooled = nanlasso.pool(ESTIMATES, ERRORS, df=df, level=0.9)
    assert_allclose(pooled.se, total**0.5)
    assert_allclose(pooled.df, freedom)
    assert_allclose(pooled.fmi, (r + 2 / (freedom + 3)) / (r + 1))
    interval = stats.t.interval(0.9, freedom, ESTIMATES.mean(axis=0), total**0.5)
    assert_allclose([pooled.lower, pooled.upper], interval)
    assert_allclose(pooled.p_value, 2 * stats.t.sf(pooled.estimate / pooled.se, freedom))
    assert "Missing information" in str(pooled)


def test_draws_that_agree_give_the_complete_data_interval():
    for df, law in ((None, stats.norm()), (7, stats.t(7))):
        pooled = nanlasso.pool([0.1] * 3, [2.0] * 3, df=df)
        assert_allclose(pooled.upper, 0.1 + 2 * law.ppf(0.975))
        assert pooled.fmi == 0
    exact = nanlasso.pool([[3, 0]] * 2, np.zeros((2, 2)))
    assert_allclose([exact.lower, exact.p_value], [[3, 0], [0, 1]])


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_results_scale(scale):
    pooled = nanlasso.pool(ESTIMATES * scale, ERRORS * scale)
    assert_allclose(pooled.upper / scale, nanlasso.pool(ESTIMATES, ERRORS).upper)


def test_labels_name_and_match_the_quantities():
    estimates = [pd.Series(row, ["age", "bmi"]) for row in ESTIMATES]
    estimates[2] = estimates[2][::-1]
    pooled = nanlasso.pool(estimates, pd.DataFrame(ERRORS[:, ::-1], columns=["bmi", "age"]))
    assert pooled.feature_names == ("age", "bmi")
    assert_allclose(pooled.upper, nanlasso.pool(ESTIMATES, ERRORS).upper)


@pytest.mark.parametrize(
    ("estimates", "errors", "message"),
    [
        (ESTIMATES[:1], ERRORS[:1], "2 draws or more"),
        (ESTIMATES, ERRORS.T, "shape"),
        (ESTIMATES, -ERRORS, "standard_errors is -0.3 in draw 0"),
        ([1, np.nan], [1, 1], "estimates is nan in draw 1"),
        ([[1, 2], [1]], ERRORS, "same count"),
        ([pd.Series({"a": 1}), pd.Series({"b": 1})], [1, 1], "other labels"),
    ],
)
def test_refusals(estimates, errors, message):
    with pytest.raises(ValueError, match=message):
        nanlasso.pool(estimates, errors)
