"""How a table's columns map to the numeric columns that a model sees."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

Level = str | bool | int | float


def label(level: Level) -> str:
    """The name by which levels are matched, so that 20, 20.0 and "20 " are one level."""
    if isinstance(level, float) and level.is_integer():
        return str(int(level))
    return str(level).strip()


@dataclass(frozen=True)
class Column:
    """A column of a data frame. `levels` is None for numbers."""

    name: str
    levels: tuple[Level, ...] | None = None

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
    """The features of a table. `columns` is None for an array, whose columns have no names."""

    n_features: int
    columns: tuple[Column, ...] | None = None

    @classmethod
    def of(cls, columns: list[Column]) -> "Schema":
        width = sum(len(column.feature_names) if column.levels else 1 for column in columns)
        return cls(width, tuple(columns))

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        if self.columns is None:
            return tuple(f"x{j}" for j in range(self.n_features))
        return tuple(name for column in self.columns for name in column.feature_names)

    @cached_property
    def column_names(self) -> list[str]:
        if self.columns is None:
            return list(self.feature_names)
        return [column.name for column in self.columns]

    @cached_property
    def has_levels(self) -> bool:
        return any(column.levels is not None for column in self.columns or ())

    def spans(self) -> Iterator[tuple[Column, slice]]:
        """Each column, with the features that it becomes."""
        start = 0
        for column in self.columns or map(Column, self.feature_names):
            stop = start + len(column.feature_names)
            yield column, slice(start, stop)
            start = stop
