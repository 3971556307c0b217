"""How a table's columns map to the numeric columns that a model sees."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from unicodedata import normalize

import numpy as np

from .._util.types import Array
from .._util.validation import require

Level = str | bool | int | float


def label(level: Level) -> str:
    """The name by which levels are matched, so that 20, 20.0 and "20 " are one level."""
    if isinstance(level, float) and level.is_integer():
        return str(int(level))
    return normalize("NFC", str(level).strip())


def quote(names: Sequence[object], most: int = 5) -> str:
    """The first few names, for a message."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + rest


@dataclass(frozen=True)
class Column:
    """A column of a data frame. `levels` is None for numbers."""

    name: str
    levels: tuple[Level, ...] | None = None
    #: Whether the column's type declares that its levels go from low to high.
    ordered: bool = False

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        """One indicator for each level. Of two levels, the second says it all."""
        if not self.levels:
            return (self.name,)
        shown = self.levels[1:] if len(self.levels) == 2 else self.levels
        return tuple(f"{self.name}={label(level)}" for level in shown)

    @cached_property
    def codes(self) -> dict[str, int]:
        """Each level's position, by its label."""
        return {label(level): code for code, level in enumerate(self.levels or ())}


@dataclass(frozen=True)
class Schema:
    """The features of a table. `names` are its columns', and None for an array."""

    n_features: int
    names: tuple[str, ...] | None = None
    #: The columns that have levels.
    categories: tuple[Column, ...] = ()
    #: Two rows of generous bounds on each feature's training values, NaN if it had none. `review`
    #: sets them, and new rows are compared with them.
    usual: Array | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, names: Sequence[str], categories: Sequence[Column]) -> "Schema":
        extra = sum(len(column.feature_names) - 1 for column in categories)
        return cls(len(names) + extra, tuple(names), tuple(categories))

    @property
    def n_columns(self) -> int:
        return self.n_features if self.names is None else len(self.names)

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        if self.categories:
            return tuple(name for column, _ in self.spans for name in column.feature_names)
        return self.names or tuple(f"x{j}" for j in range(self.n_features))

    @property
    def empty(self) -> list[int]:
        """The features that had no value in training."""
        return [] if self.usual is None else np.flatnonzero(np.isnan(self.usual[0])).tolist()

    def place_of(self, feature: int) -> str:
        """For a message."""
        return f"column {self.feature_names[feature]!r}" if self.names else f"column {feature}"

    @cached_property
    def spans(self) -> list[tuple[Column, slice]]:
        """Each column, with the features that it becomes."""
        categories = {column.name: column for column in self.categories}
        spans, start = [], 0
        for name in self.names or self.feature_names:
            column = categories.get(name) or Column(name)
            spans.append((column, slice(start, start := start + len(column.feature_names))))
        return spans

    def validate(self) -> None:
        """Raise ValueError unless the parts agree with one another. `load` calls this."""
        names = self.names or ()
        require(self.n_features > 0 and len(set(names)) == len(names), "column names")
        require({column.name for column in self.categories} <= set(names), "column names")
        require(self.names is None or len(self.feature_names) == self.n_features, "schema")
        require(self.usual is None or self.usual.shape == (2, self.n_features), "usual values")
