"""Checks on the scalar options of the public calls."""

from math import inf
from operator import index
from typing import Any, TypeVar

Choice = TypeVar("Choice")


def number(value: Any, name: str, low: float = 0.0, high: float = inf) -> float:
    """A finite real number from `low` to `high`."""
    if not isinstance(value, float):
        if isinstance(value, str | complex) or not hasattr(value, "__float__"):
            raise TypeError(f"{name} must be a number, not {value!r}.")
        value = float(value)
    if not low <= value <= high or value == inf:
        bounds = f"at least {low:g}" if high == inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a finite number, {bounds}, not {value!r}.")
    return value


def count(value: Any, name: str, least: int = 1) -> int:
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}.")
    if not least <= value < 2**62:
        raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}.")
    return index(value)


def choice(value: Choice, name: str, options: tuple[Choice, ...]) -> Choice:
    if value not in options:
        raise ValueError(f"{name} must be {' or '.join(map(repr, options))}, not {value!r}.")
    return value
