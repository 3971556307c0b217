"""Dense linear algebra in pieces, which threads can share and Ctrl-C need not wait long for."""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from .._kernels.gaussian import triangular
from .threads import even_blocks, parallel_map, row_blocks

#: Less arithmetic than this is not worth a thread, and more than the next takes too long.
SHORT_FLOPS = 2e7
LONG_FLOPS = 1e10
PANEL = 192


def product(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """A B, split along the longest of its three dimensions."""
    (m, k), n = A.shape, B.shape[1]
    if 2 * m * k * n < SHORT_FLOPS:
        return A @ B
    parts = _pieces(max(m, k, n), 2 * m * k * n)
    if k > max(m, n):
        return np.sum(parallel_map(lambda part: A[:, part] @ B[part], parts), axis=0)
    out = np.empty((m, n), np.result_type(A, B))
    if m >= n:
        parallel_map(lambda part: np.matmul(A[part], B, out=out[part]), parts)
    else:
        parallel_map(lambda part: np.matmul(A, B[:, part], out=out[:, part]), parts)
    return out


def cross_product(A: np.ndarray) -> np.ndarray:
    """A'A. With many columns it goes by panels, so that there is only one p x p array."""
    n, p = A.shape
    if p <= 1024:
        parts = parallel_map(lambda rows: A[rows].T @ A[rows], _pieces(n, n * p * p))
        return np.sum(parts, axis=0)
    out = np.empty((p, p), A.dtype)

    def panel(part: slice) -> None:
        own = A[:, part].T
        out[part, part] = own @ own.T
        np.matmul(own, A[:, part.stop :], out=out[part, part.stop :])
        out[part.stop :, part] = out[part, part.stop :].T

    parallel_map(panel, _panels(p, 2 * n * p))
    return out


def cholesky(matrix: np.ndarray) -> np.ndarray:
    """The lower-triangular L with L L' = matrix, in C order."""
    p = len(matrix)
    L = np.zeros((p, p), matrix.dtype)

    def below(rows: slice) -> None:
        rows, done = slice(part.stop + rows.start, part.stop + rows.stop), slice(part.start)
        L[rows, part] = matrix[rows, part] - L[rows, done] @ L[part, done].T
        triangular.solve(L[part, part], L[rows, part], right=True, transposed=True)

    for part in row_blocks(p, 1, PANEL):
        left = L[part, : part.start]
        L[part, part] = _factor(matrix[part, part] - left @ left.T)
        parallel_map(below, _pieces(p - part.stop, 2 * (p - part.stop) * part.stop * PANEL))
    return L


def inverse_from(L: np.ndarray) -> np.ndarray:
    """(L L')^-1. From the diagonal on, a panel of its rows needs only the rest of L."""
    p = len(L)
    out = np.eye(p, dtype=L.dtype)

    def panel(part: slice) -> None:
        rest, rows = L[part.start :, part.start :], out[part, part.start :]
        triangular.solve(rest, rows, right=True, transposed=True)
        triangular.solve(rest, rows, right=True, transposed=False)
        out[part, part] = (out[part, part] + out[part, part].T) / 2
        out[part.stop :, part] = out[part, part.stop :].T

    parallel_map(panel, _panels(p, 2 * p * p))
    return out


def inverse(matrix: np.ndarray) -> np.ndarray:
    """Of a symmetric matrix, or LinAlgError unless that is positive definite."""
    if len(matrix) > 2 * PANEL:
        return inverse_from(cholesky(matrix))
    potri: Any = lapack.get_lapack_funcs("potri", [matrix])
    lower = potri(_factor(matrix), lower=True)[0]
    full = lower + lower.T
    full.flat[:: len(full) + 1] /= 2
    return full


def _factor(matrix: np.ndarray) -> np.ndarray:
    potrf: Any = lapack.get_lapack_funcs("potrf", [matrix])
    L, failed = potrf(matrix, lower=True)
    if failed:
        raise np.linalg.LinAlgError("The covariate model's matrix is not positive definite.")
    return L


def principal_rows(A: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues of A'A above rounding, and orthogonal rows B with B'B = A'A.

    B depends on A only through A'A, so A's own rows cannot be read from it.
    """
    if len(A) > A.shape[1]:
        values, vectors = np.linalg.eigh(cross_product(A).astype(np.float64))
        B = (vectors * np.sqrt(np.maximum(values, 0))).T.astype(A.dtype)
    else:
        values, vectors = np.linalg.eigh(cross_product(A.T).astype(np.float64))
        B = product(np.ascontiguousarray(vectors.T, A.dtype), A)
    first = min(np.sum(values <= 10 * np.finfo(A.dtype).eps * values[-1]), len(values) - 1)
    B = B[first:]
    B *= np.copysign(1, B.sum(axis=1, keepdims=True))
    return values[first:], np.ascontiguousarray(B)


def _pieces(length: int, flops: float) -> list[slice]:
    """Up to four equal parts of a range, or more if each would take too long."""
    count = max(min(int(flops // SHORT_FLOPS) + 1, 4), int(flops // LONG_FLOPS) + 1)
    return even_blocks(length, 1, -(-length // count))


def _panels(p: int, flops_each: float) -> list[slice]:
    return row_blocks(p, 1, int(np.clip(LONG_FLOPS / flops_each, 16, PANEL)))
