"""Tests of association that stay valid for rare events, skewed values and clustered rows."""

from dataclasses import dataclass

import numpy as np

from .._util.types import Array, Indices

#: The chance that random missing entries are put down to y, and that they are to other columns.
LEVEL = 0.01


def critical_value(level: float, n_tests: int) -> float:
    """The |z| that any of `n_tests` passes by chance with probability `level`, by Bonferroni."""
    from scipy.special import ndtri

    return -float(ndtri(level / 2 / max(n_tests, 1)))


def z_scores(A: np.ndarray, B: np.ndarray) -> Array:
    """For each pair of a centred column of A and one of B, the z-score of their product's sum.

    Its variance is the larger of the permutation and the sandwich estimates. The first is too
    small for a chance meeting of two rare values, and the second where they never meet.
    """
    A2, B2 = A * A, B * B
    variance = np.maximum(A2.T @ B2, np.outer(A2.sum(axis=0), B2.sum(axis=0)) / max(len(A) - 1, 1))
    return (A.T @ B) / np.sqrt(np.maximum(variance, 1e-12), dtype=np.float64)


@dataclass(frozen=True)
class Clusters:
    """The rows' group codes, or None if the rows are independent."""

    codes: Indices | None

    def among(self, rows: Indices) -> "Clusters":
        return Clusters(None if self.codes is None else self.codes[rows])

    def z_score(self, a: Array, b: Array) -> float:
        """As `z_scores` for one pair, and no larger than the groups' own sums bear out."""
        z = float(z_scores(a[:, None], b[:, None])[0, 0])
        if self.codes is None:
            return z
        sums = np.bincount(self.codes, a * b)[np.bincount(self.codes) > 0]
        if (freedom := len(sums) - 1) == 0:
            return z
        t2 = sums.sum() ** 2 / max(len(sums) * sums.var(ddof=1), 1e-12)
        # Student's t as a normal deviate (Wallace, 1959).
        size = (8 * freedom + 1) / (8 * freedom + 3) * np.sqrt(freedom * np.log1p(t2 / freedom))
        return float(np.sign(z) * min(abs(z), size))


def correlations(columns: np.ndarray, centred: Array) -> Array:
    """Of each column with a vector, and 0 for a constant one."""
    sizes = columns.std(axis=0) * np.sqrt(len(centred) * (centred @ centred))
    return np.asarray(centred @ columns / np.maximum(sizes, 1e-9))


def residuals(targets: Array, controls: Array) -> Array:
    """The columns of `targets`, less their least-squares fit on a constant and `controls`."""
    controls = controls - controls.mean(axis=0)
    controls /= np.maximum(np.linalg.norm(controls, axis=0), 1e-9)
    targets = targets - targets.mean(axis=0)
    # The ridge only makes dependent controls harmless.
    gram = controls.T @ controls + 1e-9 * np.eye(controls.shape[1])
    return targets - controls @ np.linalg.solve(gram, controls.T @ targets)


def steps(target: Array, columns: Array, count: int) -> Array:
    """Indicators of `count` thresholds in the `columns`, chosen greedily to explain `target`."""
    n, found = len(target), np.zeros((len(target), count))
    order = np.argsort(columns, axis=0)
    ranked, below = np.take_along_axis(columns, order, 0), np.arange(1, n)[:, None]
    scale = (np.diff(ranked, axis=0) > 0) / np.sqrt(below * (n - below))
    for k in range(count * bool(scale.size)):
        rest = residuals(target[:, None], found[:, :k])[:, 0]
        gains = np.abs(np.cumsum(rest[order], axis=0)[:-1]) * scale
        place, column = np.unravel_index(gains.argmax(), gains.shape)
        found[:, k] = columns[:, column] > ranked[place, column]
    return found
