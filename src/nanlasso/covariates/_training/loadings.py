"""EM for factor analysis in which only the factors are latent (Tipping and Bishop 1999).

Each column is regressed on the factors over the rows that observe it, so a column that is mostly
missing converges as fast as any. A step costs n p r^2, so it suits low ranks r.
"""

import numpy as np

from ..._util.linalg import product
from ..._util.threads import checkpoint
from ..._util.types import Array, Mask

STEPS = 6
#: The priors on a column's loadings and on its noise are each worth this many rows.
PRIOR_ROWS = 1.0


def refit_loadings(
    Z: np.ndarray, missing: Mask, mean: Array, noise: Array, W: Array, least_noise: float
) -> tuple[Array, Array, Array]:
    """The mean, D and W of the covariance W'W + D, some steps on. Z is read only where observed."""
    (n, p), r = Z.shape, len(W)
    seen = (~missing).astype(Z.dtype)
    Z = Z * seen
    counts, squares = n - missing.sum(axis=0), np.einsum("ij,ij->j", Z, Z, dtype=np.float64)

    def times(table: np.ndarray, B: Array) -> Array:
        return product(table, B.astype(table.dtype, copy=False)).astype(np.float64, copy=False)

    for _ in range(STEPS):
        checkpoint()
        # Given a row's observed entries, its factors have the covariance A and the mean f.
        scaled = (W / noise).T
        pairs = (scaled[:, :, None] * W.T[:, None, :]).reshape(p, -1)
        A = np.linalg.inv(np.eye(r) + times(seen, pairs).reshape(n, r, r))
        f = np.einsum("iab,ib->ia", A, times(Z, scaled) - times(seen, scaled * mean[:, None]))
        f = np.hstack([np.ones((n, 1)), f])
        second = f[:, :, None] * f[:, None, :]
        second[:, 1:, 1:] += A

        gram = times(seen.T, second.reshape(n, -1)).reshape(p, r + 1, r + 1)
        gram += np.multiply.outer(PRIOR_ROWS * noise, np.diag([1e-6, *[r] * r]))
        cross = times(Z.T, f)
        coef = np.linalg.solve(gram, cross[:, :, None])[:, :, 0]
        left = squares - np.einsum("ja,ja->j", coef, cross)
        noise = np.maximum((left + PRIOR_ROWS * noise.mean()) / (counts + PRIOR_ROWS), least_noise)

        # Parameter expansion: the factors are brought back to a mean of 0 and a variance of 1.
        root = np.linalg.cholesky(second.mean(axis=0))
        mean, W = coef @ root[:, 0], (coef @ root[:, 1:]).T
    return mean, noise, np.ascontiguousarray(W)
