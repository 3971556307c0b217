import numpy as np

def search(
    indptr: np.ndarray,
    indices: np.ndarray,
    observed: np.ndarray,
    node: int,
    seen: np.ndarray,
    found: np.ndarray,
) -> int: ...
