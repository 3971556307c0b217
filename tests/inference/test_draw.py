import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from inference_cases import chain, hide, outcome
from numpy.testing import assert_allclose, assert_array_equal

import nanlasso
from nanlasso.covariates import AR1, Dense

TRUTH = np.array([0.8, 0, -0.6, 0])


def pooled(tables, y, family="gaussian"):
    if family == "cox":
        fits = [sm.PHReg(y[:, 0], X, y[:, 1]).fit() for X in tables]
    else:
        model = sm.OLS if family == "gaussian" else sm.Logit
        options = {} if family == "gaussian" else {"disp": 0}
        fits = [model(y, sm.add_constant(X)).fit(**options) for X in tables]
    return nanlasso.pool([f.params[-4:] for f in fits], [f.bse[-4:] for f in fits])


@pytest.mark.parametrize("family", ["gaussian", "binomial", "cox"])
def test_draws_given_y_keep_the_effects_where_y_causes_the_gaps(family):
    rng = np.random.default_rng(0)
    truth = TRUTH / 2 if family == "cox" else TRUTH  # the hazard's summaries are approximate
    X = chain(rng, 800, 4, 0.5)
    y = outcome(rng, family, X @ truth)
    severity = y[:, 1] if family == "cox" else y
    X[(rng.random(X.shape) < 0.2 + 0.4 * (severity > severity.mean())[:, None]) & (truth != 0)] = (
        np.nan
    )
    given = pooled(nanlasso.draw(X, y, family=family, n_draws=5), y, family)
    assert np.abs((given.estimate - truth) / given.se).max() < 3
    assert given.fmi[0] > 0.15
    alone = pooled(nanlasso.draw(X, n_draws=2), y, family)
    assert alone.estimate[0] < 0.75 * truth[0]


@pytest.mark.parametrize("options", [{}, {"covariates": Dense()}])
def test_each_table_has_its_own_parameters(options):
    """With 50 of 500 values seen, the mean is known to 1 / sqrt(50), not to 1 / sqrt(500)."""
    rng = np.random.default_rng(1)
    X = rng.standard_normal((500, 2))
    X[50:, 0] = np.nan
    tables = np.array(nanlasso.draw(X, n_draws=80, **options))[:, :, 0]
    mean = nanlasso.pool(tables.mean(axis=1), tables.std(axis=1) / 500**0.5)
    assert mean.se[0] == pytest.approx(X[:50, 0].std() / 50**0.5, rel=0.25)
    assert mean.fmi[0] > 0.8


@pytest.mark.parametrize("family", ["gaussian", "binomial", "cox"])
@pytest.mark.parametrize("covariates", ["auto", AR1()])
def test_a_wide_table_keeps_its_effects(family, covariates):
    rng = np.random.default_rng(0)
    X = chain(rng, 400, 120, 0.2)
    y = outcome(rng, family, X[:, :4] @ TRUTH)
    tables = nanlasso.draw(hide(rng, X, 0.3), y, family=family, covariates=covariates, n_draws=3)
    found, ideal = (
        np.mean([nanlasso.infer(table[:, :4], y, family=family).estimate for table in each], axis=0)
        for each in (tables, [X])
    )
    assert found @ TRUTH == pytest.approx(ideal @ TRUTH, rel=0.15)


def test_groups_widen_the_parameters():
    rng = np.random.default_rng(2)
    groups = np.arange(600) // 20
    X = rng.standard_normal((30, 2))[groups] + 0.2 * rng.standard_normal((600, 2))
    X[300:, 0] = np.nan
    spreads = [
        np.std([table[:, 0].mean() for table in nanlasso.draw(X, n_draws=20, groups=labels)])
        for labels in (None, groups)
    ]
    assert spreads[1] > 2 * spreads[0]


@pytest.mark.parametrize("shape", [(2000, 5), (150, 80)])
def test_gaps_are_drawn_jointly(shape):
    rng = np.random.default_rng(3)
    X = chain(rng, *shape, 0.8)
    lost = np.arange(len(X)) % 2 == 0
    X[lost, :2] = np.nan
    drawn = np.vstack([table[lost, :2] for table in nanlasso.draw(X, n_draws=5)])
    assert_allclose(np.cov(drawn.T), [[1, 0.8], [0.8, 1]], atol=0.2)


def clinic(n):
    rng = np.random.default_rng(4)
    z = chain(rng, n, 7, 0.7)
    full = pd.DataFrame(
        {
            "skewed": np.exp(z[:, 0]),
            "stage": pd.cut(z[:, 1], [-9, -0.5, 0.5, 9], labels=["I", "II", "III"]),
            "normal": z[:, 2],
            "smoker": (z[:, 3] > 1).astype(float),
            "share": 1 / (1 + np.exp(-2 * z[:, 4])),
            "visits": rng.poisson(np.exp(z[:, 5] + 1)).astype(float),
            "insured": pd.Categorical(np.where(z[:, 6] > 0, "yes", "no")),
        },
        index=np.arange(n) * 2,
    )
    return full, full.mask(rng.random(full.shape) < 0.3)


@pytest.mark.parametrize("options", [{}, {"groups": np.arange(1200)}])
def test_draws_look_like_their_columns(options):
    full, X = clinic(1200)
    before = X.copy()
    for table in nanlasso.draw(X, n_draws=2, **options):
        pd.testing.assert_frame_equal(table.mask(X.isna()), before)
        assert not table.isna().any(axis=None)
        assert table["skewed"].min() >= 0
        assert table["share"].between(0, 1).all()
        assert set(table["smoker"]) == {0, 1}
        assert (table["visits"] % 1 == 0).all()
        for column in ("skewed", "smoker", "share", "visits"):
            assert table[column].mean() == pytest.approx(full[column].mean(), rel=0.12)
        shares = [each["stage"].value_counts(normalize=True, sort=False) for each in (table, full)]
        assert_allclose(*shares, atol=0.06)
        steps = [each.groupby("stage", observed=True)["normal"].mean() for each in (table, full)]
        assert_allclose(*steps, atol=0.13)
    pd.testing.assert_frame_equal(X, before)


def test_a_polars_frame_comes_back_as_one():
    X = pl.DataFrame({"a": [1.5, None, 0.2, 3.1] * 10, "b": np.arange(40.0) % 7})
    (table,) = nanlasso.draw(X, n_draws=1)
    assert isinstance(table, pl.DataFrame)
    assert table.columns == ["a", "b"]
    assert table["a"].null_count() == 0


def test_draws_extrapolate_to_rows_unlike_any_observed():
    rng = np.random.default_rng(5)
    X = chain(rng, 3000, 3, 0.8) + 3
    young = X[:, 0] < 3.3
    truth, X[young, 1] = X[young, 1].mean(), np.nan
    means = [table[young, 1].mean() for table in nanlasso.draw(X, n_draws=8)]
    assert np.mean(means) == pytest.approx(truth, abs=0.12)


@pytest.mark.parametrize("censored", ["auto", "low"])
def test_draws_keep_below_a_limit(censored):
    X = np.exp(chain(np.random.default_rng(6), 400, 4, 0.7) / 2)
    below = X < 0.8
    for table in nanlasso.draw(np.where(below, np.nan, X), n_draws=2, censored=censored):
        assert np.mean(table[below] <= 0.82) >= (1 if censored == "auto" else 0.9)
        assert table.min() >= 0


@pytest.mark.parametrize("shape", [(300, 30), (40, 30)])
def test_the_seed_alone_decides(shape):
    rng = np.random.default_rng(7)
    X = hide(rng, chain(rng, *shape, 0.5), 0.2)
    one, two = (nanlasso.draw(X, n_draws=5, n_threads=count) for count in (1, 2))
    assert_array_equal(one, two)
    assert not np.array_equal(one[0], one[1])
    assert not np.array_equal(one[0], nanlasso.draw(X, n_draws=1, random_state=1)[0])


@pytest.mark.parametrize("n", [3, 200])
def test_awkward_columns(n):
    rng = np.random.default_rng(8)
    X = rng.standard_normal((n, 5)) * [1, 1e-8, 1, 1, 1] + [1e9, 0, 0, 0, 0]
    X[:, 2], X[:, 3], X[:, 4] = 0.1, np.nan, X[:, 1] * 1e8
    X[::3, 1:3] = np.nan
    with pytest.warns(nanlasso.DataWarning, match="empty"):
        (table,) = nanlasso.draw(X, n_draws=1)
    assert (table[:, 2] == 0.1).all()
    assert_array_equal(np.isnan(table).any(axis=0), np.arange(5) == 3)
    assert n == 3 or np.abs(table[:, 1] * 1e8 - X[:, 4]).max() < 0.1


def test_a_complete_table_is_copied():
    X = np.random.default_rng(9).standard_normal((10, 3))
    tables = nanlasso.draw(X, n_draws=2)
    assert_array_equal(tables, [X, X])
    assert not np.shares_memory(tables[0], X)


def test_refusals():
    X = np.ones((10, 2))
    with pytest.raises(ValueError, match="n_draws"):
        nanlasso.draw(X, n_draws=0)
    with pytest.raises(ValueError, match="9"):
        nanlasso.draw(X, np.arange(9))


def test_a_level_that_is_never_seen_beside_a_column_gets_plausible_draws():
    rng = np.random.default_rng(0)
    habit = rng.choice(["never", "light", "heavy"], 600).astype(object)
    habit[0] = "extreme"
    X = pd.DataFrame({"habit": habit, "smokes": habit != "never"})
    X["height"] = np.where(np.arange(600) % 4, rng.normal(70, 3, 600), np.nan)
    heights = np.array([table.height[0] for table in nanlasso.draw(X, n_draws=40)])
    assert np.abs(heights - 70).max() < 15
    assert heights.std() > 2


def test_skewed_columns_that_are_missing_together_stay_in_their_range():
    rng = np.random.default_rng(1)
    weight = 40 + rng.gamma(3, 13, 2000)
    X = np.column_stack([weight, weight / 3 + rng.normal(size=2000), rng.normal(size=2000)])
    X[:800, :2] = np.nan
    drawn = np.array(nanlasso.draw(X, n_draws=5))[:, :800, 0]
    assert drawn.min() >= weight.min()
    assert drawn.mean() == pytest.approx(weight.mean(), abs=1.5)
