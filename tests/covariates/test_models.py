"""What every estimated model promises."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference_gaussian import error, with_gaps

import nanlasso
from nanlasso import simulate
from nanlasso.covariates import Auto, Dense, Factor, Gaussian, Independent

each_model = pytest.mark.parametrize("cls", [Independent, Dense, Factor, Auto])
each_learner = pytest.mark.parametrize("cls", [Dense, Factor, Auto])
each_shape = pytest.mark.parametrize(("n", "p"), [(150, 20), (30, 120)])


def table(n, p, fraction=0.7):
    X = simulate.factor(p, rank=3).sample(n)
    return X, with_gaps(X, fraction)


def completed(cls, X):
    return cls().fit(X).impute(X)


@each_model
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.filterwarnings("ignore::nanlasso.DataWarning")
def test_observed_entries_come_back_bit_for_bit(cls, dtype):
    X = np.asfortranarray(table(80, 12)[1] * 1e-3 + 7, dtype=dtype)
    X[0, 0] = -0.0
    before, seen = X.copy(), ~np.isnan(X)
    filled = completed(cls, X)
    assert filled[seen].tobytes() == X[seen].astype(float).tobytes()
    assert np.isfinite(filled).all()
    np.testing.assert_array_equal(X, before)


@each_model
@each_shape
@pytest.mark.filterwarnings("ignore:A value stands far")
def test_a_batch_equals_its_rows(cls, n, p):
    X = table(n, p)[1]
    X[1, 2] = 60
    model = cls().fit(X)
    for method in (model.impute, model.conditional_std):
        np.testing.assert_allclose([method(row) for row in X[:8]], method(X)[:8], atol=1e-10)


@each_model
@each_shape
def test_results_follow_order_and_units(cls, n, p):
    X, rng = table(n, p)[1], np.random.default_rng(2)
    filled = completed(cls, X)
    moved = np.ix_(rng.permutation(n), rng.permutation(p))
    np.testing.assert_allclose(completed(cls, X[moved]), filled[moved], atol=1e-8)
    unit = 10.0 ** rng.integers(-8, 9, p) * rng.choice([-1, 1], p)
    np.testing.assert_allclose(completed(cls, X * unit) / unit, filled, atol=1e-8)
    np.testing.assert_allclose(completed(cls, X + 1e9) - 1e9, filled, atol=1e-4)


@each_model
@pytest.mark.filterwarnings("ignore::nanlasso.DataWarning")
def test_columns_that_do_not_vary_keep_their_place_and_move_nothing(cls):
    X = table(100, 10)[1]
    idle = np.full((100, 3), np.nan)
    idle[5:, 1], idle[9, 2] = 0.1, 4.0
    wider = np.hstack([X[:, :4], idle, X[:, 4:]])
    model = cls().fit(wider)
    filled = model.impute(wider)
    np.testing.assert_array_equal(filled[:, 4:7], np.tile([np.nan, 0.1, 4], (100, 1)))
    assert not model.conditional_std(wider)[:, 4:7].any()
    np.testing.assert_allclose(np.delete(filled, [4, 5, 6], axis=1), completed(cls, X), atol=1e-9)


@each_learner
def test_a_complete_table_still_teaches_conditional_means(cls):
    X, gappy = table(600, 20)
    assert error(cls().fit(X[:300]).impute(gappy[300:]), X[300:], gappy[300:]) < 0.65


@each_learner
@pytest.mark.parametrize(("n", "p"), [(300, 40), (60, 300)])
def test_training_rows_are_imputed_like_new_ones_with_honest_deviations(cls, n, p):
    X, gappy = table(2 * n, p)
    model, missing = cls().fit(gappy[:n]), np.isnan(gappy)
    errors, deviations = model.impute(gappy) - X, model.conditional_std(gappy)
    old, new = (errors[part][missing[part]].std() for part in (slice(n), slice(n, None)))
    assert old == pytest.approx(new, rel=0.05)
    assert np.std(errors[missing] / deviations[missing]) == pytest.approx(1, abs=0.12)
    assert not deviations[~missing].any()


@each_learner
def test_indicators_are_imputed_between_zero_and_one(cls):
    X = with_gaps(np.eye(5)[np.random.default_rng(0).integers(5, size=300)], 0.8)
    filled = completed(cls, X)
    assert filled.min() > -1e-12
    assert filled.max() < 1 + 1e-12


@each_learner
def test_the_thread_count_does_not_matter(cls):
    X = table(1500, 200)[1]
    one, two = (cls().fit(X, n_threads=k).impute(X, n_threads=k) for k in (1, 2))
    np.testing.assert_array_equal(one, two)


@each_learner
def test_wide_tables_need_no_square_array(cls):
    X, gappy = table(30, 6000)
    tracemalloc.start()
    filled = completed(cls, gappy)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000**2
    assert error(filled, X, gappy) < 0.75


@each_learner
@settings(max_examples=30)
@given(st.integers(1, 25), st.integers(1, 12), st.floats(0, 1), st.integers(0, 3), st.randoms())
@pytest.mark.filterwarnings("ignore::nanlasso.DataWarning")
def test_degenerate_tables_get_finite_answers(cls, n, p, fraction, kind, random):
    X = np.random.default_rng(random.getrandbits(16)).standard_normal((n, p))
    X = with_gaps([X[:, [0] * p], X > 1, np.exp(4 * X), X[[0] * n]][kind], fraction)
    model = cls().fit(X)
    assert (np.isfinite(model.impute(X)) == ~np.isnan(X).all(axis=0)).all()
    assert (model.conditional_std(X) >= 0).all()


def test_independent_is_mean_fill():
    X = table(40, 5)[1]
    model, missing = Independent().fit(X), np.isnan(X)
    np.testing.assert_allclose(model.impute(X), np.where(missing, np.nanmean(X, axis=0), X))
    np.testing.assert_allclose(model.conditional_std(X), missing * np.nanstd(X, axis=0))


def test_a_given_shrinkage_gives_that_covariance():
    X, gappy = table(200, 6)
    S = np.cov(X.T, bias=True)
    truth = Gaussian(covariance=0.7 * S + 0.3 * np.diag(S.diagonal()), mean=X.mean(axis=0))
    np.testing.assert_allclose(Dense(0.3).fit(X).impute(gappy), truth.impute(gappy), atol=1e-9)


def test_factor_finds_the_rank_or_takes_it():
    X = table(400, 40)[1]
    assert Factor().fit(X).n_factors == 3
    assert Factor(5).fit(X).describe() == "Factor (rank 5)"


@pytest.mark.parametrize(
    ("cls", "value"), [(Dense, 0), (Dense, 1), (Dense, np.nan), (Factor, 0), (Factor, 1.5)]
)
def test_bad_settings_are_refused(cls, value):
    with pytest.raises(ValueError, match="must"):
        cls(value)


def test_misuse_is_explained():
    X = table(30, 4)[1]
    with pytest.raises(ValueError, match="not fitted"):
        Dense().impute(X)
    with pytest.raises(ValueError, match="columns"):
        Dense().fit(X).impute(X[:, :3])
    with pytest.raises(ValueError, match='"auto"'):
        nanlasso.impute(X, "dense")
    with pytest.raises(TypeError, match='"auto"'):
        nanlasso.impute(X, Dense)


def test_a_fitted_model_must_match_the_columns_of_a_regression():
    X = pd.DataFrame(table(40, 3)[1], columns=["a", "b", "c"])
    with pytest.raises(ValueError, match="'d'"):
        nanlasso.fit(X.rename(columns={"c": "d"}), np.arange(40), covariates=Dense().fit(X))


def test_impute_leaves_the_callers_model_and_table_alone():
    (X, gappy), model = table(50, 6), Dense(0.2)
    np.testing.assert_array_equal(
        nanlasso.impute(gappy, model), completed(lambda: Dense(0.2), gappy)
    )
    assert repr(model) == "Dense(shrinkage=0.2)"
    assert not np.shares_memory(nanlasso.impute(X), X)
    np.testing.assert_array_equal(nanlasso.impute(X), X)
