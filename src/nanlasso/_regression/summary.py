"""A fit in words and one table, as text and as HTML."""

from html import escape
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from .result import Fit

MAX_ROWS = 20

_HEADER = ("Column", "Coefficient", "Per SD", "Missing")
_RULES = {"min": "least error", "1se": "one-standard-error rule"}
_REFITS = {
    "plain": "the plain fit, which no refit clearly beat",
    "relaxed": "the relaxed fit",
    "reweighted": "the reweighted fit",
}


def text(fit: "Fit", max_rows: int | None) -> str:
    rows, footnote = _table(fit, max_rows)
    facts = _facts(fit)
    indent = max(map(len, facts))
    lines = [_title(fit), *(f"  {name:<{indent}}  {fact}" for name, fact in facts.items()), ""]
    widths = [max(map(len, cells)) for cells in zip(_HEADER, *rows, strict=True)]
    for name, *numbers in (_HEADER, *rows):
        cells = [name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:])]
        lines.append(("  " + "  ".join(cells)).rstrip())
    return "\n".join([*lines, f"  {footnote}"] if footnote else lines)


def html(fit: "Fit") -> str:
    def row(cells: tuple[str, ...], tag: str, rest: str) -> str:
        sides = ["left"] + [rest] * (len(cells) - 1)
        parts = (
            f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )
        return f"<tr>{''.join(parts)}</tr>"

    rows, footnote = _table(fit, MAX_ROWS)
    facts = "".join(row(fact, "td", "left") for fact in _facts(fit).items())
    body = "".join(row(cells, "td", "right") for cells in rows)
    # The two classes keep MathJax from reading the dollar signs in column names.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><strong>{escape(_title(fit))}</strong></p><table>{facts}</table>"
        f"<table><thead>{row(_HEADER, 'th', 'right')}</thead><tbody>{body}</tbody></table>"
        f"<p>{escape(footnote)}</p></div>"
    )


def _title(fit: "Fit") -> str:
    family = "LASSO" if fit.l1_ratio == 1 else "elastic net"
    name = f"Square-root {family}" if fit.method == "sqrt" else family[0].upper() + family[1:]
    return f"{name}: {len(fit.selected):,} of {len(fit.coef):,} columns selected"


def _facts(fit: "Fit") -> dict[str, str]:
    facts = {
        "Rows": _rows(fit),
        "Missing": _gaps(fit),
        "Covariates": fit.covariates.describe(),
        "Penalty": _penalty(fit),
    }
    if fit.refit is not None:
        weighted = ", with rows weighted by their imputation variance" * fit.variance_weighted
        facts["Debias"] = _REFITS[fit.refit] + weighted
    if fit.cv is not None:
        facts["CV error"] = f"{fit.cv.error:.4g} mean squared (RMSE {np.sqrt(fit.cv.error):.4g})"
    facts["Sigma"] = f"{fit.sigma:.4g}"
    if not fit.converged:
        facts["Warning"] = f"the solver did not converge (duality gap {fit.gap:.2g})"
    return facts


def _rows(fit: "Fit") -> str:
    left_out = {
        "without a response": fit.n_rows_without_response,
        "of zero weight": fit.n_rows - fit.n_rows_used - fit.n_rows_without_response,
    }
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items() if count)
    return f"{fit.n_rows_used:,} used" + (f" of {fit.n_rows:,} ({reasons})" if reasons else "")


def _gaps(fit: "Fit") -> str:
    """Counted over the table's own columns, so that a category counts once."""
    rates, which = fit.missing_rates, "columns"
    if fit.schema.categories:
        rates = rates[[span.start for _, span in fit.schema.spans]]
        which = "original columns"
    if not rates.any():
        return "none"
    where = f"in {np.count_nonzero(rates):,} of {len(rates):,} {which}"
    empty = np.count_nonzero(rates == 1)
    return f"{_percent(rates.mean())} of entries, {where}" + f" ({empty:,} empty)" * bool(empty)


def _penalty(fit: "Fit") -> str:
    mixing = f", l1_ratio = {fit.l1_ratio:g}" if fit.l1_ratio != 1 else ""
    penalty = f"alpha = {fit.alpha:.4g}{mixing}"
    if fit.cv is None:
        return penalty
    return f"{penalty}, by {fit.cv.n_folds}-fold cross-validation ({_RULES[fit.cv.rule]})"


def _table(fit: "Fit", max_rows: int | None) -> tuple[list[tuple[str, ...]], str]:
    """The rows under `_HEADER`, and a note of any that were left out."""
    rows: list[tuple[str, ...]] = [
        (name, f"{coef:.4g}", f"{effect:.4g}", _percent(rate))
        for name, coef, effect, rate in zip(*fit.table().values(), strict=True)
    ]
    shown = rows[:max_rows]
    hidden = len(rows) - len(shown)
    footnote = f"and {hidden:,} smaller effects: summary(None) lists all" if hidden else ""
    return [("(intercept)", f"{fit.intercept:.4g}", "", ""), *shown], footnote


def _percent(rate: float) -> str:
    """Never rounded to none or all."""
    if 0 < rate < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < rate < 1 else f"{rate:.1%}"
