"""Accelerated EM for any family of laws (Dempster, Laird and Rubin 1977).

Its fixed point is consistent when entries are missing at random, which no estimate from pairs of
observed entries is. Plain EM crawls there: it closes only a few percent of the distance in a step
when a column is observed at one end of its range. So it is accelerated, and it runs until the
imputations of the real missing entries settle. Hidden entries could not tell when that is, since
they lie where their column is observed.
"""

from collections.abc import Callable

import numpy as np

from ..._util.progress import track
from ..._util.types import Mask
from .._laws.base import Law
from .anderson import Anderson
from .expectation import EStep, ExactEStep, Expected, SampledEStep, exact_cost

#: What is left after the first number of steps lies along directions that the data hardly fix. A
#: large table gets as many as the products of its rows allow, and at least the second number.
MOST_STEPS, FEWEST_STEPS, MOST_PRODUCTS = 60, 15, 6e9
#: Imputations have settled once two steps in a row move them by less than this share of their
#: conditional variance, in mean square.
TOLERANCE = 2e-4
#: The `exact_cost` up to which an exact E-step is quicker than draws, and the most columns for one.
EXACT_COST, EXACT_COLUMNS = 8.0, 400


def settle(
    e_step: EStep, m_step: Callable[[Expected], Law], tolerance: float, *, quick: bool = False
) -> Expected:
    """Run EM from the imputations that `e_step` holds. The last M-step is on the result.

    `quick` says that the missingness leaves EM no slow modes, so that one short step is proof.
    """
    point, calm = e_step.state, 0
    anderson, size = Anderson(point), len(e_step.columns)
    steps = int(np.clip(MOST_PRODUCTS / (e_step.n * e_step.p**2), FEWEST_STEPS, MOST_STEPS))
    for _ in track(range(steps if size else 0), "covariate model"):
        try:
            law = m_step(expected := e_step.expected())
            e_step.update(expected.mean, law)
        except np.linalg.LinAlgError:
            if not anderson.extrapolated:
                raise
            e_step.restore(point := anderson.retreat())
            continue
        weights = e_step.n_missing / (e_step.lost_variances() + 1e-12)
        moves = point[:size].copy()
        e_step.restore(point := anderson.propose(point, e_step.state))
        moves -= point[:size]
        # A plain step is short even when far from the end, and an extrapolated one is not.
        moved = np.square(moves, out=moves) @ weights.astype(moves.dtype)[e_step.columns]
        calm = calm + 1 if moved <= tolerance * size else 0
        if (calm and quick) or (calm >= 2 and (anderson.extrapolated or not moved)):
            break
    if anderson.extrapolated:
        e_step.restore(anderson.retreat())
    m_step(expected := e_step.expected())
    return expected


def e_step_for(filled: np.ndarray, missing: Mask) -> EStep:
    """The quicker E-step for this sample."""
    exact = missing.shape[1] <= EXACT_COLUMNS and exact_cost(missing) <= EXACT_COST
    return (ExactEStep if exact else SampledEStep)(filled, missing)
