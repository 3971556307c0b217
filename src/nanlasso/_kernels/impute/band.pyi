import numpy as np

WIDTHS: tuple[int, ...]

def fill(band: np.ndarray, Z: np.ndarray) -> None: ...
