import numpy as np

LANES: int

def inverses(matrices: np.ndarray, log_determinants: np.ndarray) -> None: ...
def deviances(
    Z: np.ndarray, means: np.ndarray, precisions: np.ndarray, out: np.ndarray, pivots: np.ndarray
) -> None: ...
def normalise(logs: np.ndarray, sizes: np.ndarray, cut: float) -> None: ...
def expected_sums(
    Z: np.ndarray,
    means: np.ndarray,
    precisions: np.ndarray,
    weights: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
) -> None: ...
def moments(
    Z: np.ndarray,
    means: np.ndarray,
    precisions: np.ndarray,
    weights: np.ndarray,
    values: np.ndarray,
    reach: float,
    coef: np.ndarray | None,
    first: np.ndarray,
    second: np.ndarray,
) -> None: ...
def draw(
    Z: np.ndarray,
    means: np.ndarray,
    precisions: np.ndarray,
    components: np.ndarray,
    noise: np.ndarray,
) -> None: ...
