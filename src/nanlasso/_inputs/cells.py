"""Columns of Python objects or text become numbers or indicators."""

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from math import inf, nan
from numbers import Real
from typing import Any

import numpy as np

from .._util.types import Array, Indices, Mask
from . import text
from .schema import Column, Level, label

#: Text with more distinct values than this is a category only if its type says so.
MAX_TEXT_LEVELS = 1000
#: Above this many distinct values, text in which most values differ is taken for identifiers.
FEW_LEVELS = 20

_PLAIN_TYPES = {float, int, bool, type(None), np.float64}


def is_missing(cell: Any) -> bool:
    """None, NaN, blank text, and the markers of pandas and numpy.ma."""
    if isinstance(cell, str):
        return not cell.strip()
    if cell is None or type(cell).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return True
    return isinstance(cell, Real | Decimal) and cell != cell


def _number(cell: Any) -> float | None:
    """The cell's value, NaN for a gap, or None if it is no number."""
    if is_missing(cell):
        return nan
    if isinstance(cell, str):
        return float(cell) if text.NUMBER.fullmatch(cell.strip()) else None
    return float(cell) if isinstance(cell, Real | Decimal | np.bool_) else None


def _level(cell: Any) -> Level:
    cell = cell.item() if isinstance(cell, np.generic) else cell
    return cell if isinstance(cell, Level) else str(cell)


def _distinct(cells: Sequence[Any], where: str) -> list[Any]:
    try:
        return list(dict.fromkeys(cells))
    except TypeError as error:
        raise TypeError(f"{where} must hold one value in each row ({error}).") from None


def _interval(cell: Any) -> tuple[float, float] | None:
    return text.interval(cell) if isinstance(cell, str) else None


def _not_a_number(where: str, cell: Any, cells: Sequence[Any]) -> Exception:
    row = next(i for i, other in enumerate(cells) if other is cell)
    found = f"{where} holds {cell!r} in row {row}, which is not a number."
    if not isinstance(cell, str):
        return TypeError(f"{found} Convert it to a real number.")
    return ValueError(f"{found} {_way_out(where, cell, cells)}")


def _way_out(where: str, word: str, cells: Sequence[Any]) -> str:
    """Making a cell missing is advised only where that would lose nothing."""
    as_missing = f"If it marks a gap, give read_csv na_values={word!r}."
    if _is_mark(word):
        return as_missing
    if text.UNCLEAR_MARK.fullmatch(word.strip()):
        return f"If it means not detected, replace it with '<LOD'. {as_missing}"
    if _interval(word):
        return (
            "Only the columns of X may hold values beyond a limit. Put a number in its place: "
            "leaving such rows out would bias the fit."
        )
    if text.DRESSED_NUMBER.fullmatch(word):
        return "Give read_csv its decimal= or thousands=, or strip the symbols."
    if word.lstrip()[0] in "<>":
        return "Write a value beyond a limit as '<0.5' or '<LOD', with no unit."
    if any(text.NUMBER.fullmatch(str(cell).strip()) for cell in cells):
        has_digits = any(map(str.isdigit, word))
        return "Write it as a plain number, with no unit or remark." if has_digits else as_missing
    if where == "y":
        return 'Two labels take family="binomial". Merge more into two, or give each a number.'
    return "Pass numbers, or fit on a data frame in which these are a column's levels."


def _is_mark(word: str) -> bool:
    return bool(text.GAP_MARK.fullmatch(word.strip())) or word.strip().lower() == "none"


def to_numbers(cells: Sequence[Any], where: str) -> Array:
    """The cells as numbers, with NaN for gaps. `where` names the column in errors."""
    return to_measurements(cells, where, censored=False)[0]


def to_measurements(
    cells: Sequence[Any], where: str, *, censored: bool = True
) -> tuple[Array, Array | None]:
    """The cells as numbers, and if some are like "<0.5", two rows of each cell's bounds.

    Such a cell is NaN among the numbers. The bounds of the others are infinite.
    """
    if set(map(type, cells)) <= _PLAIN_TYPES:
        return np.array(cells, dtype=np.float64), None
    numbers, bounds = np.empty(len(cells)), None
    for row, cell in enumerate(cells):
        if (number := _number(cell)) is None:
            if not (censored and (interval := _interval(cell))):
                raise _not_a_number(where, cell, cells)
            if bounds is None:
                bounds = np.repeat([[-inf], [inf]], len(cells), axis=1)
            number, bounds[:, row] = nan, interval
        numbers[row] = number
    return numbers, bounds


def observed_levels(
    cells: Sequence[Any], where: str, order: Sequence[Any] = ()
) -> tuple[Level, ...]:
    """The levels that occur, in the given order or else sorted."""
    seen = [_level(cell) for cell in _distinct(cells, where) if not is_missing(cell)]
    levels = {label(level): level for level in reversed(seen)}
    rank = {label(_level(cell)): position for position, cell in enumerate(order)}

    def key(name: str) -> tuple[int, bool, Any]:
        is_text = isinstance(levels[name], str)
        return rank.get(name, 0), is_text, name if is_text else levels[name]

    return tuple(levels[name] for name in sorted(levels, key=key))


def infer_levels(cells: Sequence[Any], where: str) -> tuple[Level, ...] | None:
    """The levels of a column of words, or None for numbers. Anything between is an error."""
    if set(map(type, cells)) <= _PLAIN_TYPES:
        return None
    seen = [cell for cell in _distinct(cells, where) if not is_missing(cell)]
    words = [cell for cell in seen if _number(cell) is None]
    if not words:
        if not any(isinstance(cell, str) and text.CODE.fullmatch(cell) for cell in seen):
            return None
    elif all(map(_interval, words)) and (len(words) < len(seen) or not _are_classes(words)):
        return None
    else:
        _refuse_disguised_numbers(cells, where, words, n_numbers=len(seen) - len(words))

    if len(seen) > FEW_LEVELS:
        n_observed = sum(map(set(seen).__contains__, cells))
        if len(seen) > min(MAX_TEXT_LEVELS, n_observed / 2):
            raise ValueError(
                f"{where} holds text such as {seen[0]!r} with {len(seen)} different values in "
                f"{n_observed} rows, like an identifier. Drop it."
            )
    return observed_levels(cells, where)


def _are_classes(words: list[str]) -> bool:
    """With no number beside them, "<50" and ">=50" are levels, but "<LOD" alone is not."""
    return len(words) > 1 and all(any(map(str.isdigit, word)) for word in words)


def _refuse_disguised_numbers(
    cells: Sequence[Any], where: str, words: list[Any], n_numbers: int
) -> None:
    for word in words:
        if not isinstance(word, str):
            raise _not_a_number(where, word, cells)
    if 2 * sum(bool(text.DATE.fullmatch(word.strip())) for word in words) >= len(words) + n_numbers:
        raise ValueError(
            f"{where} holds dates such as {words[0]!r}. Make numbers of it or drop it."
        )
    # A plain "<5" is as likely a class, as beside "5-9", so it counts as a word.
    odd = [word for word in words if not _interval(word)]
    n_dressed = sum(
        bool(text.DRESSED_NUMBER.fullmatch(word))
        for word in odd
        if n_numbers or word[0] not in "<>"
    )
    n_marks = sum(_is_mark(word) or not any(map(str.isalnum, word)) for word in odd)
    if odd and n_numbers + n_dressed >= max(1, len(words) - n_dressed - n_marks):
        # One mark turns a file's whole column into text, decimal commas and all, so it comes first.
        raise _not_a_number(where, next(filter(_is_mark, odd), odd[0]), cells)


def to_codes(cells: Sequence[Any], column: Column, where: str) -> tuple[Indices, Counter[str]]:
    """Each cell's position among the column's levels, or -1; and the counts of unseen levels."""
    code_of, unseen = {}, set()
    for cell in _distinct(cells, where):
        missing = is_missing(cell)
        code_of[cell] = -1 if missing else column.codes.get(label(_level(cell)), -1)
        if code_of[cell] < 0 and not missing and column.levels:
            unseen.add(cell)
            if isinstance(cell, Real) and all(_number(x) is None for x in column.levels):
                raise ValueError(
                    f"{where} holds the number {cell}, but the model knows it as words such as "
                    f"{column.levels[0]!r}. Pass the words."
                )
    codes = np.fromiter(map(code_of.__getitem__, cells), np.intp, len(cells))
    others = filter(unseen.__contains__, cells if unseen else ())
    return codes, Counter(label(_level(cell)) for cell in others)


def write_indicators(codes: Indices, column: Column, out: Array) -> None:
    """Fill the column's features: 1 at each row's level, 0 elsewhere, and NaN without a level."""
    first = int(len(column.codes) == 2)
    out[:] = codes[:, None] == np.arange(first, first + out.shape[1])
    out[codes < 0] = nan


def fill_levels(
    cells: Sequence[Any],
    gaps: Mask,
    column: Column,
    indicators: Array,
    declared: Sequence[Any] = (),
) -> list[Any]:
    """The cells, with each gap given the level whose imputed indicator is largest.

    A level that the model has not seen is among the `gaps`, but it was observed, so it stays.
    """
    filled = list(cells)
    if column.levels:
        # A level is written as this table writes it, where it does.
        distinct = dict.fromkeys(cells)
        own = {label(_level(cell)): cell for cell in (*declared, *distinct)}
        levels = [own.get(label(level), level) for level in column.levels]
        blanks = set(filter(is_missing, distinct))
        chances = indicators[gaps]
        likeliest = chances[:, 0] > 0.5 if len(levels) == 2 else chances.argmax(axis=1)
        for row, code in zip(np.flatnonzero(gaps).tolist(), likeliest.tolist(), strict=True):
            if cells[row] in blanks:
                filled[row] = levels[code]
    return filled
