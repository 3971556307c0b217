from collections.abc import Callable
from typing import Self

from typing_extensions import disjoint_base

@disjoint_base
class Crew:
    def __new__(cls, size: int, lend: Callable[[Callable[[], None], int], None]) -> Self: ...
    def serve(self) -> None: ...
