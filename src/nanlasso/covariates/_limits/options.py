"""The `censored` argument of the public calls."""

from collections.abc import Mapping
from typing import Literal

Side = Literal["low", "high"]
#: "auto" finds hard limits. A side says that all missing numbers lie beyond limits, which may be
#: soft. A mapping gives a side, a lower limit or a pair (side, limit) by column name or position.
Censoring = Literal["auto", False] | Side | Mapping[str | int, Side | float | tuple[Side, float]]
