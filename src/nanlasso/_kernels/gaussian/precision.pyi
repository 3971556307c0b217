import numpy as np

def fill(indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, Z: np.ndarray) -> None: ...
def solve_rows(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    missing: np.ndarray,
    B: np.ndarray,
    out: np.ndarray,
) -> None: ...
def multiply_entries(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    Z: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    out: np.ndarray,
) -> None: ...
