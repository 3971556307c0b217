"""The thread budget of a public call, and a map that spends it.

Threads live only within one `use_threads`, so a forked child inherits none.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from queue import SimpleQueue
from threading import Thread
from typing import TypeVar

from .blas_threads import single_threaded_blas

Item = TypeVar("Item")
Result = TypeVar("Result")

_crew: "ContextVar[_Crew | None]" = ContextVar("crew", default=None)
# Workers never see signals. They watch this byte, which is set when their map is abandoned.
_stop: ContextVar[bytearray | None] = ContextVar("stop", default=None)

BLOCK_ENTRIES = 1 << 17


class _Abandoned(BaseException):
    """Ends a task whose map has already failed."""


class _Crew:
    """The threads of one public call: the caller's, and helpers that start when first needed.

    `ThreadPoolExecutor` would refuse work in a thread that outlives the script's last line.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self._helpers: list[Thread] = []
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()

    def share(self, job: Callable[[], None], n_helpers: int) -> None:
        while len(self._helpers) < n_helpers:
            self._helpers.append(Thread(target=self._serve, name="nanlasso"))
            self._helpers[-1].start()
        for _ in range(n_helpers):
            self._jobs.put(job)

    def close(self) -> None:
        self._jobs.put(None)
        for helper in self._helpers:
            if helper.is_alive():  # Ctrl-C may have come before it started
                helper.join()

    def _serve(self) -> None:
        with single_threaded_blas:
            while job := self._jobs.get():
                job()
                del job  # which holds its map's results
        self._jobs.put(None)


_ALONE = _Crew(1)


def available_threads() -> int:
    """The cores that this process may use, capped by OMP_NUM_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return max(1, min(cores or 1, int(limit))) if limit.isdigit() else cores or 1


def thread_budget() -> int:
    """How many threads `parallel_map` would use here: 1 inside one of its tasks."""
    return crew.size if (crew := _crew.get()) else 1


@contextmanager
def use_threads(n_threads: int | None, entries: int = BLOCK_ENTRIES) -> Iterator[None]:
    """Give the enclosed work `n_threads` threads, with BLAS held to one in each.

    None keeps the budget of an enclosing call, or else takes the available cores. A table of
    fewer `entries` than a block gets one: its steps are too short to share.
    """
    if n_threads is not None and (not isinstance(n_threads, Integral) or n_threads < 1):
        raise ValueError(f"n_threads must be a positive integer or None, not {n_threads!r}.")
    enclosing = _crew.get()
    if enclosing and not n_threads:
        yield
        return
    size = n_threads or (available_threads() if entries >= BLOCK_ENTRIES else 1)
    crew = _Crew(int(size))
    with single_threaded_blas:
        token = _crew.set(crew)
        try:
            yield
        finally:
            crew.close()
            _crew.reset(token)


def lend_helpers(job: Callable[[], None], count: int) -> None:
    """Have `count` of the budget's other threads call `job`, which must end soon by itself."""
    if crew := _crew.get():
        crew.share(job, min(count, crew.size - 1))


def stop_byte() -> bytearray | None:
    """The byte that a long kernel must watch, or None outside a task."""
    return _stop.get()


def checkpoint() -> None:
    """End this task if its map was interrupted. Call it between the steps of a long task."""
    stop = _stop.get()
    if stop is not None and stop[0]:
        raise _Abandoned


def parallel_map(task: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`[task(item) for item in items]` on the budget's threads, the caller's among them."""
    items = list(items)
    crew = _crew.get()
    if crew is None or (n_threads := min(crew.size, len(items))) <= 1:
        results = []
        for item in items:
            checkpoint()
            results.append(task(item))
        return results

    queue = enumerate(items)
    done: dict[int, Result] = {}
    errors: list[BaseException] = []
    ended: SimpleQueue[None] = SimpleQueue()
    stop = bytearray(1)

    def work() -> None:
        tokens = _crew.set(_ALONE), _stop.set(stop)
        try:
            for index, item in queue:
                checkpoint()
                done[index] = task(item)
        except BaseException as error:
            errors.append(error)
            stop[0] = 1
        finally:
            _crew.reset(tokens[0])
            _stop.reset(tokens[1])
            ended.put(None)

    try:
        crew.share(work, n_threads - 1)
        work()
        # A helper that the system has not run yet has no item, and is not waited for.
        while len(done) < len(items) and not errors:
            ended.get()
    finally:
        stop[0] = 1
    if errors:
        raise errors[0]
    return [done[index] for index in range(len(items))]


def row_blocks(n_rows: int, n_columns: int, entries: int = BLOCK_ENTRIES) -> list[slice]:
    """Split the rows into blocks of about `entries` values, whatever the thread count."""
    step = max(1, entries // max(n_columns, 1))
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def even_blocks(n_rows: int, n_columns: int, entries: int = BLOCK_ENTRIES) -> list[slice]:
    """Like `row_blocks`, but one block or an even number, of equal size, for work that is short."""
    count = min(-(-n_rows * max(n_columns, 1) // max(entries, 1)), n_rows)
    count += 1 < count < n_rows and count % 2
    return [slice(k * n_rows // count, (k + 1) * n_rows // count) for k in range(count)]
