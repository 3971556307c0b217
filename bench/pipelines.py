"""Time imputation and the whole job against scikit-learn's, with 30% of the entries hidden.

bench/run pipelines.py [fitted] [default] [threads]
"""

import sys
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from common.cases import DATA, draw_response, load, standardise
from common.timing import best_time, geometric_mean, machine, markdown, milliseconds, timed
from scipy import sparse
from scipy.sparse.linalg import spsolve
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer, SimpleImputer
from sklearn.linear_model import LassoCV
from sklearn.model_selection import KFold

import nanlasso
from nanlasso import simulate
from nanlasso.covariates import AR1, Gaussian, Graph

BAND = simulate.banded(1200)


def hidden(X: np.ndarray) -> np.ndarray:
    return simulate.hide(X, simulate.mcar_mask(X.shape, 0.7))


def by_spsolve(precision: sparse.csr_array, Z: np.ndarray) -> np.ndarray:
    """K_MM x_M = -K_MO x_O for all rows, as one block-diagonal system."""
    missing, filled = np.isnan(Z), np.nan_to_num(Z)
    gaps = np.flatnonzero(missing)
    stacked = sparse.kron(sparse.eye_array(len(Z)), precision, format="csr")
    filled[missing] = spsolve(stacked[gaps][:, gaps].tocsc(), -(filled @ precision)[missing])
    return filled


def fitted() -> str:
    Z = hidden(BAND.sample(1000))
    fortran = np.asfortranarray(Z)
    known = Gaussian(precision=BAND.precision)
    np.testing.assert_allclose(known.impute(Z), by_spsolve(BAND.precision, Z), atol=1e-8)
    means, fortran_means = (
        best_time(lambda X=X: SimpleImputer().fit_transform(X), 0.5) for X in (Z, fortran)
    )
    solve = best_time(lambda: by_spsolve(BAND.precision, Z), 1)
    models = {
        "`Gaussian(precision=K)`": known,
        "`Graph(adjacency)`": Graph(BAND.adjacency).fit(Z),
        "`Graph()`": Graph().fit(Z),
        "`AR1()`": AR1().fit(Z),
    }
    rows = []
    for name, model in models.items():
        ours = best_time(lambda model=model: model.impute(Z), 0.5)
        in_fortran = best_time(lambda model=model: model.impute(fortran), 0.5)
        ratios = f"{means / ours:.1f}", f"{fortran_means / in_fortran:.1f}", f"{solve / ours:.0f}"
        rows.append([name, milliseconds(ours), *ratios])
    header = [
        "Fitted model",
        "`impute`, ms",
        f"Ratio to `SimpleImputer` ({milliseconds(means)} ms)",
    ]
    header += ["The same in Fortran order", f"Ratio to `spsolve` ({milliseconds(solve)} ms)"]
    return markdown(header, rows)


def tables() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(0)
    for name, X in {
        "banded": BAND.sample(1000),
        "10 factors": simulate.factor(300).sample(2000),
        "AR(1)": simulate.ar1(50).sample(100),
    }.items():
        yield name, hidden(X), draw_response(rng, X, 10, 1.0)
    for name in ("wheat", "crime_unnormalized", "mice_protein", "eyedata", "gasoline"):
        if (DATA / f"{name}.npz").exists():
            X, y = load(name)
            yield name, hidden(standardise(X)), y


def peer_times(imputer, Z: np.ndarray, y: np.ndarray, alphas: np.ndarray) -> tuple[float, float]:
    """Of the imputer, and of the imputer and LassoCV together, with their default tolerances."""
    filling, X = timed(lambda: imputer.fit_transform(Z))
    model = LassoCV(alphas=alphas, cv=KFold(5, shuffle=True, random_state=0))
    return filling, filling + timed(lambda: model.fit(X / X.std(axis=0), y))[0]


def default() -> str:
    rows, ratios = [], []
    for name, Z, y in tables():
        impute = best_time(lambda Z=Z: nanlasso.impute(Z))
        fit = best_time(lambda Z=Z, y=y: nanlasso.fit(Z, y))
        alphas, nearest = nanlasso.fit(Z, y).cv.alphas, None if Z.shape[1] <= 130 else 30
        _, knn = peer_times(KNNImputer(), Z, y, alphas)
        iterative = IterativeImputer(n_nearest_features=nearest, random_state=0)
        filling, whole = peer_times(iterative, Z, y, alphas)
        ratios.append([filling / impute, knn / fit, whole / fit])
        label = "{}, {} x {}".format(name, *Z.shape)
        rows.append([label, *map(milliseconds, (impute, fit)), *(f"{r:.1f}" for r in ratios[-1])])
    means = (f"**{geometric_mean(column):.1f}**" for column in zip(*ratios, strict=True))
    header = ["Data", "`impute`, ms", "`fit`, ms", "`impute` to `IterativeImputer`"]
    header += ["`fit` to `KNNImputer` + `LassoCV`", "`fit` to `IterativeImputer` + `LassoCV`"]
    return markdown(header, [*rows, ["Geometric mean", "", "", *means]])


def bare_products(n_threads: int) -> None:
    """Work with no serial part, which shows what the machine's second core can give."""
    A = np.ones((400, 400))
    with ThreadPoolExecutor(n_threads) as pool:
        list(pool.map(lambda _: A.dot(A)[0, 0], range(80)))


def threads() -> str:
    rng = np.random.default_rng(0)
    X, wide = BAND.sample(1000), simulate.factor(5000).sample(300)
    Z, y = hidden(X), draw_response(rng, X, 35, 1.0)
    gappy, response = hidden(wide), draw_response(rng, wide, 20, 1.0)
    tall, model = hidden(BAND.sample(20000)), Graph(BAND.adjacency).fit(Z)
    large, long = simulate.factor(12_000).sample(600), simulate.factor(100).sample(300_000)
    large, long = ((hidden(X), draw_response(rng, X, 20, 1.0)) for X in (large, long))
    small, target = Z[:100, :50].copy(), y[:100]
    calls = {
        "Bare matrix products, for comparison": bare_products,
        "`Graph.impute`, 20000 x 1200": lambda k: model.impute(tall, n_threads=k),
        "`fit` with a fitted model, 1000 x 1200": lambda k: nanlasso.fit(
            Z, y, covariates=model, n_threads=k
        ),
        "`stability_selection`, the same": lambda k: nanlasso.stability_selection(
            Z, y, covariates=model, n_threads=k
        ),
        "Default `impute`, banded 1000 x 1200": lambda k: nanlasso.impute(Z, n_threads=k),
        "Default `fit`, the same": lambda k: nanlasso.fit(Z, y, n_threads=k),
        "Default `fit`, factors 300 x 5000": lambda k: nanlasso.fit(gappy, response, n_threads=k),
        "Default `fit`, factors 600 x 12000": lambda k: nanlasso.fit(*large, n_threads=k),
        "Default `fit`, factors 300000 x 100": lambda k: nanlasso.fit(*long, n_threads=k),
        "Default `fit`, 100 x 50": lambda k: nanlasso.fit(small, target, n_threads=k),
    }
    rows = []
    for name, call in calls.items():
        # Taking turns gives both the same share of a machine's slow spells.
        turns = [[best_time(partial(call, k), 0.5) for k in (1, 2)] for _ in range(6)]
        one, two = np.min(turns, axis=0)
        rows.append([name, milliseconds(one), milliseconds(two), f"{one / two:.2f}"])
    return markdown(["Call", "One thread, ms", "Two, ms", "Ratio"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in (fitted, default, threads):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(part(), end="\n\n", flush=True)
    print(machine("scikit-learn"))
