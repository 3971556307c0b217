"""Progress bars for long work."""

from collections.abc import Callable, Iterable
from threading import Lock

from .threads import Item, Result, parallel_map


def progress_map(
    task: Callable[[Item], Result], items: Iterable[Item], label: str, enabled: bool
) -> list[Result]:
    """`parallel_map`, with a tqdm bar that counts the finished items if `enabled`."""
    if not enabled:
        return parallel_map(task, items)
    from tqdm.auto import tqdm

    items = list(items)
    lock = Lock()
    with tqdm(total=len(items), desc=label) as bar:

        def counted(item: Item) -> Result:
            result = task(item)
            with lock:
                bar.update()
            return result

        return parallel_map(counted, items)
