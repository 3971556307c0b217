from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import Objective, regression

import nanlasso
from nanlasso._regression.refits import ANCHOR, CONCAVITY, REFITS, REWEIGHTINGS, Refitter
from nanlasso._regression.samples import RowSample
from nanlasso._solver.problem import Settings
from nanlasso.covariates import Independent


def hide(X, share, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def test_refits_agree_with_cvxpy():
    X, y, _ = regression(60, 25)
    X, y, alpha = X - X.mean(axis=0), y - y.mean(), 0.1
    sample, alphas = RowSample(X, y, np.ones(60), np.arange(60), True), np.array([alpha])
    plain = sample.problem(Settings()).sparse_path(alphas)
    refitter = Refitter(sample, plain, alphas, Settings(tol=1e-10))
    refits = {name: refitter.path(name) for name in REFITS}
    columns = refits["relaxed"].columns
    start = nanlasso.lasso(X, y, alpha).coef[columns]

    # The anchor is a set of extra rows that the plain coefficients fit exactly.
    closest = np.sort(np.corrcoef(X[:, columns].T) ** 2)[:, -2]
    anchor = np.diag(np.sqrt(ANCHOR * (X[:, columns] ** 2).sum(axis=0) / (1 - closest)))
    A, b = np.vstack([X[:, columns], anchor]), np.concatenate([y, anchor @ start])
    assert_allclose(refits["relaxed"].coefs[0], np.linalg.lstsq(A, b, rcond=None)[0], atol=1e-8)
    objective, coef = Objective(A, b, fit_intercept=False), start
    for _ in range(REWEIGHTINGS):
        slope = np.maximum(1 - np.abs(coef) * X[:, columns].var(axis=0) / (CONCAVITY * alpha), 0)
        coef = replace(objective, penalty_factor=slope).by_cvxpy(alpha * 60 / len(b))
    assert_allclose(refits["reweighted"].coefs[0], coef, atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"rule": "1se"}, {"method": "sqrt"}, {"alpha": 0.2}])
def test_debias_cuts_the_error_of_a_sparse_model(options):
    X, y, coef = regression(300, 200, correlation=0, noise=0.2)
    Z, options = hide(X, 0.2), {"covariates": Independent(), **options}
    plain, fit = nanlasso.fit(Z, y, **options), nanlasso.fit(Z, y, debias=True, **options)
    assert plain.refit is None
    assert fit.refit in ("relaxed", "reweighted")
    assert fit.variance_weighted
    assert np.linalg.norm(fit.coef - coef) < 0.5 * np.linalg.norm(plain.coef - coef)
    assert np.mean(fit.predict(Z) - y) == pytest.approx(0, abs=0.1)
    assert "imputation variance" in str(fit)


def test_the_plain_fit_stays_where_shrinkage_helps():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((150, 100))
    y = X @ rng.standard_normal(100) + 8 * rng.standard_normal(150)
    fit = nanlasso.fit(X, y, debias=True, covariates=Independent())
    assert (fit.refit, fit.variance_weighted) == ("plain", False)
    assert_array_equal(fit.coef, nanlasso.fit(X, y, covariates=Independent()).coef)


def test_debias_keeps_the_controls():
    X, y, _ = regression(200, 30, correlation=0)
    Z, kept = hide(X, 0.1), np.arange(200) >= 40
    options = {"debias": True, "l1_ratio": 0.8, "penalty_factor": np.arange(30) != 29}
    options["covariates"] = Independent().fit(Z)
    fit = nanlasso.fit(Z, np.where(kept, y, 1e6), sample_weight=kept, **options)
    assert fit.coef[29] != 0
    assert_allclose(fit.coef, nanlasso.fit(Z[kept], y[kept], **options).coef)


def test_constant_response():
    X, _, _ = regression(30, 8)
    fit = nanlasso.fit(hide(X, 0.2), np.full(30, 0.1), debias=True)
    assert (fit.refit, fit.intercept, fit.coef.any()) == ("plain", 0.1, False)
