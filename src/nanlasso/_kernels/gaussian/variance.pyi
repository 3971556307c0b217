import numpy as np

def variances(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    missing: np.ndarray,
    leave_wide: bool,
    stop: bytearray | None,
) -> np.ndarray: ...
