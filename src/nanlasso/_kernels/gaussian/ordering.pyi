import numpy as np

def maximum_weight_ranks(
    indptr: np.ndarray, indices: np.ndarray, weight: np.ndarray, score: np.ndarray
) -> np.ndarray: ...
