from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

_Array = NDArray[np.float64]

@disjoint_base
class Solver:
    def __new__(
        cls, l1_ratio: float, tol: float, max_iter: int, descent_only: bool, stop: bytearray | None
    ) -> Self: ...
    def open_data(
        self,
        X: NDArray[np.floating[Any]],
        y: _Array,
        weight: _Array | None,
        factor: _Array | None,
        centre: bool,
        memory: float = 0,
    ) -> bool: ...
    def open_gram(
        self,
        gram: _Array,
        correlation: _Array,
        response_square: float,
        n: int,
        factor: _Array | None,
    ) -> None: ...
    def warm_start(self, coef: _Array) -> None: ...
    def largest_alpha(self) -> float: ...
    def solve(self, alpha: float, coef: _Array) -> tuple[float, float]: ...
    def solve_path(
        self, alphas: _Array, coefs: _Array, intercepts: _Array, gaps: _Array
    ) -> None: ...
    def solve_sqrt(self, alpha: float, coef: _Array) -> tuple[float, float, float]: ...
    def column_norms(self, out: _Array) -> None: ...
    @property
    def n_iter(self) -> int: ...
    @property
    def n_rows(self) -> int: ...
