import numpy as np

def keep_strongest(
    tile: np.ndarray,
    top: int,
    left: int,
    strength: np.ndarray,
    neighbour: np.ndarray,
    weakest: np.ndarray,
) -> None: ...
