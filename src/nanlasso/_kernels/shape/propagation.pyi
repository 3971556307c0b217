import numpy as np

def tails(a: np.ndarray, depth: np.ndarray, shrinkage: np.ndarray) -> None: ...
def cavities(
    K: np.ndarray,
    missing: np.ndarray,
    signs: np.ndarray,
    limits: np.ndarray,
    softness: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    X: np.ndarray | None,
    root: bool,
) -> None: ...
def covariances(
    K: np.ndarray, missing: np.ndarray, first: np.ndarray, second: np.ndarray, out: np.ndarray
) -> None: ...
