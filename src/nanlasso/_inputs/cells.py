"""Columns of Python objects or text become numbers or indicators."""

import re
from collections.abc import Sequence
from decimal import Decimal
from math import nan
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .schema import Column, Level, label

#: Text with more distinct values than this is a category only if its type says so.
MAX_TEXT_LEVELS = 1000
#: Above this many distinct values, text in which most values differ is taken for identifiers.
FEW_LEVELS = 20

_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)", re.I | re.A)
_DRESSED_NUMBER = re.compile(r"[-+(\u2212$€£¥\s]*\d[\d.,'\u2019\s]*(e[-+]?\d+)?[-)%$€£¥\s]*", re.I)
_DATE = re.compile(
    r"\d{4}([-/.])\d\d?\1\d\d?([ T].*)?|\d\d?([-/.])(\d\d?|[A-Za-z]{3})\3\d\d+( .*)?"
)
_CODE = re.compile(r"0\d+")
_GAP_MARK = re.compile(r"\W+|#.*|n/?a|n\.a\.|nan|null|none|missing", re.I)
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
        return float(cell) if _NUMBER.fullmatch(cell.strip()) else None
    return float(cell) if isinstance(cell, Real | Decimal | np.bool_) else None


def _level(cell: Any) -> Level:
    cell = cell.item() if isinstance(cell, np.generic) else cell
    return cell if isinstance(cell, Level) else str(cell)


def _distinct(cells: Sequence[Any], where: str) -> list[Any]:
    try:
        return list(dict.fromkeys(cells))
    except TypeError as error:
        raise TypeError(f"{where} must hold one value in each row ({error}).") from None


def _not_a_number(where: str, cell: Any, cells: Sequence[Any]) -> Exception:
    row = next(i for i, other in enumerate(cells) if other is cell)
    found = f"{where} holds {cell!r} in row {row}, which is not a number."
    if not isinstance(cell, str):
        return TypeError(f"{found} Convert it to a real number.")
    if _DRESSED_NUMBER.fullmatch(cell):
        return ValueError(
            f"{found} Give read_csv its decimal= or thousands=, or strip the symbols."
        )
    return ValueError(f"{found} If it marks a gap, give read_csv na_values={cell!r}.")


def to_numbers(cells: Sequence[Any], where: str) -> NDArray[np.float64]:
    """The cells as numbers, with NaN for gaps. `where` names the column in errors."""
    if set(map(type, cells)) <= _PLAIN_TYPES:
        return np.array(cells, dtype=np.float64)
    numbers = np.empty(len(cells))
    for row, cell in enumerate(cells):
        number = _number(cell)
        if number is None:
            raise _not_a_number(where, cell, cells)
        numbers[row] = number
    return numbers


def observed_levels(
    cells: Sequence[Any], where: str, order: Sequence[Any] = ()
) -> tuple[Level, ...]:
    """The levels that occur, in the given order or else sorted."""
    seen = [_level(cell) for cell in _distinct(cells, where) if not is_missing(cell)]
    levels = {label(level): level for level in reversed(seen)}
    rank = {label(_level(cell)): position for position, cell in enumerate(order)}

    def key(name: str) -> tuple[int, bool, Any]:
        text = isinstance(levels[name], str)
        return rank.get(name, 0), text, name if text else levels[name]

    return tuple(levels[name] for name in sorted(levels, key=key))


def infer_levels(cells: Sequence[Any], where: str) -> tuple[Level, ...] | None:
    """The levels of a column of words, or None for numbers. Anything between is an error."""
    if set(map(type, cells)) <= _PLAIN_TYPES:
        return None
    seen = [cell for cell in _distinct(cells, where) if not is_missing(cell)]
    words = [cell for cell in seen if _number(cell) is None]
    if not words:
        # Only text keeps leading zeros, as in postal codes.
        if not any(isinstance(cell, str) and _CODE.fullmatch(cell) for cell in seen):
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


def _refuse_disguised_numbers(
    cells: Sequence[Any], where: str, words: list[Any], n_numbers: int
) -> None:
    for word in words:
        if not isinstance(word, str):
            raise _not_a_number(where, word, cells)
    if 2 * sum(bool(_DATE.fullmatch(word.strip())) for word in words) >= len(words) + n_numbers:
        raise ValueError(
            f"{where} holds dates such as {words[0]!r}. Make numbers of it or drop it."
        )
    marks = sum(bool(_GAP_MARK.fullmatch(word.strip())) for word in words)
    n_dressed = sum(bool(_DRESSED_NUMBER.fullmatch(word)) for word in words)
    if n_numbers + n_dressed >= max(1, len(words) - n_dressed - marks):
        raise _not_a_number(where, words[0], cells)


def to_codes(cells: Sequence[Any], column: Column, where: str) -> NDArray[np.intp]:
    """Each cell's position among the column's levels, or -1 for a gap or an unseen level."""
    code_of = {}
    for cell in _distinct(cells, where):
        missing = is_missing(cell)
        code_of[cell] = code = -1 if missing else column.codes.get(label(_level(cell)), -1)
        unseen_number = code < 0 and not missing and isinstance(cell, Real)
        if unseen_number and column.levels and all(_number(x) is None for x in column.levels):
            raise ValueError(
                f"{where} holds the number {cell}, but the model knows it as words such as "
                f"{column.levels[0]!r}. Pass the words."
            )
    return np.fromiter(map(code_of.__getitem__, cells), np.intp, len(cells))


def write_indicators(codes: NDArray[np.intp], column: Column, out: NDArray[np.float64]) -> None:
    """Fill the column's features: 1 at each row's level, 0 elsewhere, and NaN without a level."""
    first = int(len(column.codes) == 2)
    out[:] = codes[:, None] == np.arange(first, first + out.shape[1])
    out[codes < 0] = nan


def fill_levels(
    cells: Sequence[Any],
    gaps: NDArray[np.bool_],
    column: Column,
    indicators: NDArray[np.float64],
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
