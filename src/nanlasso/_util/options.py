"""Checks on the scalar options of the public calls."""

from decimal import Decimal
from math import inf
from numbers import Real
from operator import index
from typing import Any, TypeVar

import numpy as np

from .types import Seed

Choice = TypeVar("Choice")


def number(value: Any, name: str, low: float = 0.0, high: float = inf) -> float:
    """A finite real number from `low` to `high`."""
    if not isinstance(value, float):
        if np.size(value) == 1:
            value = np.asarray(value).item()
        if not isinstance(value, Real | Decimal):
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


def generator(random_state: Seed) -> np.random.Generator:
    """From a seed, None for fresh draws, or a generator of numpy's, old or new."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31 - 1)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError) as error:
        raise type(error)(f"random_state cannot be {random_state!r}: {error}") from None
