"""Which missing entries are censored, and at what."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..._inputs.parsed import Table
from ..._util.types import Array, Mask
from ..._util.validation import require, require_array

Side = Literal["low", "high"]
SIDES: dict[int, Side] = {1: "low", -1: "high"}
SIGNS: dict[object, int] = {side: sign for sign, side in SIDES.items()}
Source = Literal["found", "given", "text"]


@dataclass(frozen=True)
class Limit:
    """A column's detection limit."""

    column: str
    #: "low" if values below the limit go missing.
    side: Side
    #: In the column's units. At a soft limit, half of the values are lost. For text, the median.
    value: float
    soft: bool
    #: Found in the data, given by `censored=`, or read from text such as "<0.5".
    source: Source


@dataclass(frozen=True, eq=False)
class Rules:
    """What a missing entry means in each column, unless its own text says otherwise."""

    #: 1 where it lies below the column's limit, -1 where above, and 0 where nothing is known.
    signs: Array
    limits: Array
    #: The standard deviation of a limit that varies from cell to cell, on the latent scale.
    softness: Array
    #: 2 x p. The lower and upper limits meant by text that gives no number, such as "<LOD".
    unnamed: Array

    @classmethod
    def none(cls, p: int) -> "Rules":
        return cls(np.zeros(p), np.zeros(p), np.zeros(p), np.repeat([[np.inf], [-np.inf]], p, 1))

    def validate(self) -> None:
        for part in self.signs, self.limits, self.softness:
            require_array(part, (len(self.signs),), "limits")
        require_array(self.unnamed, (2, len(self.signs)), "limits", finite=False)
        require(np.isin(self.signs, (-1, 0, 1)).all() and (self.softness >= 0).all(), "limits")

    def widened(self, p: int) -> "Rules":
        """With no limits on further columns, up to p."""
        wide = Rules.none(p)
        for name, part in vars(self).items():
            getattr(wide, name)[..., : len(self.signs)] = part
        return wide

    def cells(self, table: Table) -> tuple[np.ndarray, Array, Array]:
        """Each entry's sign, which is 0 unless it is censored, its limit and that's softness."""
        missing: Mask = np.isnan(table.values)
        signs = np.ascontiguousarray(missing * self.signs.astype(np.int8))
        limits, softness = (np.tile(each, (len(table), 1)) for each in (self.limits, self.softness))
        if text := table.intervals:
            for sign, ends, unnamed in zip(
                (1, -1), (text.high, text.low), self.unnamed, strict=True
            ):
                ends = np.where(np.isnan(ends), unnamed[text.columns], ends)
                rows, which = np.nonzero(np.isfinite(ends) & missing[:, text.columns])
                places = rows, text.columns[which]
                signs[places], limits[places], softness[places] = sign, ends[rows, which], 0
        return signs, limits, softness


def in_words(limits: tuple[Limit, ...]) -> str:
    """A sentence for each source and side, or "" if there are no limits."""
    sentences = []
    for source, why in _REASONS.items():
        for side, where in ("low", "below"), ("high", "above"):
            own = [each for each in limits if (each.source, each.side) == (source, side)]
            if own:
                named = [
                    f"{each.column} ({'about ' * each.soft}{each.value:.3g})" for each in own[:3]
                ]
                more = f" and {len(own) - 3} more columns" * (len(own) > 3)
                sentences.append(why.format(where=where, columns=", ".join(named) + more))
    return " ".join(sentences)


_REASONS = {
    "found": "Detection limits were found: missing entries are imputed {where} the limit in "
    "{columns}. Pass censored=False if that is wrong.",
    "given": "Missing entries are imputed {where} a detection limit in {columns}.",
    "text": "Entries written as {where} a limit are imputed {where} it in {columns}.",
}
