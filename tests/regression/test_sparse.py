"""`fit` on a scipy sparse matrix, against mean fill on the same table made dense."""

import io
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit

import nanlasso
from nanlasso.covariates import Dense, Independent


def table(family, missing=0.05):
    rng = np.random.default_rng(0)
    X = rng.exponential(size=(200, 30)) * (rng.random((200, 30)) < 0.3)
    X[:, 5], X[:, 6], X[:, 7] = 0, 0.1, rng.normal(50, 1, 200)
    eta = X[:, 0] - X[:, 1] + 0.5 * (X[:, 7] - 50)
    y = {
        "gaussian": eta + rng.standard_normal(200),
        "binomial": rng.random(200) < expit(eta),
        "poisson": rng.poisson(np.exp(eta / 3)),
        "cox": np.column_stack([rng.exponential(np.exp(-eta)), rng.random(200) < 0.8]),
    }[family]
    return np.where(rng.random(X.shape) < missing, np.nan, X), y


@pytest.mark.parametrize(
    "options",
    [
        {"family": "gaussian"},
        {"family": "gaussian", "method": "sqrt"},
        {"family": "gaussian", "debias": True, "sample_weight": np.arange(200) % 3},
        {"family": "gaussian", "fit_intercept": False, "standardize": False},
        {"family": "binomial"},
        {"family": "poisson", "debias": True},
        {"family": "cox"},
    ],
    ids=str,
)
def test_the_dense_result(options):
    X, y = table(options["family"])
    ours = nanlasso.fit(sparse.csr_array(X), y, tol=1e-10, **options)
    dense = nanlasso.fit(X, y, covariates=Independent(), tol=1e-10, **options)
    # The attenuated rows of a logistic or Cox fit depend a little on where X is centred.
    close = 4e-2 if ours.family in ("binomial", "cox") else 1e-5
    assert_allclose(ours.coef, dense.coef, atol=close)
    assert_allclose(ours.missing_rates, dense.missing_rates)
    assert_allclose(
        ours.predict(sparse.coo_matrix(X)), dense.predict(X), atol=close, rtol=5 * close
    )
    assert_allclose(ours.predict(sparse.csc_array(X)), ours.predict(X))
    assert "a stored NaN gets its column's mean" in str(ours)


def test_a_dense_model_predicts_sparse_rows():
    X, y = table("binomial", 0.01)
    fit = nanlasso.fit(X, y, covariates=Dense())
    assert_allclose(fit.predict(sparse.csr_array(X)), fit.predict(X))
    with pytest.raises(ValueError, match="has 29 columns"):
        fit.predict(sparse.csr_array(X[:, 1:]))


def test_the_callers_matrix_is_kept_and_the_fit_is_saved():
    X, y = table("gaussian")
    matrix, file = sparse.csc_array(X), io.BytesIO()
    fit = nanlasso.fit(matrix, y)
    assert_allclose(matrix.toarray(), X, rtol=0)
    fit.save(file)
    file.seek(0)
    assert_allclose(nanlasso.load(file).predict(matrix), fit.predict(matrix), rtol=0)
    with pytest.raises(ValueError, match="toarray"):
        nanlasso.fit(matrix, y, covariates=Dense())


def test_nothing_is_made_dense():
    rng = np.random.default_rng(0)
    places = rng.integers(20_000, size=100_000), rng.integers(20_000, size=100_000)
    X = sparse.csc_array((rng.random(100_000), places), shape=(20_000, 20_000))
    y = X[:, :50] @ np.full(50, 20.0) + rng.standard_normal(20_000)
    tracemalloc.start()
    fit = nanlasso.fit(X, y)
    fit.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert np.count_nonzero(fit.coef[:50]) > 40
