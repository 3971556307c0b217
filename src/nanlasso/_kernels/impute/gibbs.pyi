import numpy as np

def redraw(
    Z: np.ndarray,
    missing: np.ndarray,
    top: int,
    bottom: int,
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    pull: np.ndarray,
    normals: np.ndarray,
    columns: np.ndarray,
    offsets: np.ndarray,
) -> None: ...
