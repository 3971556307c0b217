import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from reference_gaussian import conditional_mean, with_gaps
from scipy import sparse

from nanlasso import simulate
from nanlasso.covariates._laws.lanes import by_envelope, by_relaxation, inverse_diagonal
from nanlasso.covariates._laws.sparse import SparseLaw


def problem(n, p, reach, density, fraction, seed):
    """A precision with entries up to `reach` from its diagonal, and rows with gaps."""
    rng = np.random.default_rng(seed)
    K = np.tril(np.triu(rng.standard_normal((p, p)) * (rng.random((p, p)) < density), 1), reach)
    K += K.T
    K += (0.5 - np.linalg.eigvalsh(K)[0]) * np.eye(p)
    scale = rng.uniform(0.5, 2, p)
    return K * np.outer(scale, scale), with_gaps(rng.standard_normal((n, p)), fraction, seed)


SIZES, SEEDS = st.integers(1, 40), st.integers(0, 999)


@given(SIZES, SIZES, st.integers(0, 9), st.floats(0.7, 1), st.floats(0, 1), SEEDS)
def test_the_envelope_gives_the_conditional_mean(n, p, reach, density, fraction, seed):
    K, Z = problem(n, p, reach, density, fraction, seed)
    expected = conditional_mean(Z, np.linalg.inv(K))
    by_envelope(sparse.csr_array(K))(Z)
    np.testing.assert_allclose(Z, expected, atol=1e-10)


@given(SIZES, SIZES, st.floats(0, 0.5), st.floats(0, 1), SEEDS)
def test_relaxation_gives_it_for_each_row_whatever_the_others(n, p, density, fraction, seed):
    K, X = problem(n, p, p, density, fraction, seed)
    fill, Z, last = by_relaxation(sparse.csr_array(K), 1e-6), X.copy(), X[-1:].copy()
    fill(Z)
    fill(last)
    np.testing.assert_allclose(Z, conditional_mean(X, np.linalg.inv(K)), atol=1e-4)
    np.testing.assert_array_equal(Z[~np.isnan(X)], X[~np.isnan(X)])
    np.testing.assert_array_equal(last, Z[-1:])


def test_a_row_that_is_slow_to_settle_is_solved_exactly():
    p = 400
    order = np.random.default_rng(0).permutation(p)
    K = simulate.ar1(p, 0.998).precision.toarray()[order][:, order]
    X = with_gaps(np.ones((3, p)), 0.9)
    X[1, 1:], X[1, 0] = np.nan, 1
    rough, Z = X.copy(), X.copy()
    by_relaxation(sparse.csr_array(K), 1e-6)(rough)
    assert np.isnan(rough).any(axis=1).tolist() == [False, True, False]
    SparseLaw(sparse.csr_array(K), 1e-6).fill(Z)
    np.testing.assert_allclose(Z, conditional_mean(X, np.linalg.inv(K)), atol=1e-3)


def test_variances_that_are_slow_to_settle_are_found_exactly():
    p, rng = 500, np.random.default_rng(0)
    root = np.eye(p) + 2 * rng.standard_normal((p, p)) * (rng.random((p, p)) < 3 / p)
    K = sparse.csr_array(root.T @ root + 1e-5 * np.eye(p))
    assert inverse_diagonal(K) is None
    found = SparseLaw(K).variances(np.ones((1, p), dtype=bool))[0]
    np.testing.assert_allclose(found, np.linalg.inv(K.toarray()).diagonal(), rtol=1e-6)
