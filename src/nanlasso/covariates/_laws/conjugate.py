"""Conjugate gradients on each row's missing entries, for the inner loops of estimation."""

from typing import TYPE_CHECKING

import numpy as np

from ..._kernels.gaussian.conjugate import Descent
from ..._util.threads import checkpoint
from ..._util.types import Mask

if TYPE_CHECKING:
    from .base import Law

#: The share of the rows that are not waited for.
STRAGGLERS = 0.2


def rough_solve(
    law: "Law", missing: Mask, B: np.ndarray, tolerance: float, max_steps: int
) -> np.ndarray:
    """A few steps towards x_M = K_MM^-1 b_M for each row, in the precision of B.

    It stops once most rows are within the relative `tolerance`, or the steps run out. So it serves
    only inside an iteration that recomputes its residual, and never gives a final answer.
    """
    descent = Descent(missing, law.precision_diagonal())
    P = np.zeros(B.shape, B.dtype)
    descent.begin(B, P, tolerance)
    for _ in range(max_steps):
        checkpoint()
        if descent.step(law.precision_times(P), P) <= STRAGGLERS * len(P):
            break
    descent.solution(P)
    return P
