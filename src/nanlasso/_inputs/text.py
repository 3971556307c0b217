"""What a piece of text looks like: a number, a value beyond a limit, a date or a mark for a gap."""

import re
from math import inf, nan
from unicodedata import normalize

_DIGITS = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
NUMBER = re.compile(rf"{_DIGITS}|[-+]?(inf|infinity)", re.I | re.A)
#: A number with separators, a currency or a percent sign.
DRESSED_NUMBER = re.compile(
    r"[<>=\u2264\u2265]*[-+(\u2212$€£¥\s]*\d[\d.,'\u2019\s]*(e[-+]?\d+)?[-)%$€£¥\s]*", re.I
)
DATE = re.compile(r"\d{4}([-/.])\d\d?\1\d\d?([ T].*)?|\d\d?([-/.])(\d\d?|[A-Za-z]{3})\3\d\d+( .*)?")
#: Only text keeps leading zeros, as in postal codes.
CODE = re.compile(r"0\d+")
#: What programs, spreadsheets and VCF files write for a missing value. "Na" is sodium.
GAP_MARK = re.compile(
    r"[-?._/|\u2013\u2014]+|#[A-Z/0]+[!?]?|NA|na|NaT|<NA>|\\N|(?i:n/a|n\.a\.?|nan|\(?null\)?|missing)"
)
#: What people write for one, though they may mean it as a level.
GAP_WORD = re.compile(r"unk|unknown|undefined|not available|no data", re.I)
#: Laboratories write these for "not detected", and others for "not determined".
UNCLEAR_MARK = re.compile(r"n[./]?d\.?", re.I)

_LIMIT = r"(?:the )?(?:[lu]?lo[dq]|[mi]?[dqr]l|(?:detection|quantifi?cation|reporting) limit)"
_BELOW = re.compile(
    rf"(?:<=?|=<|\u2264|below|less than)\s*(?:({_DIGITS})|{_LIMIT}|detection)"
    r"|b(?:dl|ld|lod|lq|ql|loq|lloq)|lod|l?loq|not detected|non-?detect(?:ed)?|undetect(?:ed|able)",
    re.I | re.A,
)
_ABOVE = re.compile(
    rf"(?:>=?|=>|\u2265|above|greater than)\s*(?:({_DIGITS})|{_LIMIT})|a(?:lq|ql|loq)|uloq",
    re.I | re.A,
)
#: Colour codes, HTML tags, Markdown's bold, control characters, accents and zero-width spaces.
_DECORATION = re.compile(
    r"\x1b\[[\d;]*m|</?[a-z]+/?>|&nbsp;|^\*\*(?=\w)|(?<=\w)\*\*$"
    r"|[\x00-\x1f\u0300-\u036f\u200b\ufeff]"
)


def interval(text: str) -> tuple[float, float] | None:
    """The bounds that "<0.5" or ">1000" states. A limit without a value, as in "<LOD", is NaN."""
    if match := _BELOW.fullmatch(text.strip()):
        return -inf, float(match[1] or nan)
    if match := _ABOVE.fullmatch(text.strip()):
        return float(match[1] or nan), inf
    return None


def spelling_key(text: str) -> str | float:
    """What is left of a level without its case, accents and stray punctuation.

    Signs stay, as in "A+" and "A-", and so does the case of genotypes such as "Aa" and "aa".
    """
    if NUMBER.fullmatch(text):
        return float(text)
    if re.fullmatch(r"(([a-z])[/|]?\2)+", text, re.I):
        return text
    plain = _DECORATION.sub("", normalize("NFKD", text)).casefold()
    plain = re.sub(r"(?<=[a-z])[-_.'\u2019\s]+(?=[a-z])", "", plain.strip(".,;:!'\"`") or plain)
    return re.sub(r"\s", "", plain)
