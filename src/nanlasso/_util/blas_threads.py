"""Hold BLAS to one thread while nanlasso runs its own.

numpy and scipy each load a BLAS whose threads spin between calls and would fight ours.
`threadpool_limits` itself looks the libraries up anew on each use, and calls that overlap on
several threads would restore one another's limits. So we keep its controllers, and count the calls.
"""

import os
import threading
import time
from contextlib import AbstractContextManager, nullcontext
from functools import cache

from threadpoolctl import LibController, ThreadpoolController

Counts = list[tuple[LibController, int]]

#: How often to try again to restore a count that another thread's `threadpool_limits` holds.
RETRY_SECONDS = 0.01
#: BLAS shares out little or nothing of a solve this small, and the limit would double its time.
TINY_ENTRIES = 1 << 13


@cache
def _controller(*user_apis: str) -> ThreadpoolController:
    import scipy.linalg.cython_blas  # noqa: F401  Only loaded libraries are found.

    return ThreadpoolController().select(user_api=list(user_apis))


@cache
def _libraries() -> tuple[list[LibController], list[LibController]]:
    """The libraries that keep a count for each thread, and those with one for the process."""
    found = _controller("blas").lib_controllers
    by_thread = [
        library
        for library in found
        if library.internal_api == "mkl"
        or (library.internal_api == "openblas" and library.threading_layer == "openmp")
    ]
    return by_thread, [library for library in found if library not in by_thread]


def _set(counts: Counts) -> Counts:
    """Set the counts, and return those that another thread's limit kept from taking effect."""
    # A thread that sets a count owns it until it leaves a limit, even one on no library.
    with _controller().limit():
        for library, count in counts:
            library.set_num_threads(count)
    return [(library, count) for library, count in counts if library.num_threads != count]


def _limit(libraries: list[LibController]) -> Counts:
    """Lower the libraries to one thread, and return the counts that this displaced."""
    counts = [(library, count) for library in libraries if (count := library.num_threads) != 1]
    refused = dict(_set([(library, 1) for library, _ in counts])) if counts else {}
    return [(library, count) for library, count in counts if library not in refused]


class _SingleThreadedBlas:
    """A context that any number of threads may be in. The last to leave restores the counts."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._displaced: Counts = []
        self._waiter: threading.Thread | None = None
        #: For each thread inside, the counts of its own that each of its entries displaced.
        self._inside: dict[int, list[Counts]] = {}

    def __enter__(self) -> None:
        by_thread, by_process = _libraries()
        with self._lock:
            if not self._inside and (displaced := _limit(by_process)):
                self._displaced = list((dict(displaced) | dict(self._displaced)).items())
            self._inside.setdefault(threading.get_ident(), []).append(_limit(by_thread))

    def __exit__(self, *error: object) -> None:
        with self._lock:
            entries = self._inside[threading.get_ident()]
            if own := entries.pop():
                _set(own)
            if not entries:
                del self._inside[threading.get_ident()]
            if not self._restore() and not (self._waiter and self._waiter.is_alive()):
                self._waiter = threading.Thread(target=self._restore_later, daemon=True)
                self._waiter.start()

    def _restore(self) -> bool:
        """Whether nothing is left to do now. The lock must be held."""
        if self._displaced and not self._inside:
            self._displaced = _set(self._displaced)
            return not self._displaced
        return True

    def _restore_later(self) -> None:
        """A limit that began during our call took our 1 for the old count, and will put it back."""
        while True:
            time.sleep(RETRY_SECONDS)
            with self._lock:
                if self._restore():
                    self._waiter = None
                    return

    def before_fork(self) -> None:
        self._lock.acquire()

    def after_fork_in_parent(self) -> None:
        self._lock.release()

    def after_fork_in_child(self) -> None:
        """Of the threads that were inside, only the one that forked exists in the child."""
        me = threading.get_ident()
        self._inside = {me: self._inside[me]} if me in self._inside else {}
        self._restore()
        self._lock.release()


single_threaded_blas = _SingleThreadedBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=single_threaded_blas.before_fork,
        after_in_parent=single_threaded_blas.after_fork_in_parent,
        after_in_child=single_threaded_blas.after_fork_in_child,
    )


def limit_blas(entries: int) -> AbstractContextManager[None]:
    """`single_threaded_blas`, for a solve on this many entries that starts no threads."""
    return single_threaded_blas if entries >= TINY_ENTRIES else nullcontext()
