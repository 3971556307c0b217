"""Iterative solves on each row's missing entries, for any law."""

from typing import TYPE_CHECKING

import numpy as np

from ..._kernels.gaussian.conjugate import Descent
from ..._util.threads import checkpoint
from ..._util.types import Mask

if TYPE_CHECKING:
    from .base import Law


def conjugate_gradients(
    law: "Law",
    missing: Mask,
    B: np.ndarray,
    tolerance: float,
    max_steps: int,
    stragglers: float = 0,
) -> tuple[np.ndarray, Mask]:
    """x_M = K_MM^-1 b_M for each row in the precision of B, and whether it met `tolerance`.

    It may stop with a share `stragglers` of the rows short of that relative residual.
    With none, a row's answer does not depend on the other rows.
    """
    descent = Descent(missing, law.precision_diagonal())
    P = np.zeros(B.shape, B.dtype)
    descent.begin(B, P, tolerance)
    for _ in range(max_steps):
        checkpoint()
        if descent.step(law.precision_times(P), P) <= stragglers * len(P):
            break
    return P, descent.solution(P)
