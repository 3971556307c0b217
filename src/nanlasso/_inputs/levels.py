"""Levels that may not be what they seem: marks for gaps, misspellings, numbers and recodings."""

from collections import Counter, defaultdict

from . import text
from .schema import Column, quote

#: A category with more numbers than this among its levels is likely a measurement.
MANY_NUMBERS = 20
#: A few new levels are ordinary in new rows. This share of a column is not.
MUCH_UNSEEN = 0.25


def rows(count: int) -> str:
    return f"{count:,} row" + "s" * (count != 1)


def _listed(names: list[str], counts: dict[str, int], most: int = 4) -> str:
    shown = ", ".join(f"{name!r} ({rows(counts[name])})" for name in names[:most])
    return shown + f" and {len(names) - most:,} more" * (len(names) > most)


def odd_levels(column: Column, counts: dict[str, int]) -> list[str]:
    """Findings on a category, from the number of rows at each level, by its label."""
    where = f"Column {column.name!r}"
    numbers = [name for name in counts if text.NUMBER.fullmatch(name)]
    words = [name for name in counts if not text.NUMBER.fullmatch(name)]
    amounts = not any(map(text.CODE.fullmatch, numbers))
    whole = all(float(name).is_integer() for name in numbers)
    if amounts and len(numbers) > MANY_NUMBERS and (words or column.ordered or not whole):
        labelled = f", beside {_listed(words, counts)}" if words else ""
        return [
            f"{where} is a category with {len(numbers):,} numbers among its levels{labelled}, and "
            f"becomes {len(counts):,} indicators. If it is a measurement, give it a numeric type."
        ]

    findings = []
    mostly_numbers = len(numbers) > 1 and 2 * sum(map(counts.__getitem__, numbers)) > sum(
        counts.values()
    )
    if mostly_numbers and amounts and words and not any(map(str.isdigit, "".join(words))):
        findings.append(
            f"{where} holds mostly numbers, but also {_listed(words, counts)}, so all are read as "
            "levels. If the words mark gaps, make them missing, as with read_csv's na_values=."
        )
    elif marks := _gap_marks(words):
        findings.append(
            f"{where} has {_listed(marks, counts)} among its levels. If that marks a gap, make it "
            "missing, as with read_csv's na_values=. If it is a true level, rename it."
        )
    spellings = defaultdict(list)
    for name in counts:
        spellings[text.spelling_key(name)].append(name)
    if alike := [names for names in spellings.values() if len(names) > 1]:
        others = f", and {len(alike) - 1:,} more such sets" * (len(alike) > 1)
        findings.append(
            f"{where} has levels that differ only in how they are written: "
            f"{_listed(alike[0], counts)}{others}. If they mean the same, spell them alike."
        )
    return findings


def _gap_marks(words: list[str]) -> list[str]:
    marks = [
        word for word in words if text.GAP_MARK.fullmatch(word) or text.GAP_WORD.fullmatch(word)
    ]
    if "+" in words:
        marks = [word for word in marks if word.strip("-")]
    # Beside "Mild" and "Severe" this is a level. Beside "mild" it is Python's None, made text.
    if "None" in words and not any(word[0].isupper() for word in words if word != "None"):
        marks.append("None")
    return marks


def unseen_levels(column: Column, unseen: Counter[str], n_known: int) -> list[str]:
    """A finding if new rows hold many levels that the model lacks, or respell one that it has."""
    known = {text.spelling_key(name): name for name in column.codes}
    names = [name for name, _ in unseen.most_common() if not text.GAP_MARK.fullmatch(name)]
    respelled = [name for name in names if text.spelling_key(name) in known]
    n_unseen = sum(map(unseen.__getitem__, names))
    if not respelled and n_unseen <= MUCH_UNSEEN * (n_unseen + n_known):
        return []
    levels = [known[text.spelling_key(name)] for name in respelled] or list(column.codes)
    return [
        f"Column {column.name!r} holds {_listed(respelled or names, unseen)}, which the model has "
        f"not seen and treats as missing. It knows {quote(levels)}. If the column was recoded, "
        "write its levels as they were in fitting."
    ]
