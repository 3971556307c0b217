"""A second opinion on the kernels' solutions, where nearly dependent columns put them in doubt."""

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._kernels.solver.core import Solver
from .._util.types import Array
from .conditioning import gram_is_well_conditioned, rows_are_well_conditioned
from .svd import Found, SvdSolver, TooLargeError, within_limits

if TYPE_CHECKING:
    from scipy.sparse import csc_array

    from .problem import Settings

#: No method would narrow a gap below this, whatever `tol` asks.
ROUNDING_GAP = 1e-13
#: Terms 500 times the size of y cancel this much, and show that columns are nearly dependent.
CANCELLATION = 1e-9
#: The square-root gap is divided by sigma, which magnifies its rounding.
SQRT_CANCELLATION = 1e-13
#: Such terms raise a gradient's rounding, and so the faintest penalty, by up to this factor.
MAGNIFICATION = 1e4


class Data(NamedTuple):
    X: "np.ndarray | csc_array"
    y: Array
    weights: Array | None
    fit_intercept: bool


def trusts(solver: Solver, tol: float, alpha: Any, gap: Any, square_root: bool = False) -> Any:
    """Whether the kernels' certificate needs no second opinion, for one solution or for each.

    With next to no penalty, a direction too weak for the gradient to show can change the fit.
    """
    tol = max(tol, ROUNDING_GAP)
    limit = SQRT_CANCELLATION if square_root else CANCELLATION
    if not solver.cancellation < limit:
        tol = min(tol, limit)
    return (gap <= tol) & (alpha > solver.faintest_alpha(square_root))


class Reviewer:
    """For one problem, on data or on X'X, whose columns have these `norms`.

    Penalties are in the kernels' units. Only data can go to the SVD, and only if `may_replace`.
    """

    def __init__(
        self, source: Data | Array, norms: Array, settings: "Settings", may_replace: bool
    ) -> None:
        self._source, self._norms, self._settings = source, norms, settings
        self._svd_may_help = (
            may_replace and isinstance(source, Data) and within_limits(source.X, settings.l1_ratio)
        )

    def review(self, solver: Solver, alpha: float, found: Found, square_root: bool) -> Found:
        """A solution that is in doubt: upheld, replaced or left uncertified."""
        if self._svd_may_help:
            if found.gap <= self._settings.tol and self._well_conditioned:
                return found
            with suppress(TooLargeError, np.linalg.LinAlgError):
                solve = self._svd.solve_sqrt if square_root else self._svd.solve
                return solve(alpha, np.nan_to_num(found.coef, posinf=0, neginf=0))
            self._svd_may_help = False
        factor = self._settings.penalty_factor
        faint = alpha <= MAGNIFICATION * solver.faintest_alpha(square_root)
        unchecked = faint or (factor is not None and not factor.all())
        if unchecked and solver.cancellation >= CANCELLATION and not self._well_conditioned:
            # Huge terms cancel, and no penalty bounds them. All we know is that zero is no better.
            return found._replace(gap=max(found.gap, 1.0))
        return found

    @cached_property
    def _well_conditioned(self) -> bool:
        if not isinstance(self._source, Data):
            return gram_is_well_conditioned(self._source, self._norms)
        X, _, weights, fit_intercept = self._source
        return rows_are_well_conditioned(X, weights, fit_intercept, self._norms)

    @cached_property
    def _svd(self) -> SvdSolver:
        assert isinstance(self._source, Data)
        X, settings = self._source.X, self._settings
        X = X if isinstance(X, np.ndarray) else X.toarray()  # which `within_limits` keeps small
        return SvdSolver(X, *self._source[1:], settings.penalty_factor, settings.l1_ratio)
