"""Progress bars for long work.

A public call opens `show_progress`, and any stage below it reports through `track` or
`progress_map`. With progress off, those cost nothing.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock

from .threads import Item, Result, parallel_map, stop_byte

_shown: ContextVar[bool] = ContextVar("progress", default=False)


@contextmanager
def show_progress(enabled: bool) -> Iterator[None]:
    """Turn the bars of the enclosed work on or off."""
    token = _shown.set(enabled)
    try:
        yield
    finally:
        _shown.reset(token)


def track(items: Iterable[Item], label: str) -> Iterable[Item]:
    """The items of a loop, which may end early, counted by a bar that goes when the loop ends."""
    if not _wanted():
        return items
    from tqdm.auto import tqdm

    return tqdm(items, desc=label, leave=False)


def progress_map(
    task: Callable[[Item], Result], items: Iterable[Item], label: str | None
) -> list[Result]:
    """`parallel_map`, with a bar that counts the finished items, if it has a label.

    The tasks show none.
    """
    if not (label and _wanted()):
        return parallel_map(task, items)
    from tqdm.auto import tqdm

    items = list(items)
    lock = Lock()
    with tqdm(total=len(items), desc=label, leave=None) as bar, show_progress(False):

        def counted(item: Item) -> Result:
            result = task(item)
            with lock:
                bar.update()
            return result

        return parallel_map(counted, items)


def _wanted() -> bool:
    """Tasks that run side by side would draw over one another."""
    return _shown.get() and stop_byte() is None
