"""The thread budget of a public call, and a map that spends it.

A pool lives only within one `parallel_map`, so a forked child inherits none.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from typing import TypeVar

from ._blas_threads import single_threaded_blas

Item = TypeVar("Item")
Result = TypeVar("Result")

_budget: ContextVar[int | None] = ContextVar("budget", default=None)
# Workers never see signals. They watch this byte, which is set when their map is abandoned.
_stop: ContextVar[bytearray | None] = ContextVar("stop", default=None)

BLOCK_ENTRIES = 1 << 17


class _Abandoned(BaseException):
    """Ends a task whose map has already failed."""


def available_threads() -> int:
    """The cores that this process may use, capped by OMP_NUM_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return max(1, min(cores or 1, int(limit))) if limit.isdigit() else cores or 1


def thread_budget() -> int:
    """How many threads `parallel_map` would use here: 1 inside one of its tasks."""
    return _budget.get() or 1


@contextmanager
def use_threads(n_threads: int | None, entries: int = BLOCK_ENTRIES) -> Iterator[None]:
    """Give the enclosed work `n_threads` threads, with BLAS held to one in each.

    None keeps the budget of an enclosing call, or else takes the available cores. A table of
    fewer `entries` than a block gets one: its steps are too short to share.
    """
    if n_threads is not None and (not isinstance(n_threads, Integral) or n_threads < 1):
        raise ValueError(f"n_threads must be a positive integer or None, not {n_threads!r}.")
    budget = n_threads or _budget.get() or (available_threads() if entries >= BLOCK_ENTRIES else 1)
    token = _budget.set(budget)
    try:
        with single_threaded_blas:
            yield
    finally:
        _budget.reset(token)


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
    n_threads = min(thread_budget(), len(items))
    if n_threads <= 1:
        results = []
        for item in items:
            checkpoint()
            results.append(task(item))
        return results

    queue = enumerate(items)
    done: dict[int, Result] = {}
    errors: list[BaseException] = []
    stop = bytearray(1)

    def work() -> None:
        tokens = _budget.set(1), _stop.set(stop)
        try:
            for index, item in queue:
                checkpoint()
                done[index] = task(item)
        except BaseException as error:
            errors.append(error)
            stop[0] = 1
        finally:
            _budget.reset(tokens[0])
            _stop.reset(tokens[1])

    workers = [threading.Thread(target=work) for _ in range(n_threads - 1)]
    try:
        for worker in workers:
            worker.start()
        work()
        for worker in workers:
            worker.join()
    finally:
        stop[0] = 1
    if errors:
        raise errors[0]
    return [done[index] for index in range(len(items))]


def row_blocks(n_rows: int, n_columns: int, entries: int = BLOCK_ENTRIES) -> list[slice]:
    """Split the rows into blocks of about `entries` values, whatever the thread count."""
    step = max(1, entries // max(n_columns, 1))
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]
