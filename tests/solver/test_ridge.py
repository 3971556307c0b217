"""Ridge and nearly-ridge problems that are large enough for their own methods."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import nanlasso


def draw(seed, n, p):
    """Columns of unequal scale and mean that share five factors, with weights and penalties."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) + rng.standard_normal((n, 5)) @ rng.standard_normal((5, p))
    X = X * 10 ** rng.uniform(-0.5, 0.5, p) + rng.standard_normal(p)
    y = X[:, :20] @ rng.standard_normal(20) + rng.standard_normal(n)
    factor = rng.uniform(0.5, 2, p) * (np.arange(p) >= seed % 2 * 3)
    return X, y, rng.uniform(0.2, 2, n), factor


def centred(X, y, weights):
    w = weights / weights.sum()
    return (X - w @ X) * np.sqrt(w)[:, None], (y - w @ y) * np.sqrt(w)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("shape", [(40, 400), (300, 300), (900, 150)])
@pytest.mark.parametrize("store", [np.array, np.asfortranarray, sparse.csc_array])
def test_a_ridge_path_is_the_closed_form(seed, shape, store):
    X, y, weights, factor = draw(seed, *shape)
    options = {"l1_ratio": 0, "sample_weight": weights, "penalty_factor": factor}
    path = nanlasso.lasso_path(store(X), y, np.geomspace(1e4, 1e-2, 25), **options)
    assert path.converged
    A, b = centred(X, y, weights)
    for alpha, coef in zip(path.alphas[::4], path.coefs[::4], strict=True):
        hessian = A.T @ A + alpha * np.diag(factor)
        error = coef - np.linalg.solve(hessian, A.T @ b)
        assert error @ hessian @ error <= 1e-6 * (b @ b)


def test_ridge_needs_few_products_where_descent_would_crawl():
    X, y, _, _ = draw(0, 400, 600)
    found = nanlasso.lasso(X, y, 100, l1_ratio=0)
    A, b = centred(X, y, np.ones(400))
    expected = np.linalg.solve(A.T @ A + 100 * np.eye(600), A.T @ b)
    assert_allclose(found.coef, expected, atol=1e-3 * abs(expected).max())
    assert found.n_iter < 25


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("shape", [(500, 400), (320, 1500)])
@pytest.mark.parametrize("l1_ratio", [1e-3, 0.05])
def test_a_path_that_reuses_its_factor_keeps_its_certificate(seed, shape, l1_ratio):
    X, y, weights, factor = draw(seed, *shape)
    options = {"l1_ratio": l1_ratio, "sample_weight": weights, "penalty_factor": factor}
    path = nanlasso.lasso_path(X, y, eps=1e-3, **options)
    A, b = centred(X, y, weights)
    for alpha, coef in zip(path.alphas, path.coefs, strict=True):
        r, l1, l2 = b - A @ coef, alpha * l1_ratio * factor, alpha * (1 - l1_ratio) * factor
        slope, square = A.T @ r - l2 * coef, r @ r + l2 @ coef**2
        t = 1 / max(1, (abs(slope[factor > 0]) / l1[factor > 0]).max())
        gap = square / 2 + l1 @ abs(coef) - (t * b @ r - t * t * square / 2)
        assert gap <= 1.001e-6 * (b @ b) / 2
        assert abs(slope[factor == 0]).max(initial=0) < 1e-9


def test_cross_validation_ends_where_a_wide_fit_has_no_more_to_gain():
    X, y, _, _ = draw(0, 60, 1500)
    cv = nanlasso.fit(X, y, l1_ratio=0, cv=np.arange(60) % 5).cv
    assert cv.mean.argmin() >= len(cv.alphas) - 10
    assert len(cv.alphas) < 300
    assert cv.mean[-11] - cv.mean[-1] < 1e-3 * cv.mean[-1]
