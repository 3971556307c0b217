"""The forms that wide tables take: they keep only a covariance, and give its variances cheaply."""

import numpy as np
import pytest
from reference_gaussian import with_gaps

from nanlasso import simulate
from nanlasso._util.linalg import principal_rows
from nanlasso.covariates import Dense, Graph
from nanlasso.covariates._laws import plugin
from nanlasso.covariates._laws.low_rank import LowRankLaw


def likeness(stored, X):
    """The greatest correlation between a stored row and a training row."""
    return np.abs(np.corrcoef(stored, X - X.mean(axis=0))[: len(stored), len(stored) :]).max()


@pytest.mark.parametrize("shape", [(6, 20), (20, 6)])
def test_principal_rows_depend_only_on_the_cross_product(shape):
    rng = np.random.default_rng(0)
    A, rotation = rng.standard_normal(shape), np.linalg.qr(rng.standard_normal((shape[0],) * 2))[0]
    B = principal_rows(A)[1]
    np.testing.assert_allclose(B.T @ B, A.T @ A, atol=1e-10)
    np.testing.assert_allclose(principal_rows(rotation @ A)[1], B, atol=1e-10)


def test_two_tables_with_one_covariance_give_one_dense_law():
    """So nothing in it can tell which rows it came from."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 400))
    X -= X.mean(axis=0)
    basis = np.linalg.svd(X, full_matrices=False)[0][:, :59]
    other = basis @ np.linalg.qr(rng.standard_normal((59, 59)))[0] @ basis.T @ X
    stored = []
    for table in (X, other):
        fitted = Dense(0.3).fit(table).distribution
        V = fitted.law.V[:, np.argsort(fitted.columns)]
        stored.append(V)
        assert likeness(V, table) < 0.7
    np.testing.assert_allclose(*stored, atol=1e-6)


def test_the_wide_plugin_table_keeps_the_covariance_and_no_row(monkeypatch):
    X = with_gaps(np.random.default_rng(0).standard_normal((60, 200)), 0.9)
    square = Graph(bandwidth=1, estimator="plugin").fit(X)
    monkeypatch.setattr(plugin, "LARGEST_TABLE", 10)
    wide = Graph(bandwidth=1, estimator="plugin").fit(X)
    np.testing.assert_allclose(wide.impute(X), square.impute(X), atol=1e-9)
    assert likeness(wide.distribution.law.table.T, np.nan_to_num(X)) < 0.7
    assert Graph(bandwidth=1, estimator="plugin").fit(X[:, :20]).distribution.law.square


@pytest.mark.parametrize("fraction", [0.0, 0.2, 0.5])
def test_variances_of_high_rank_are_within_a_few_percent(fraction):
    W = simulate.factor(600, 20).sample(200) / np.sqrt(200)
    covariance = W.T @ W + 0.2 * np.eye(600)
    missing = np.isnan(with_gaps(np.zeros((3, 600)), fraction))
    found = LowRankLaw.from_rows(np.full(600, 0.2), W).variances(missing)
    for row, gaps in zip(found, missing, strict=True):
        exact = np.linalg.inv(np.linalg.inv(covariance)[np.ix_(gaps, gaps)]).diagonal()
        np.testing.assert_allclose(np.sqrt(row[gaps]), np.sqrt(exact), rtol=0.08)
        assert row[gaps].mean() == pytest.approx(exact.mean(), rel=0.02)
