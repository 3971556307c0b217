import numpy as np
from typing_extensions import disjoint_base

@disjoint_base
class Sweep:
    def __init__(
        self,
        order: np.ndarray,
        offsets: np.ndarray,
        indptr: np.ndarray,
        parents: np.ndarray,
        coef: np.ndarray,
        intercept: np.ndarray,
        noise: np.ndarray,
    ) -> None: ...
    def run(
        self,
        Z: np.ndarray,
        missing: np.ndarray,
        normals: np.ndarray,
        top: int,
        bottom: int,
        stop: bytearray | None,
    ) -> None: ...
