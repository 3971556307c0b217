"""A title, some facts and one table, as text and as HTML."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from textwrap import wrap

WIDTH = 100


@dataclass(frozen=True)
class Report:
    title: str
    #: Each is a name and a sentence. A name may repeat, and is then shown once.
    facts: Sequence[tuple[str, str]]
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    footnote: str = ""

    def text(self) -> str:
        lines, indent = [self.title], max(len(name) for name, _ in self.facts)
        for name, fact in self._facts():
            parts = wrap(fact, WIDTH - indent - 4, break_long_words=False, break_on_hyphens=False)
            lines += [f"  {name * (k == 0):<{indent}}  {part}" for k, part in enumerate(parts)]
        lines.append("")
        widths = [max(map(len, cells)) for cells in zip(self.header, *self.rows, strict=True)]
        for name, *numbers in (self.header, *self.rows):
            cells = [name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:])]
            lines.append(("  " + "  ".join(cells)).rstrip())
        return "\n".join([*lines, f"  {self.footnote}"] if self.footnote else lines)

    def html(self) -> str:
        facts = "".join(_row(fact, "td", "left") for fact in self._facts())
        body = "".join(_row(cells, "td", "right") for cells in self.rows)
        # The two classes keep MathJax from reading the dollar signs in column names.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><strong>{escape(self.title)}</strong></p><table>{facts}</table>"
            f"<table><thead>{_row(self.header, 'th', 'right')}</thead><tbody>{body}</tbody></table>"
            f"<p>{escape(self.footnote)}</p></div>"
        )

    def _facts(self) -> list[tuple[str, str]]:
        before = ["", *(name for name, _ in self.facts)]
        pairs = zip(self.facts, before, strict=False)
        return [(name * (name != last), fact) for (name, fact), last in pairs]


def percent(rate: float) -> str:
    """Never rounded to none or all."""
    if 0 < rate < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < rate < 1 else f"{rate:.1%}"


def _row(cells: Sequence[str], tag: str, rest: str) -> str:
    sides = ["left"] + [rest] * (len(cells) - 1)
    parts = (
        f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
        for cell, side in zip(cells, sides, strict=True)
    )
    return f"<tr>{''.join(parts)}</tr>"
