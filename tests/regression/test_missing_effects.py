import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import nanlasso
from nanlasso.covariates import Independent


def table(seed, shift, n=1500):
    """Rows that lack the fourth and fifth columns have y higher by `shift`."""
    rng = np.random.default_rng(seed)
    X, silent = rng.standard_normal((n, 8)), rng.random(n) < 0.25
    y = X[:, 0] - X[:, 1] + shift * silent + rng.standard_normal(n)
    X[silent, 3:5] = np.nan
    X[rng.random(n) < 0.2, 6] = np.nan
    return pd.DataFrame(X, columns=list("abcdefgh")), y, silent


def test_a_gap_that_predicts_y_shifts_the_prediction_and_not_the_coefficients():
    (X, y, _), (new, truth, silent) = table(0, 1.5), table(1, 1.5, 5000)
    fit = nanlasso.fit(X, y)
    assert_allclose(fit.missing_effects, [0, 0, 0, 0.75, 0.75, 0, 0, 0], atol=0.1)
    assert_allclose(fit.coef, [1, -1, 0, 0, 0, 0, 0, 0], atol=0.12)
    errors = fit.predict(new) - truth
    assert_allclose([errors[silent].mean(), errors[~silent].mean()], 0, atol=0.12)
    assert fit.cv.error == pytest.approx(np.mean(errors**2), rel=0.1)
    filled = fit.covariates.impute(new).to_numpy()
    shifts = new.isna().to_numpy() @ fit.missing_effects
    assert_allclose(fit.predict(new), filled @ fit.coef + fit.intercept + shifts)
    assert {"d", "e"} <= set(fit.missingness.informative)
    assert "a gap shifts the prediction by +0." in str(fit)


def test_random_gaps_get_no_effect():
    fits = [nanlasso.fit(*table(seed, 0, 300)[:2], covariates=Independent()) for seed in range(40)]
    assert not any(fit.missing_effects.any() for fit in fits)


def test_an_effect_of_the_number_of_gaps_is_shared_by_all_columns():
    rng = np.random.default_rng(0)
    X, rates = rng.standard_normal((200, 300)), rng.uniform(0.1, 0.4, 200)
    y = X[:, 0] + 10 * rates + 0.5 * rng.standard_normal(200)
    X[:, 1:][rng.random((200, 299)) < rates[:, None]] = np.nan
    fit = nanlasso.fit(X, y, covariates=Independent().fit(X))
    assert fit.missing_effects[0] == 0
    assert_allclose(fit.missing_effects[1:] * 299, 10, rtol=0.35)


def test_the_reported_scores_include_the_effects():
    (X, y, _), (new, truth, _) = table(0, 3), table(1, 3, 5000)
    assert nanlasso.fit(X, y).sigma == pytest.approx(1, abs=0.07)
    fit = nanlasso.fit(X, y > 1)
    assert fit.cv.auc == pytest.approx(roc_auc_score(truth > 1, fit.predict(new)), abs=0.02)


@pytest.mark.parametrize("options", [{"rule": "1se"}, {"rule": "1se", "l1_ratio": 0.1}])
def test_shrinkage_is_not_taken_for_an_effect(options):
    for rng in map(np.random.default_rng, range(4)):
        X = rng.standard_normal((2000, 10))
        X[:, 1] = 0.8 * X[:, 0] + 0.6 * X[:, 1]
        y = X[:, 0] + X[:, 1] + rng.standard_normal(2000)
        X[X[:, 0] < 0, 1] = np.nan
        assert not nanlasso.fit(X, y, **options).missing_effects.any()
