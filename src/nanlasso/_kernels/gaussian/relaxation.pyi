import numpy as np

def fill(
    indptr: np.ndarray,
    middle: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    root: np.ndarray,
    tolerance: float,
    max_steps: int,
    Z: np.ndarray,
) -> None: ...
def inverse_diagonal(
    indptr: np.ndarray,
    middle: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    root: np.ndarray,
    tolerance: float,
    max_steps: int,
    first: int,
    out: np.ndarray,
) -> None: ...
