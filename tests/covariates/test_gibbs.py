import numpy as np
import pytest
from scipy import sparse

from nanlasso._kernels.gaussian.gibbs import Sweep


@pytest.mark.parametrize(("n", "p", "density"), [(1, 1, 0), (7, 5, 0), (30, 9, 1), (1100, 20, 0.3)])
def test_a_sweep_draws_each_gap_from_its_full_conditional(n, p, density):
    rng = np.random.default_rng(0)
    B = np.tril(0.3 * rng.standard_normal((p, p)) * (rng.random((p, p)) < density), -1)
    intercept, noise = rng.standard_normal(p), rng.uniform(0.1, 1, p)
    Z, missing = rng.standard_normal((p, n), np.float32), rng.random((p, n)) < 0.4
    order, offsets = rng.permutation(p), rng.integers(50, size=p)
    normals = rng.standard_normal(n + 50, np.float32)

    root = np.eye(p) - B
    K, mean, expected = root.T / noise @ root, np.linalg.solve(root, intercept), Z.astype(float)
    for j, offset in zip(order, offsets, strict=True):
        shift = -K[j] @ (expected - mean[:, None]) / K[j, j]
        expected[j] += missing[j] * (shift + normals[offset : offset + n] / np.sqrt(K[j, j]))

    links = sparse.csr_array(B)
    parts = (
        links.indptr.astype(np.intp),
        np.append(links.indices.astype(np.intp), 0),
        np.append(links.data, 0),
    )
    sweep = Sweep(order, offsets, *parts, intercept, noise)
    for rows in (0, n // 2), (n // 2, n):
        sweep.run(Z, missing, normals, *rows, None)
    np.testing.assert_allclose(Z, expected, atol=1e-4)
