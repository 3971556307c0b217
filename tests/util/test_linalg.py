import numpy as np
import pytest

from nanlasso._util.linalg import cholesky, cross_product, inverse, inverse_from, product

random = np.random.default_rng(0).standard_normal


@pytest.mark.parametrize("p", [1, 2, 192, 193, 500])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-12)])
def test_the_factor_and_the_inverse_are_numpys(p, dtype, tolerance):
    A = random((2 * p + 9, p))
    matrix = A.T @ A / len(A)
    L = cholesky(matrix.astype(dtype))
    inverse = inverse_from(L)
    assert inverse.dtype == dtype
    np.testing.assert_allclose(L, np.linalg.cholesky(matrix), atol=tolerance)
    np.testing.assert_allclose(inverse, np.linalg.inv(matrix), atol=tolerance)
    np.testing.assert_array_equal(inverse, inverse.T)


def test_a_bad_pivot_in_a_later_panel_is_found():
    matrix = np.eye(400)
    matrix[0, 399] = matrix[399, 0] = 1.01
    with pytest.raises(np.linalg.LinAlgError):
        cholesky(matrix)


@pytest.mark.parametrize("shape", [(3, 4, 5), (9001, 50, 40), (40, 9001, 50), (50, 40, 9001)])
def test_products_are_the_same_however_they_are_split(shape):
    A, B = random(shape[:2]), random(shape[1:])
    np.testing.assert_allclose(product(A, B), A @ B, atol=1e-10)


@pytest.mark.parametrize("shape", [(1, 1), (9001, 80), (30, 1100)])
def test_cross_products(shape):
    A = random(shape)
    np.testing.assert_allclose(cross_product(A), A.T @ A, atol=1e-9)


@pytest.mark.parametrize("p", [1, 30, 400])
def test_the_inverse_is_right_by_either_route(p):
    A = random((2 * p, p))
    np.testing.assert_allclose(inverse(A.T @ A) @ (A.T @ A), np.eye(p), atol=1e-9)
