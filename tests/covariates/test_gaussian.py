import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference_gaussian import conditional_covariance, conditional_mean, with_gaps
from scipy import sparse

from nanlasso import simulate
from nanlasso.covariates import Gaussian
from nanlasso.covariates._laws.sparse import SparseLaw


def random_precision(p, degree, seed, smallest=0.05):
    """A sparse matrix with entries of both signs and the given least eigenvalue."""
    rng = np.random.default_rng(seed)
    K = np.triu(rng.standard_normal((p, p)) * (rng.random((p, p)) < degree / p), 1)
    K += K.T
    return K + (smallest - np.linalg.eigvalsh(K)[0]) * np.eye(p)


def filled(K, X):
    Z = X.copy()
    SparseLaw(sparse.csr_array(K)).fill(Z)
    return Z


@given(st.integers(1, 40), st.floats(0, 12), st.floats(0, 1), st.integers(0, 10**6))
def test_the_sparse_law_is_dense_conditioning_on_any_graph(p, degree, fraction, seed):
    K = random_precision(p, degree, seed)
    covariance, law = np.linalg.inv(K), SparseLaw(sparse.csr_array(K))
    rng = np.random.default_rng(seed + 1)
    complete, b = rng.standard_normal((5, p)), rng.standard_normal(p) * rng.integers(2, size=p)
    X = with_gaps(complete, fraction, seed)
    left = np.array([conditional_covariance(gaps, covariance) for gaps in np.isnan(X)])
    np.testing.assert_allclose(filled(K, X), conditional_mean(X, covariance), atol=1e-9)
    np.testing.assert_allclose(law.variances(np.isnan(X)), np.einsum("ijj->ij", left), atol=1e-9)
    np.testing.assert_allclose(law.contrast_variances(np.isnan(X), b), left @ b @ b, atol=1e-8)
    np.testing.assert_allclose(law.precision_times(complete), complete @ K, atol=1e-12)


@pytest.mark.parametrize("width", [0, 1, 3, 4, 5, 6, 20])
@pytest.mark.parametrize("fraction", [0, 0.1, 0.7, 1])
def test_bands_of_every_width(width, fraction):
    rng = np.random.default_rng(width)
    root = np.triu(np.tril(0.3 * rng.standard_normal((50, 50)), -1), -width) + np.eye(50)
    K = root.T @ root
    X = with_gaps(rng.standard_normal((9, 50)), fraction)
    np.testing.assert_allclose(filled(K, X), conditional_mean(X, np.linalg.inv(K)), atol=1e-9)


@pytest.mark.parametrize("smallest", [1.0, 1e-3])
def test_a_component_past_the_percolation_threshold(smallest):
    K = random_precision(900, 6, 0, smallest)
    covariance = np.linalg.inv(K)
    X = with_gaps(np.random.default_rng(1).standard_normal((3, 900)), 0.1)
    model = Gaussian(precision=sparse.csr_array(K))
    np.testing.assert_allclose(model.impute(X), conditional_mean(X, covariance), atol=1e-8)


@pytest.mark.parametrize(("smallest", "hubs"), [(1.0, 0), (1e-3, 0), (1.0, 1)])
def test_variances_in_a_wide_component_hold_however_far_dependence_reaches(smallest, hubs):
    K = random_precision(1100, 8, 0, smallest)
    link = np.append(10, np.full(1099, 0.3))
    K[0] += hubs * link
    K[:, 0] += hubs * link
    K += hubs * 0.3 * np.eye(1100)
    gaps = np.random.default_rng(1).random((1, 1100)) < 0.9
    gaps[0, 0] = True
    exact = np.linalg.inv(K[gaps[0]][:, gaps[0]]).diagonal()
    found = SparseLaw(sparse.csr_array(K)).variances(gaps)
    np.testing.assert_allclose(found[gaps], exact, rtol=1e-4)
    assert not found[~gaps].any()


@pytest.mark.parametrize("design", [simulate.grid(200), simulate.hub(40_000), simulate.ar1(40_000)])
def test_wide_rows_satisfy_the_normal_equations(design):
    X = with_gaps(np.random.default_rng(0).standard_normal((3, 40_000)), 0.2)
    X[0], X[1, 0] = np.nan, np.nan
    result = Gaussian(precision=design.precision).impute(X)
    assert np.abs((result @ design.precision)[np.isnan(X)]).max() < 1e-7
    assert not result[0].any()


@pytest.mark.parametrize(
    "form", [np.asarray, sparse.csr_array, sparse.coo_matrix, np.ndarray.tolist]
)
@pytest.mark.parametrize("argument", ["precision", "covariance"])
@pytest.mark.parametrize("degree", [2, 30])
@pytest.mark.filterwarnings("ignore::nanlasso.DataWarning")
def test_every_form_gives_the_conditional_mean_in_any_units(form, argument, degree):
    rng = np.random.default_rng(0)
    K = random_precision(60, degree, 0)
    covariance, scale, mean = np.linalg.inv(K), 10 ** rng.uniform(-8, 8, 60), rng.normal(size=60)
    X = with_gaps(rng.standard_normal((8, 60)), 0.6)
    X[0, ~np.isnan(X[0])] = 1e3  # a known model takes every reading at its word
    units = np.outer(scale, scale)
    matrix = K / units if argument == "precision" else covariance * units
    model = Gaussian(**{argument: form(matrix)}, mean=mean * scale)
    assert model.fitted
    expected = conditional_mean(X, covariance, mean)
    np.testing.assert_allclose(model.impute(X * scale) / scale, expected, atol=1e-8)
    np.testing.assert_allclose(model.fit(X).impute(X[1] * scale) / scale, expected[1], atol=1e-8)


def laplacian(side, shift):
    graph = simulate.grid(side).adjacency.astype(float)
    return sparse.diags_array(graph.sum(axis=1) + shift) - graph


@pytest.mark.parametrize("argument", ["precision", "covariance"])
@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[1, 2], [2, 1]], "positive definite"),
        ([[1, 1], [1, 1]], "positive definite"),
        ([[1, 0], [0, 0]], "positive definite"),
        (laplacian(10, 0), "positive definite"),
        (laplacian(10, -1e-3), "positive definite"),
        ([[1, 0.5], [0, 1]], "symmetric"),
        ([[1, np.nan], [np.nan, 1]], "NaN"),
        (np.ones((2, 3)), "square"),
    ],
)
def test_a_bad_matrix_is_refused(argument, matrix, message):
    with pytest.raises(ValueError, match=message):
        Gaussian(**{argument: matrix})


@pytest.mark.parametrize("shift", [0, -1e-3])
def test_a_large_bad_precision_is_refused(shift):
    with pytest.raises(ValueError, match="positive definite"):
        Gaussian(precision=laplacian(120, shift))


def test_other_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="either"):
        Gaussian()
    with pytest.raises(ValueError, match="mean"):
        Gaussian(precision=np.eye(3), mean=[1, 2])
    with pytest.raises(ValueError, match="columns"):
        Gaussian(precision=np.eye(3)).fit(np.ones((2, 4)))
    with pytest.raises(ValueError, match="5000"):
        Gaussian(covariance=sparse.eye_array(100_000))
