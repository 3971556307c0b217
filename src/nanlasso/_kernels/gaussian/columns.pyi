import numpy as np

def copy_block(X: np.ndarray, out: np.ndarray) -> None: ...
def capped(z: np.ndarray, cap: float, out: np.ndarray) -> None: ...
def extremes(X: np.ndarray, count: np.ndarray, low: np.ndarray, high: np.ndarray) -> None: ...
def power_sums(
    X: np.ndarray,
    weights: np.ndarray,
    origin: np.ndarray,
    gain: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
) -> None: ...
def standardise(
    X: np.ndarray, columns: np.ndarray | None, mean: np.ndarray, gain: np.ndarray, Z: np.ndarray
) -> None: ...
def complete(
    X: np.ndarray,
    position: np.ndarray | None,
    mean: np.ndarray,
    scale: np.ndarray,
    bounds: np.ndarray,
    Z: np.ndarray,
    out: np.ndarray,
) -> None: ...
def beyond(X: np.ndarray, fences: np.ndarray) -> np.ndarray: ...
