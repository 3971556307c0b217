"""A fit in words and one table."""

from collections.abc import Iterator

import numpy as np

from .._inputs.schema import label
from .._util.report import Report, percent
from .estimates import RATIOS, Estimates

MAX_ROWS = 20
MAX_EFFECTS = 5

_FAMILIES = {"binomial": "Logistic", "poisson": "Poisson", "cox": "Cox"}
_RULES = {"min": "least error", "1se": "one-standard-error rule"}
_REFITS = {
    "plain": "the plain fit, which no refit clearly beat",
    "relaxed": "the relaxed fit",
    "reweighted": "the reweighted fit",
}


def as_text(fit: Estimates, max_rows: int | None) -> str:
    return _report(fit, max_rows).text()


def as_html(fit: Estimates) -> str:
    return _report(fit, MAX_ROWS).html()


def _report(fit: Estimates, max_rows: int | None) -> Report:
    shown = fit.ranked[:max_rows]
    columns = {
        "Column": ["(intercept)", *(fit.feature_names[j] for j in shown)],
        "Coefficient": [f"{coef:.4g}" for coef in (fit.intercept, *fit.coef[shown])],
    }
    if ratio := RATIOS.get(fit.family):
        ratios = fit.table()[ratio][: len(shown)]
        columns[ratio.replace("_", " ").capitalize()] = ["", *(f"{each:.4g}" for each in ratios)]
    effects = (fit.coef * fit.scales)[shown]
    effects = np.exp(np.minimum(effects, 700)) if ratio else effects
    columns["Ratio per SD" if ratio else "Per SD"] = ["", *(f"{each:.4g}" for each in effects)]
    columns["Missing"] = ["", *map(percent, fit.missing_rates[shown])]
    if fit.level_counts is not None and (counts := fit.level_counts[shown]).any():
        columns["Rows with level"] = ["", *(f"{count:,.0f}" if count else "" for count in counts)]
    rows = list(zip(*columns.values(), strict=True))[fit.family == "cox" :]
    hidden = len(fit.selected) - len(shown)
    footnote = f"and {hidden:,} smaller: summary(None) lists all" if hidden else ""
    return Report(_title(fit), list(_facts(fit)), list(columns), rows, footnote)


def _title(fit: Estimates) -> str:
    kind = "Square-root" if fit.method == "sqrt" else _FAMILIES.get(fit.family, "")
    name = f"{kind} {'LASSO' if fit.l1_ratio == 1 else 'elastic net'}".strip()
    return (
        f"{name[0].upper()}{name[1:]}: {len(fit.selected):,} of {len(fit.coef):,} columns selected"
    )


def _facts(fit: Estimates) -> Iterator[tuple[str, str]]:
    if fit.classes:
        other, modelled = map(label, fit.classes)
        yield "Outcome", f"the probability of {modelled}, against {other}"
    yield "Rows", _rows(fit)
    yield "Missing", _missing(fit)
    if fit.sparse:
        yield "Sparse X", "an absent entry is zero, and a stored NaN gets its column's mean"
    if (found := fit.missingness).cause not in ("none", "untested"):
        yield from (("Gaps", each) for each in (found.finding, found.treatment, found.assumption))
    if fit.missing_effects.any():
        yield "If missing", _effects(fit)
    yield "Covariates", fit.covariates.describe()
    yield "Penalty", _penalty(fit)
    if fit.refit is not None:
        weighted = ", with rows weighted by their imputation variance" * fit.variance_weighted
        yield "Debias", _REFITS[fit.refit] + weighted
    yield from _errors(fit)
    yield from (("Check", finding) for finding in fit.findings)
    if not fit.converged:
        yield "Warning", f"the solver did not converge (duality gap {fit.gap:.2g})"


def _rows(fit: Estimates) -> str:
    left_out = {
        "without a response": fit.n_rows_without_response,
        "of zero weight": fit.n_rows - fit.n_rows_used - fit.n_rows_without_response,
    }
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items() if count)
    used = f"{fit.n_rows_used:,} used" + (f" of {fit.n_rows:,} ({reasons})" if reasons else "")
    groups = f", in {fit.n_groups:,} groups" if fit.n_groups else ""
    return used + groups + ", with weights" * fit.weighted + ", with an offset" * fit.has_offset


def _missing(fit: Estimates) -> str:
    """Counted over the table's own columns, so that a category counts once."""
    rates, which = fit.missing_rates, "columns"
    if fit.schema.categories:
        rates = rates[[span.start for _, span in fit.schema.spans]]
        which = "original columns"
    if not rates.any():
        return "none"
    where = f"in {np.count_nonzero(rates):,} of {len(rates):,} {which}"
    empty = np.count_nonzero(rates == 1)
    return f"{percent(rates.mean())} of entries, {where}" + f" ({empty:,} empty)" * bool(empty)


def _effects(fit: Estimates) -> str:
    shifts = {column.name: fit.missing_effects[span].sum() for column, span in fit.schema.spans}
    names = sorted(filter(shifts.__getitem__, shifts), key=lambda name: -abs(shifts[name]))
    listed = ", ".join(f"{shifts[name]:+.3g} for {name}" for name in names[:MAX_EFFECTS])
    rest = f", and {len(names) - MAX_EFFECTS:,} smaller" * (len(names) > MAX_EFFECTS)
    what = "prediction" if fit.family == "gaussian" else "linear predictor"
    return f"a gap shifts the {what} by {listed}{rest}; the intercept is a complete row's"


def _penalty(fit: Estimates) -> str:
    mixing = f", l1_ratio = {fit.l1_ratio:g}" if fit.l1_ratio != 1 else ""
    penalty = f"alpha = {fit.alpha:.4g}{mixing}"
    if fit.cv is None:
        return penalty
    return f"{penalty}, by {fit.cv.n_folds}-fold cross-validation ({_RULES[fit.cv.rule]})"


def _errors(fit: Estimates) -> Iterator[tuple[str, str]]:
    cv, null, squared = fit.cv, fit.null_error, fit.family == "gaussian"
    if cv is not None and squared:
        r2 = f"; R^2 {1 - cv.error / null:.3f}" if null else ""
        yield "CV error", f"{cv.error:.4g} mean squared (RMSE {np.sqrt(cv.error):.4g}){r2}"
    elif cv is not None:
        ranking = {"AUC": cv.auc, "concordance": cv.concordance}
        ranks = "".join(f"; {k} {share:.3f}" for k, share in ranking.items() if share is not None)
        yield "CV error", f"{cv.error:.4g} mean deviance{ranks}"
    if null is not None:
        yield "Null error", f"{null:.4g} with no column"
    if squared:
        yield "Sigma", f"{fit.sigma:.4g}"
