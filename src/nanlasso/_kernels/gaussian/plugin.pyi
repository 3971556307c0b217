import numpy as np
from typing_extensions import disjoint_base

@disjoint_base
class Blankets:
    def __init__(
        self,
        indptr: np.ndarray,
        indices: np.ndarray,
        table: np.ndarray,
        is_square: bool,
        error: float,
    ) -> None: ...
    def fill(self, z: np.ndarray, variances: np.ndarray) -> int: ...
