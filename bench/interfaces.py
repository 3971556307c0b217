"""Time each option and interface against scikit-learn's nearest equivalent.

    bench/run interfaces.py

scikit-learn gets `tol=5e-7`, which is our default duality gap, except in float32, where it cannot
reach that and keeps its default. Its pipelines fill gaps with means, which is the least work.
"""

import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from common.cases import draw_design, draw_response
from common.timing import best_time, machine, markdown
from sklearn.impute import SimpleImputer
from sklearn.linear_model import ElasticNet, Lasso, LassoCV, enet_path, lars_path
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nanlasso
from nanlasso.covariates import AR1
from nanlasso.sklearn import ConditionalImputer, ImputedLasso, ImputedLassoCV

SHAPES = [(100, 50), (400, 2000), (5000, 200)]
EXACT = {"tol": 5e-7, "max_iter": 1_000_000}
Pair = tuple[str, Callable[[], object], Callable[[], object]]


def solver_pairs(X: np.ndarray, y: np.ndarray) -> Iterator[Pair]:
    grid = nanlasso.lasso_path(X, y, eps=0.01).alphas
    alpha, weights = grid[0] / 30, 1.0 + np.arange(len(y)) % 3
    peer, net = Lasso(alpha, **EXACT), ElasticNet(alpha, l1_ratio=0.5, **EXACT)
    single, frame = X.astype(np.float32), pd.DataFrame(X).add_prefix("x")
    yield "`lasso`, intercept", lambda: nanlasso.lasso(X, y, alpha), lambda: peer.fit(X, y)
    yield (
        "weights",
        lambda: nanlasso.lasso(X, y, alpha, sample_weight=weights),
        lambda: peer.fit(X, y, sample_weight=weights),
    )
    yield "elastic net", lambda: nanlasso.lasso(X, y, alpha, l1_ratio=0.5), lambda: net.fit(X, y)
    yield (
        "elastic net path",
        lambda: nanlasso.lasso_path(X, y, 2 * grid, l1_ratio=0.5),
        lambda: enet_path(X - X.mean(axis=0), y - y.mean(), alphas=2 * grid, **EXACT),
    )
    yield "float32", lambda: nanlasso.lasso(single, y, alpha), lambda: Lasso(alpha).fit(single, y)
    yield "pandas frame", lambda: nanlasso.lasso(frame, y, alpha), lambda: peer.fit(frame, y)


def stability_by_lars(Z: np.ndarray, y: np.ndarray) -> None:
    X, rng = (
        StandardScaler().fit_transform(SimpleImputer().fit_transform(Z)),
        np.random.default_rng(0),
    )
    for _ in range(100):
        half = rng.permutation(len(y))[: len(y) // 2]
        lars_path(
            X[half], y[half] - y[half].mean(), method="lasso", max_iter=int((X.shape[1] / 2) ** 0.5)
        )


def pipeline_pairs(Z: np.ndarray, y: np.ndarray) -> Iterator[Pair]:
    """Ours estimate an AR(1) model. `pipelines.py` times the default choice of model."""
    fit = nanlasso.fit(Z, y, covariates=AR1())
    single = make_pipeline(SimpleImputer(), StandardScaler(), Lasso(fit.alpha, **EXACT))
    search = make_pipeline(
        SimpleImputer(), StandardScaler(), LassoCV(alphas=fit.cv.alphas, **EXACT)
    )
    default, row = nanlasso.fit(Z, y), Z[:1]
    yield (
        "`ConditionalImputer`",
        lambda: ConditionalImputer(AR1()).fit_transform(Z),
        lambda: SimpleImputer().fit_transform(Z),
    )
    yield (
        "`ImputedLasso`",
        lambda: ImputedLasso(fit.alpha, covariates=AR1()).fit(Z, y),
        lambda: single.fit(Z, y),
    )
    yield (
        "`ImputedLassoCV`",
        lambda: ImputedLassoCV(covariates=AR1()).fit(Z, y),
        lambda: search.fit(Z, y),
    )
    yield (
        "`debias`, against plain `LassoCV`",
        lambda: nanlasso.fit(Z, y, covariates=AR1(), debias=True),
        lambda: search.fit(Z, y),
    )
    yield (
        "`stability_selection`, against LARS",
        lambda: nanlasso.stability_selection(Z, y, covariates=AR1()),
        lambda: stability_by_lars(Z, y),
    )
    yield "one-row `predict`", lambda: default.predict(row), lambda: single.predict(row)


def import_time(module: str) -> float:
    return best_time(
        lambda: subprocess.run([sys.executable, "-c", f"import {module}"], check=True), 2
    )


def main() -> None:
    warnings.simplefilter("ignore")
    cells: dict[str, list[str]] = {}
    for n, p in SHAPES:
        rng = np.random.default_rng(0)
        X = np.ascontiguousarray(draw_design(rng, n, p, "AR(1)", 0.6)) + 1
        y = draw_response(rng, X, 10, 1.0)
        Z = np.where(rng.random((n, p)) < 0.3, np.nan, X)
        for name, ours, theirs in (*solver_pairs(X, y), *pipeline_pairs(Z, y)):
            seconds = best_time(ours)
            cell = f"{1e3 * seconds:.3g} ms, {best_time(theirs) / seconds:.1f}x"
            cells.setdefault(name, []).append(cell)
    header = ["Call", *(f"{n} x {p}" for n, p in SHAPES)]
    print(markdown(header, ([name, *row] for name, row in cells.items())), end="\n\n")
    modules = ("nanlasso", "scipy.linalg", "sklearn.linear_model")
    print("A fresh Python imports", ", ".join(f"`{m}` in {import_time(m):.2f} s" for m in modules))
    print(machine("scikit-learn"))


if __name__ == "__main__":
    main()
