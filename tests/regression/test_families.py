"""`fit` for binary, count and survival outcomes."""

import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit
from sklearn.metrics import log_loss, roc_auc_score

import nanlasso
from nanlasso._regression.scores import concordant_pairs
from nanlasso.covariates import Gaussian

FAMILIES = ["binomial", "poisson", "cox"]
COVARIANCE = 0.6 ** np.abs(np.subtract.outer(np.arange(6), np.arange(6)))
COEF = np.array([1.0, 0, -0.8, 0, 0.6, 0])
SIZES = {"binomial": 1.5, "poisson": 0.5, "cox": 0.8}


def draw(family, n, missing=0.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.multivariate_normal(np.zeros(6), COVARIANCE, n)
    eta = X @ COEF * SIZES[family]
    if family == "binomial":
        y = (rng.random(n) < expit(eta - 1)).astype(float)
    elif family == "poisson":
        y = rng.poisson(np.exp(eta)).astype(float)
    else:
        event, censoring = rng.exponential(np.exp(-eta)), rng.exponential(2, n)
        y = np.column_stack([np.minimum(event, censoring), event < censoring])
    return np.where(rng.random(X.shape) < missing, np.nan, X), y


@pytest.mark.parametrize("family", FAMILIES)
def test_an_unpenalised_fit_with_an_offset_agrees_with_statsmodels(family):
    X, y = draw(family, 300)
    X, offset = X * [1, 10, 0.1, 1, 1, 1] + 5, np.linspace(1, 2, 300)
    fit = nanlasso.fit(X, y, family=family, alpha=0, offset=offset, tol=1e-12)
    if family == "cox":
        peer = sm.PHReg(y[:, 0], X, y[:, 1], offset=offset, ties="efron").fit()
        assert_allclose(fit.coef, peer.params, rtol=1e-4)
        assert fit.linear_predictor(X, offset=offset).mean() == pytest.approx(0, abs=1e-9)
    else:
        kind = getattr(sm.families, family.title())()
        peer = sm.GLM(y, sm.add_constant(X), kind, offset=offset).fit()
        assert_allclose([fit.intercept, *fit.coef], peer.params, rtol=1e-4)
        assert_allclose(fit.predict(X, offset=offset), peer.fittedvalues, rtol=1e-4)
        assert fit.null_error == pytest.approx(peer.null_deviance / 300, rel=1e-6)
    with pytest.raises(ValueError, match="pass offset="):
        fit.predict(X)


def test_folds_are_scored_by_deviance_and_auc():
    X, y = draw("binomial", 300)
    labels, offset = np.arange(300) % 3, np.linspace(-1, 1, 300)
    fit = nanlasso.fit(X, y, cv=labels, offset=offset, standardize=False, tol=1e-10)
    losses, aucs, pairs = [], [], []
    for test in (labels == k for k in range(3)):
        own = nanlasso.lasso(
            X[~test], y[~test], fit.alpha, family="binomial", offset=offset[~test], tol=1e-10
        )
        risk = expit(X[test] @ own.coef + own.intercept + offset[test])
        losses.append(2 * log_loss(y[test], risk))
        aucs.append(roc_auc_score(y[test], risk))
        pairs.append(y[test].var())
    assert fit.cv.error == pytest.approx(np.mean(losses), rel=1e-4)
    assert fit.cv.auc == pytest.approx(np.average(aucs, weights=pairs), abs=1e-3)


def test_cox_folds_add_their_rows_to_the_training_risk_sets():
    X, y = draw("cox", 120)
    labels = np.arange(120) % 3
    fit = nanlasso.fit(X, y, family="cox", cv=labels, standardize=False, tol=1e-10)
    total = 0
    for train in (labels != k for k in range(3)):
        coef = nanlasso.lasso(X[train], y[train], fit.alpha, family="cox", tol=1e-10).coef
        total += sm.PHReg(y[train, 0], X[train], y[train, 1]).loglike(coef)
        total -= sm.PHReg(y[:, 0], X, y[:, 1]).loglike(coef)
    assert fit.cv.error == pytest.approx(2 * total / 120, rel=1e-4)
    assert 0.65 < fit.cv.concordance < 0.85


small = st.integers(0, 4)


@given(st.lists(st.tuples(small, st.booleans(), small, small), min_size=1, max_size=25))
def test_concordance_counts_each_ordered_pair(rows):
    time, event, risk, weight = map(np.array, zip(*rows, strict=True))
    later = (time[:, None] < time) | ((time[:, None] == time) & ~event)
    pairs = later * event[:, None] * np.outer(weight, weight)
    right = pairs * (np.sign(risk[:, None] - risk) + 1) / 2
    assert_allclose(concordant_pairs(time, event, risk, weight * 1.0), [right.sum(), pairs.sum()])


@pytest.mark.parametrize("family", FAMILIES)
def test_the_imputed_variance_keeps_coefficients_unbiased(family):
    X, y = draw(family, 30_000, 0.4, seed=1)
    fit = nanlasso.fit(X, y, family=family, alpha=0, covariates=Gaussian(covariance=COVARIANCE))
    assert_allclose(fit.coef / SIZES[family], COEF, atol=0.08)


@pytest.mark.parametrize("family", FAMILIES[:2])
def test_predictions_average_over_the_missing_entries(family):
    fit = nanlasso.fit(
        *draw(family, 500), family=family, covariates=Gaussian(covariance=COVARIANCE)
    )
    row, seen = np.array([np.nan, 2, np.nan, 0.5, np.nan, 1]), [1, 3, 5]
    slopes = np.linalg.solve(COVARIANCE[np.ix_(seen, seen)], COVARIANCE[seen])
    rest = COVARIANCE - COVARIANCE[:, seen] @ slopes
    rows = np.random.default_rng(0).multivariate_normal(row[seen] @ slopes, rest, 100_000)
    assert fit.predict(row) == pytest.approx(fit.predict(rows).mean(), rel=0.03)
    assert fit.linear_predictor(row) == pytest.approx(row[seen] @ slopes @ fit.coef + fit.intercept)


def test_survival_curves_match_the_share_that_survives():
    fit = nanlasso.fit(*draw("cox", 4000, 0.3), family="cox")
    rng = np.random.default_rng(1)
    X = rng.multivariate_normal(np.zeros(6), COVARIANCE, 20_000)
    times = np.array([0, 0.2, 1, 2.5])
    truth = np.exp(-np.exp(X @ COEF * SIZES["cox"])[:, None] * times)
    assert np.abs(fit.survival(X, times) - truth).mean() < 0.015
    X[rng.random(X.shape) < 0.6] = np.nan
    assert_allclose(fit.survival(X, times).mean(axis=0), truth.mean(axis=0), atol=0.025)
    with pytest.raises(ValueError, match="0 or more"):
        fit.survival(X[0], [-1])


def test_a_binary_outcome_in_any_form_gives_one_fit():
    X, y = draw("binomial", 200, 0.2)
    expected = nanlasso.fit(X, y)
    words = np.where(y > 0, "sick", "healthy")
    for form in (y > 0, y.astype(int), words, pd.Series(words, dtype="category")):
        fit = nanlasso.fit(X, form)
        assert fit.family == "binomial"
        assert_array_equal(fit.coef, expected.coef)
    assert "the probability of sick, against healthy" in str(fit)
    assert "Odds ratio" in str(fit)
    assert_allclose(fit.table()["odds_ratio"][:-1], np.exp(fit.table()["coef"][:-1]))
    assert_allclose(logit(fit.predict(np.ones(6))), fit.coef.sum() + fit.intercept)
    assert nanlasso.fit(X, y, method="sqrt").family == "gaussian"
    with pytest.raises(ValueError, match="squared error"):
        nanlasso.fit(X, y, method="sqrt", family="binomial")


def test_a_rare_class_is_in_every_training_fold():
    X, _ = draw("binomial", 100, 0.1)
    for seed in range(5):
        assert nanlasso.fit(X, np.arange(100) < 2, random_state=seed).converged
    with pytest.raises(ValueError, match="y has 1 in its second class"):
        nanlasso.fit(X, np.arange(100) < 1)
    with pytest.raises(ValueError, match="training rows of fold 0"):
        nanlasso.fit(X, np.arange(100) < 5, cv=np.arange(100) // 50)


def test_separation_gives_a_finite_fit_only_with_a_penalty():
    X, _ = draw("binomial", 100)
    for debias in (False, True):
        fit = nanlasso.fit(X, X[:, 0] > 0, debias=debias)
        assert np.isfinite(fit.coef).all()
        assert_array_equal(fit.predict(X) > 0.5, X[:, 0] > 0)
    with pytest.raises(ValueError, match="optimum"):
        nanlasso.fit(X, X[:, 0] > 0, alpha=0)


@pytest.mark.parametrize("family", FAMILIES)
def test_debias_cuts_the_error_of_a_sparse_model(family):
    X, y = draw(family, 600, 0.1)
    X = np.hstack([X, np.random.default_rng(1).standard_normal((600, 150))])
    truth = np.append(COEF * SIZES[family], np.zeros(150))
    plain, fit = (nanlasso.fit(X, y, family=family, debias=flag) for flag in (False, True))
    assert fit.refit != "plain"
    assert np.linalg.norm(fit.coef - truth) < 0.7 * np.linalg.norm(plain.coef - truth)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_saved_fit_predicts_the_same(family):
    X, y = draw(family, 200, 0.2)
    fit, file = nanlasso.fit(X, y, family=family, groups=np.arange(200) // 2), io.BytesIO()
    fit.save(file)
    file.seek(0)
    loaded = nanlasso.load(file)
    assert_array_equal(loaded.predict(X), fit.predict(X))
    assert str(loaded) == str(fit)


@pytest.mark.parametrize("family", FAMILIES)
def test_large_means_move_only_the_intercept(family):
    X, y = draw(family, 300, 0.2)
    near, far = (nanlasso.fit(X + shift, y, family=family) for shift in (0, 1e8))
    assert_allclose(far.coef, near.coef, atol=1e-3)
    assert_allclose(far.predict(X + 1e8), near.predict(X), rtol=1e-2)


def test_dask_names_the_families_that_it_lacks():
    X, y = draw("binomial", 100)
    for options in ({}, {"family": "poisson"}):
        with pytest.raises(ValueError, match="lacks binomial, poisson and cox"):
            nanlasso.dask.fit(X, y, **options)
    assert nanlasso.dask.fit(X, y, family="gaussian").family == "gaussian"


@pytest.mark.parametrize("effect", [-4, 3])
def test_a_rate_averages_over_a_missing_indicator(effect):
    rng = np.random.default_rng(1)
    X = np.column_stack([rng.random(6000) < 0.1, rng.standard_normal(6000)])
    y = rng.poisson(np.exp(1 + effect * X[:, 0]))
    X[rng.random(6000) < 0.3, 0] = np.nan
    fit = nanlasso.fit(X, y, family="poisson", alpha=1e-4)
    assert fit.coef[0] == pytest.approx(effect, rel=0.1)
    assert fit.predict([np.nan, 0]) == pytest.approx(np.e * (0.9 + 0.1 * np.exp(effect)), rel=0.1)


def test_an_outcome_that_does_not_vary_selects_nothing():
    X, _ = draw("poisson", 50, 0.1)
    counts = nanlasso.fit(X, np.full(50, 3), family="poisson")
    assert_allclose(counts.predict(X), 3)
    assert not counts.coef.any()
    assert not nanlasso.fit(X, np.ones((50, 2)), family="cox").coef.any()


def test_leaving_one_out_does_not_rank_a_row_by_its_folds_intercept():
    assert nanlasso.fit(np.ones((20, 1)), np.arange(20) % 2, cv=20).cv.auc == 0.5


def test_a_large_hazard_ratio_survives_missing_entries():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((3000, 2))
    y = np.column_stack([rng.exponential(np.exp(-X @ [1.5, 0.5])), np.ones(3000)])
    X[rng.random(3000) < 0.3, 0] = np.nan
    assert_allclose(nanlasso.fit(X, y, family="cox", debias=True).coef, [1.5, 0.5], atol=0.08)
