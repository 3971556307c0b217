"""Iterative solves on each row's gaps, for any law."""

import numpy as np

from ..._kernels.gaussian.conjugate import Descent
from ..._util.threads import checkpoint
from ..._util.types import Mask
from .base import Law


def solve_gaps(
    law: Law, missing: Mask, B: np.ndarray, tolerance: float, max_steps: int, stragglers: float = 0
) -> np.ndarray:
    """x_M = K_MM^-1 b_M for each row, with x_O = 0, in the precision of B.

    It may stop with a share `stragglers` of the rows short of the relative `tolerance`.
    With none, a row's answer does not depend on the other rows.
    """
    descent = Descent(missing, law.precision_diagonal())
    P = np.zeros(B.shape, B.dtype)
    descent.begin(B, P, tolerance)
    for _ in range(max_steps):
        checkpoint()
        if descent.step(law.precision_times(P), P) <= stragglers * len(P):
            break
    descent.solution(P)
    return P
