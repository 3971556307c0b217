"""Time each statistical feature at a usual size, and at ten times the rows and the columns.

    python bench/width.py [--rows 600] [--columns 40] [--seed 0] [--cpu] [WORD ...]

A cell has the seconds on one thread, and their ratio to the plain `fit` or `impute` of that size.
WORD keeps the features whose names hold it.
"""

import argparse
import io
import os
import time
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from common import timing
from common.cases import draw_design, standardise
from common.gaps import LIMIT, MECHANISMS
from scipy.special import expit

import nanlasso
from nanlasso import draw, fit, impute, infer, stability_selection
from nanlasso.sklearn import ConditionalImputer, ImputedLassoCV, ImputedLogisticCV

ON_Y = "More where y is low"
#: A call of under this many seconds is timed again.
SHORT = 0.1


class Data:
    """Columns with both a chain and factors in them, and an outcome of each family."""

    def __init__(self, n: int, p: int, seed: int) -> None:
        self.seed, rng = seed, np.random.default_rng(seed)
        self.full = np.ascontiguousarray(
            standardise(
                draw_design(rng, n, p, "AR(1)", 0.6) + draw_design(rng, n, p, "factors", 3) / 2
            )
        )
        eta = self.full[:, rng.choice(p, 6, replace=False)] @ rng.choice([-0.4, 0.4], 6)
        times, ends = rng.exponential(np.exp(-eta)), rng.exponential(2, n)
        self.y = eta + rng.standard_normal(n)
        self.outcomes = {
            "gaussian": self.y,
            "binomial": rng.random(n) < expit(1.5 * eta),
            "poisson": rng.poisson(np.exp(eta / 2)),
            "cox": np.column_stack([np.minimum(times, ends), times < ends]),
        }
        self.X, self.groups = self.gaps("At random"), np.arange(n) // 4
        shaped = self.full.copy()
        shaped[:, 0::3] = np.exp(shaped[:, 0::3])
        shaped[:, 1::6] = 100 * expit(2 * shaped[:, 1::6])
        shaped[:, 2::6] = np.clip(np.round(shaped[:, 2::6]), -1, 2)
        self.shaped = np.where(np.isnan(self.X), np.nan, shaped)
        self.replicates = 0.3 * self.X + self.full[self.groups]
        self.frame = pd.DataFrame(self.X).add_prefix("x")
        for name in self.frame.columns[::5]:
            self.frame[name] = pd.cut(self.frame[name], [-9, -0.7, 0, 0.7, 9], labels=list("abcd"))

    def gaps(self, mechanism: str, family: str = "gaussian") -> np.ndarray:
        y = self.outcomes[family]
        y = standardise(np.log(y[:, :1]) if family == "cox" else 1.0 * y[:, None])[:, 0]
        lost = MECHANISMS[mechanism](self.full, y, np.random.default_rng(self.seed))
        return np.where(lost, np.nan, self.full)

    @cached_property
    def fitted(self) -> nanlasso.Fit:
        return fit(self.X, self.y)


def pooled(X: Any, y: np.ndarray) -> nanlasso.Inference:
    """The means of three numeric columns, over five tables."""
    parts = np.array([np.asarray(table)[:, 1:4] for table in draw(X, y, n_draws=5)], float)
    return nanlasso.pool(parts.mean(axis=1), parts.std(axis=1) / len(y) ** 0.5)


def reloaded(result: nanlasso.Fit) -> nanlasso.Fit:
    result.save(file := io.BytesIO())
    return nanlasso.load(io.BytesIO(file.getvalue()))


def features(d: Data) -> dict[str, Callable[[], Any]]:
    """A name that starts with "impute" is compared with the plain `impute`."""
    tables = {
        "gaps decided by a column": d.gaps("Decided by another column"),
        "dropout": d.gaps("Dropout"),
        "skewed, bounded and discrete": d.shaped,
        "detection limits": (limited := d.gaps(LIMIT)),
        "frame with categories": d.frame,
    }
    calls: dict[str, Callable[[], Any]] = {
        "impute": lambda: impute(d.X),
        **{f"impute, {name}": lambda X=X: impute(X) for name, X in tables.items()},
        'impute, censored="low"': lambda: impute(limited, censored="low"),
        "impute, replicates": lambda: impute(d.replicates, groups=d.groups),
        "impute by ConditionalImputer": lambda: ConditionalImputer().fit_transform(d.X),
        "impute with a fitted model": lambda: d.fitted.covariates.impute(d.X),
        "impute's conditional_std": lambda: d.fitted.covariates.conditional_std(d.X),
        "fit": lambda: fit(d.X, d.y),
        **{f"fit, {name}": lambda X=X: fit(X, d.y) for name, X in tables.items()},
        "fit, replicates": lambda: fit(d.replicates, d.y, groups=d.groups),
        "ImputedLassoCV": lambda: ImputedLassoCV().fit(d.X, d.y),
        "ImputedLogisticCV": lambda: ImputedLogisticCV().fit(d.X, d.outcomes["binomial"]),
        "predict": lambda: d.fitted.predict(d.X),
        "save and load": lambda: reloaded(d.fitted),
    }
    for call in fit, infer, stability_selection:
        for family, y in d.outcomes.items():
            kinds = {"": d.X}
            if call is infer:
                kinds[", complete"] = d.full
            if call is infer or (call is fit and family in ("gaussian", "binomial")):
                kinds[", gaps that depend on y"] = d.gaps(ON_Y, family)
            for kind, X in kinds.items():
                name = f"{call.__name__}, {family}{kind}"
                calls[name] = lambda call=call, X=X, y=y, family=family: call(X, y, family=family)
    del calls["fit, gaussian"]
    for name in "skewed, bounded and discrete", "detection limits", "frame with categories":
        calls[f"infer, {name}"] = lambda X=tables[name]: infer(X, d.y)
    calls["infer, replicates"] = lambda: infer(d.replicates, d.y, groups=d.groups)
    calls["draw 5 and pool"] = lambda: pooled(d.X, d.y)
    for name in "detection limits", "frame with categories":
        calls[f"draw 5 and pool, {name}"] = lambda X=tables[name]: pooled(X, d.y)
    return calls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*")
    parser.add_argument("--rows", type=int, default=600)
    parser.add_argument("--columns", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    args = parser.parse_args()
    timing.clock = time.process_time if args.cpu else timing.clock
    os.environ["OMP_NUM_THREADS"] = "1"
    warnings.simplefilter("ignore")
    n, p = args.rows, args.columns
    shapes, cells = [(n, p), (10 * n, p), (n, 10 * p)], {}
    for shape in shapes:
        data, seconds = Data(*shape, args.seed), {}
        assert data.fitted
        for name, call in features(data).items():
            if name in ("fit", "impute") or any(word in name for word in args.words or [""]):
                seconds[name] = timing.timed(call)[0]
                if seconds[name] < SHORT:
                    seconds[name] = timing.best_time(call, budget=0)
                ratio = seconds[name] / seconds["impute" if name.startswith("impute") else "fit"]
                cells.setdefault(name, []).append(f"{seconds[name]:.3f} ({ratio:.1f}x)")
    header = ["Feature", *(f"{n} x {p}" for n, p in shapes)]
    print(timing.markdown(header, [(name, *row) for name, row in cells.items()]))


if __name__ == "__main__":
    main()
