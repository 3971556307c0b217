import numpy as np
from typing_extensions import disjoint_base

@disjoint_base
class Regression:
    def __init__(
        self, Z: np.ndarray, copies: float, floor: float, max_parents: int, max_candidates: int
    ) -> None: ...
    def fit(
        self,
        skipped: np.ndarray | None,
        indptr: np.ndarray,
        candidates: np.ndarray,
        price: np.ndarray,
        prior: float,
        begin: int,
        end: int,
        coef: np.ndarray,
        intercept: np.ndarray,
        noise: np.ndarray,
    ) -> None: ...
