"""Hold OpenBLAS to one thread while nanlasso runs its own.

numpy and scipy each load an OpenBLAS whose threads spin between calls and would fight ours.
threadpoolctl does this job in general, but a vendored nanlasso may count on numpy and scipy alone.
"""

import ctypes
import os
import threading
from functools import cache
from itertools import product
from typing import Any


@cache
def _controls() -> list[tuple[Any, Any]]:
    """The (get, set) thread-count functions of each OpenBLAS that numpy and scipy link to."""
    from numpy.linalg import _umath_linalg
    from scipy.linalg import cython_blas

    found = []
    for module in (_umath_linalg, cython_blas):
        library = ctypes.PyDLL(module.__file__)
        for prefix, suffix in product(("scipy_", ""), ("", "64_")):
            get, put = (f"{prefix}openblas_{verb}_num_threads{suffix}" for verb in ("get", "set"))
            if hasattr(library, get):
                found.append((library[get], library[put]))
    return found


class _SingleThreadedBlas:
    """A context that any number of threads may be in. The last to leave restores the counts."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._depth = 0
        self._counts: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            if self._depth == 0:
                self._counts = [get() for get, _ in _controls()]
                self._set([1] * len(self._counts))
            self._depth += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._depth -= 1
            if self._depth == 0:
                self._set(self._counts)

    def _set(self, counts: list[int]) -> None:
        for (_, put), count in zip(_controls(), counts, strict=True):
            put(count)

    def after_fork(self) -> None:
        """The threads that held the lock or the context do not exist in the child."""
        self._lock = threading.Lock()
        if self._depth:
            self._depth = 0
            self._set(self._counts)


single_threaded_blas = _SingleThreadedBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=single_threaded_blas.after_fork)
