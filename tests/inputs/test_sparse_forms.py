"""However a sparse matrix is stored, it means what its dense form does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import nanlasso
from nanlasso.sklearn import ImputedLogisticCV

rng = np.random.default_rng(0)
X = (rng.random((60, 8)) < 0.3) * rng.integers(1, 9, (60, 8)).astype(float)
y = X[:, 0] - X[:, 1] + rng.standard_normal(60)


def test_a_sparse_vector_is_one_row():
    fit = nanlasso.fit(sparse.csr_array(X), y)
    assert_allclose(fit.predict(sparse.coo_array(X[3])), X[3] @ fit.coef + fit.intercept)


def test_duplicates_add_up_in_any_order():
    rows, columns = np.nonzero(X)
    order = rng.permutation(2 * len(rows))
    halves, *places = (np.tile(part, 2)[order] for part in (X[rows, columns] / 2, rows, columns))
    fit = nanlasso.fit(sparse.coo_array((halves, places), shape=X.shape), y, alpha=0.1, tol=1e-12)
    assert_allclose(fit.coef, nanlasso.fit(X, y, alpha=0.1, tol=1e-12).coef, atol=1e-5)


def test_the_classifier_keeps_a_small_table_sparse(monkeypatch):
    table = sparse.csr_array(X)
    monkeypatch.setattr(table, "toarray", lambda: pytest.fail("X was made dense"))
    assert "Sparse X" in str(ImputedLogisticCV().fit(table, y > 0).result_)
