from enum import IntEnum

import numpy as np

class Status(IntEnum):
    SOLVED = 0
    NOT_POSITIVE_DEFINITE = 1
    OUT_OF_MEMORY = 2

def fill(indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, Z: np.ndarray) -> int: ...
def variances(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    missing: np.ndarray,
    out: np.ndarray,
) -> int: ...
def contrast_variances(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    missing: np.ndarray,
    b: np.ndarray,
    out: np.ndarray,
) -> int: ...
def multiply_entries(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    Z: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    out: np.ndarray,
) -> None: ...
