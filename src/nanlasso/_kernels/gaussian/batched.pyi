import numpy as np

def condition(
    K: np.ndarray,
    masks: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    log_dets: np.ndarray,
    B: np.ndarray | None,
    X: np.ndarray | None,
    weights: np.ndarray | None,
    total: np.ndarray | None,
    diagonals: np.ndarray | None,
) -> None: ...
def fill(K: np.ndarray, Z: np.ndarray, rows: np.ndarray, longest: int) -> bool: ...
