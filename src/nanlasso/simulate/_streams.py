"""One seed gives each part of a simulation a stream of its own."""

from numbers import Integral

import numpy as np

from .._util import options as _options

Seed = int | np.random.Generator | None


def stream(random_state: Seed, purpose: str) -> np.random.Generator:
    if isinstance(random_state, Integral):
        return _options.generator([random_state, *purpose.encode()])
    return _options.generator(random_state)
