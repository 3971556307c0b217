"""What was found about the missing entries, in fields and in words."""

from dataclasses import dataclass
from typing import Literal

Cause = Literal["none", "random", "columns", "y", "shift", "limits", "untested"]
Pattern = Literal["", "high", "low", "extreme", "middling", "early", "late"]

#: A sentence names this many columns at most.
MOST_NAMES = 3

_ASSUMPTION = "whether an entry is missing does not depend on its own value"


@dataclass(frozen=True, kw_only=True)
class Missingness:
    """What the missing entries were found to depend on. `str` says it in words."""

    #: "none" for a complete table, "random" if no dependence showed, "columns" for other columns,
    #: "y" for y given the observed columns, "shift" if it is rather y that moves with them,
    #: and "limits" if detection limits explain every missing entry.
    #: It is "untested" where no test was run.
    cause: Cause = "untested"
    #: The columns whose values best predict where others are missing, strongest first.
    drivers: tuple[str, ...] = ()
    #: The columns whose missing entries show the cause most clearly. Empty if it shows in the
    #: number that each row lacks.
    affected: tuple[str, ...] = ()
    #: For the cause "y", the values of y at which more is missing. For a survival outcome it is
    #: an "early" or "late" event.
    pattern: Pattern = ""
    #: For a binary y, the label of the class that lacks more.
    level: str = ""
    #: The columns whose missing entries are taken to lie beyond a detection limit.
    censored: tuple[str, ...] = ()
    #: Those limits in words, with where they came from.
    limits: str = ""
    #: Whether the regression maximised the likelihood of the observed entries and y together.
    likelihood: bool = False
    #: The columns in which being missing shifts the prediction: see `Fit.missing_effects`.
    informative: tuple[str, ...] = ()

    @property
    def depends_on_y(self) -> bool:
        return self.cause == "y"

    @property
    def finding(self) -> str:
        """What the missing entries depend on."""
        where = f" in {_listed(self.affected)}" if self.affected else ""
        subject = "the event" if self.pattern in ("early", "late") else "y"
        found = {
            "none": "No entry is missing.",
            "untested": "What the gaps depend on was not tested.",
            "limits": "",
            "random": "The gaps show no dependence on other columns"
            + (", and no sign that y causes them." if self.informative else " or on y."),
            "columns": f"The gaps{where} depend on other columns, mainly {_listed(self.drivers)}, "
            "and not detectably on y beyond that.",
            "y": f"The gaps{where} depend on y, beyond what the observed columns explain: more is "
            f"missing where {subject} is {self.level or self.pattern}.",
            "shift": f"The gaps{where} predict y: more is missing where {subject} is "
            f"{self.level or self.pattern}. The other columns show that y moves with the gaps, "
            "and does not cause them.",
        }[self.cause]
        if not self.censored:
            return found
        return f"{self.limits} {found.replace('The gaps', 'The other gaps', 1)}".strip()

    @property
    def treatment(self) -> str:
        """What was done about it."""
        if self.cause == "none":
            return ""
        known = "given the rest of its row" + " and any limit" * bool(self.censored)
        if self.cause == "untested":
            known = "under the covariate model"
        done = f"Each gap was filled with its expected value {known}"
        if self.likelihood:
            done = "The fit maximised the likelihood of the observed entries and y together, "
            done += "which allows for that"
        elif self.depends_on_y:
            done += ", which does not allow for that: the coefficients may be biased"
        if self.informative:
            done += f". A gap in {_listed(self.informative)} also shifts the prediction"
        return done + "."

    @property
    def assumption(self) -> str:
        """What the data cannot show."""
        if self.cause == "none":
            return ""
        if self.cause == "limits":
            return "It is still assumed that each column keeps its shape beyond its limit."
        given = "the observed columns" + " and y" * self.likelihood
        limits = ", limits apart" * bool(self.censored)
        return f"It is still assumed that, given {given}, {_ASSUMPTION}{limits}."

    def __str__(self) -> str:
        return " ".join(filter(None, (self.finding, self.treatment, self.assumption)))


def _listed(names: tuple[str, ...]) -> str:
    shown = list(names[:MOST_NAMES])
    if len(names) > MOST_NAMES:
        shown.append(f"{len(names) - MOST_NAMES:,} more")
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))
