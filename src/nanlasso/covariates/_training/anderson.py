"""Anderson acceleration of a fixed-point iteration (Anderson 1965; Walker and Ni 2011)."""

import numpy as np

#: How many past steps are combined, if they fit in so many numbers. A slow mode uses up about one.
DEPTH, MOST_NUMBERS = 8, 2e7
#: An extrapolation is undone if it multiplies the residual by more than this.
SETBACK = 3.0


class Anderson:
    """Proposes the combination of the last few images whose residuals come nearest to zero."""

    def __init__(self, like: np.ndarray) -> None:
        self._depth = int(np.clip(MOST_NUMBERS // (2 * like.size), 2, DEPTH))
        self._images, self._residuals = np.empty((2, self._depth, like.size), like.dtype)
        self._gram, self._count = np.zeros((self._depth, self._depth)), 0

    @property
    def extrapolated(self) -> bool:
        """Whether the last proposal was more than a plain step."""
        return self._count > 1

    def propose(self, point: np.ndarray, image: np.ndarray) -> np.ndarray:
        """The next point, given that a plain step from `point` leads to `image`."""
        k, last = self._count % self._depth, (self._count - 1) % self._depth
        size = min(self._count + 1, self._depth)
        np.subtract(image, point, out=self._residuals[k])
        products = self._residuals[:size] @ self._residuals[k]
        if self.extrapolated and not products[k] <= SETBACK**2 * self._gram[last, last]:
            return self.retreat()
        self._gram[k, :size] = self._gram[:size, k] = products
        self._images[k], self._count = image, self._count + 1
        gram = self._gram[:size, :size].copy()
        gram.flat[:: size + 1] += np.finfo(image.dtype).eps ** 0.7 * gram.diagonal() + 1e-30
        weights = np.linalg.solve(gram, np.ones(size))
        return (weights / weights.sum()).astype(image.dtype) @ self._images[:size]

    def retreat(self) -> np.ndarray:
        """Forget the past, and return to the last plain step."""
        last, self._count = (self._count - 1) % self._depth, 0
        return self._images[last].copy()
