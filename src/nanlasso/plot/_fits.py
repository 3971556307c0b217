"""A fit along its penalties: the coefficients, and the cross-validated error."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import TABLEAU_COLORS

from .._regression.result import Fit
from .._solver.results import CrossValidation, Path
from .._util.types import Array
from ._canvas import BLUE, GREY, axes, expect, legend_beside

#: The counts of selected columns are written at this many penalties.
COUNTS = 10
#: matplotlib's own, but for grey, which is left to the curves without names.
_COLOURS = [name for name in TABLEAU_COLORS if name != "tab:gray"]
_COEFFICIENTS = {
    "binomial": "Log odds ratio",
    "poisson": "Log rate ratio",
    "cox": "Log hazard ratio",
}


def path(fit: Fit | Path, ax: Axes | None = None, *, n_labels: int = 8) -> Axes:
    """Coefficients against the penalty, for a cross-validated fit or a `lasso_path` result.

    A fit's are per standard deviation of their column. The `n_labels` largest are named.
    """
    result = fit if isinstance(fit, Path) else _cross_validated(fit)[0]
    alphas, coefs = result.alphas, result.coefs
    ax = axes(ax, size=(8, 4.8))
    if isinstance(fit, Fit):
        coefs, sizes, names = coefs * fit.scales, np.abs(fit.coef * fit.scales), fit.feature_names
        ax.set_ylabel(f"{_COEFFICIENTS.get(fit.family, 'Coefficient')} per SD")
        ax.axvline(fit.alpha, color="black", linestyle="--", linewidth=1)
    else:
        sizes = np.abs(coefs).max(axis=0, initial=0)
        names = tuple(f"x{j}" for j in range(len(sizes)))
        ax.set_ylabel("Coefficient")
    named = np.argsort(-sizes, kind="stable")[: min(n_labels, np.count_nonzero(sizes))]
    others = np.setdiff1d(np.flatnonzero(coefs.any(axis=0)), named)
    curves = [np.column_stack([alphas, coefs[:, j]]) for j in others]
    _penalty_axis(ax, alphas)
    ax.add_collection(LineCollection(curves, colors=GREY, linewidths=0.6))
    if len(named):
        ax.set_prop_cycle(color=_COLOURS)
        legend_beside(ax, ax.plot(alphas, coefs[:, named]), [names[j] for j in named])
    ax.autoscale_view()
    return ax


def cv(fit: Fit, ax: Axes | None = None) -> Axes:
    """Cross-validation error with one standard error, and the penalties that both rules choose.

    The top axis counts the selected columns.
    """
    result, curve = _cross_validated(fit)
    ax = axes(ax)
    ax.fill_between(
        curve.alphas, curve.mean - curve.se, curve.mean + curve.se, color=BLUE, alpha=0.2, lw=0
    )
    ax.plot(curve.alphas, curve.mean, color=BLUE)
    for rule, alpha, style in (("min", curve.alpha_min, "--"), ("1se", curve.alpha_1se, ":")):
        label = f"{rule}: alpha = {alpha:.3g}" + " (chosen)" * (rule == curve.rule)
        ax.axvline(alpha, color="black", linestyle=style, linewidth=1, label=label)
    _penalty_axis(ax, curve.alphas)
    low, high = ax.get_ylim()
    ax.set_ylim(low, high + 0.15 * (high - low))  # room for the legend
    error = "squared error" if fit.family == "gaussian" else "deviance"
    ax.set_ylabel(f"Cross-validated mean {error}")
    ax.legend(loc="upper right", fontsize="small", framealpha=1)
    marked = np.unique(np.linspace(0, len(result.alphas) - 1, COUNTS).round().astype(int))
    sizes = np.count_nonzero(result.coefs[marked], axis=1)
    top = ax.secondary_xaxis("top")
    top.set_xticks(result.alphas[marked], [f"{size:,}" for size in sizes])
    top.minorticks_off()
    top.set_xlabel("Selected columns")
    return ax


def _cross_validated(fit: Fit) -> tuple[Path, CrossValidation]:
    expect(fit, Fit, "the result of nanlasso.fit, or an estimator's result_")
    if fit.path is None or fit.cv is None:
        raise ValueError(
            'This fit has no path or cross-validation. Fit with method="lasso" and no alpha.'
        )
    return fit.path, fit.cv


def _penalty_axis(ax: Axes, alphas: Array) -> None:
    """The penalty falls to the right, so that models grow."""
    ax.set(xscale="log" if alphas.all() else "linear", xlabel="Penalty (alpha)")
    ax.xaxis.set_inverted(True)
