"""pytest-benchmark cases for each kernel and each public call, to compare commits.

OMP_NUM_THREADS=1 pytest bench --benchmark-autosave --benchmark-compare
"""

from functools import cache

import numpy as np
import pytest

import nanlasso
from nanlasso import simulate
from nanlasso.covariates import AR1, Auto, Dense, Factor, Gaussian, Graph, Independent

SHAPES = {"tiny": (100, 50), "wide": (300, 2000), "tall": (5000, 100)}


@cache
def problem(shape):
    n, p = SHAPES[shape]
    return simulate.regression(n, simulate.banded(p), observed_fraction=0.7, scattered=True)


# Each call leans on one part of the solver.
SOLVER_CALLS = {
    "survey": lambda X, y: nanlasso.lasso(X, y, 1e9),
    "descent": lambda X, y: nanlasso.lasso(X, y, 0.05, solver="cd"),
    "lasso": lambda X, y: nanlasso.lasso(X, y, 0.05),
    "active set and checks": lambda X, y: nanlasso.lasso_path(X, y, eps=0.01),
    "factorisation": lambda X, y: nanlasso.lasso_path(X, y, eps=0.01, l1_ratio=0.5),
    "scaled": nanlasso.sqrt_lasso,
}

# Each model leans on one of the imputation kernels, with the design at hand.
MODELS = {
    "column passes": lambda design: Independent(),
    "chain": lambda design: AR1(),
    "band": lambda design: Gaussian(precision=design.precision),
    "given graph": lambda design: Graph(design.adjacency),
    "plugin": lambda design: Graph(design.adjacency, estimator="plugin"),
    "learned graph": lambda design: Graph(),
    "dense": lambda design: Dense(),
    "factor": lambda design: Factor(5),
    "auto": lambda design: Auto(),
}

PUBLIC_CALLS = {
    "impute": lambda X, y: nanlasso.impute(X),
    "fit": lambda X, y: nanlasso.fit(X, y).coef,
    "fit, sqrt": lambda X, y: nanlasso.fit(X, y, method="sqrt", covariates=AR1()).coef,
    "fit, debias": lambda X, y: nanlasso.fit(X, y, debias=True, covariates=AR1()).coef,
    "stability": lambda X, y: nanlasso.stability_selection(X, y, covariates=AR1()).frequencies,
}


@pytest.fixture(params=SHAPES)
def data(request):
    return problem(request.param)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", SOLVER_CALLS)
def test_solver(benchmark, data, name, dtype):
    assert benchmark(SOLVER_CALLS[name], data.complete.astype(dtype), data.y).converged


def test_gram_path(benchmark, data):
    X, y = data.complete, data.y
    assert benchmark(nanlasso.lasso_path_gram, X.T @ X, X.T @ y, y @ y, len(y)).converged


@pytest.mark.parametrize("name", MODELS)
def test_model_fit(benchmark, data, name):
    assert benchmark(MODELS[name](data.design).fit, data.X).fitted


@pytest.mark.parametrize("method", ["impute", "conditional_std"])
@pytest.mark.parametrize("name", MODELS)
def test_model_use(benchmark, data, name, method):
    model = MODELS[name](data.design).fit(data.X)
    assert np.isfinite(benchmark(getattr(model, method), data.X)).all()


def test_percolating_grid(benchmark):
    design = simulate.grid(60)
    X = simulate.regression(20, design, observed_fraction=0.3).X
    assert np.isfinite(benchmark(Gaussian(precision=design.precision).impute, X)).all()


def test_markov_blanket(benchmark):
    observed = np.random.default_rng(0).random(3600) < 0.5
    adjacency, node = simulate.grid(60).adjacency, int(observed.argmin())
    assert observed[benchmark(nanlasso.markov_blanket, adjacency, observed, node)].all()


@pytest.mark.parametrize("name", PUBLIC_CALLS)
def test_public_call(benchmark, data, name):
    result = benchmark(PUBLIC_CALLS[name], data.X, data.y)
    assert result.shape[-1] == data.X.shape[1]
    assert np.isfinite(result).all()
    assert result.any()


@pytest.mark.parametrize("rows", [1, None])
def test_predict(benchmark, data, rows):
    assert np.isfinite(benchmark(nanlasso.fit(data.X, data.y).predict, data.X[:rows])).all()


def test_save_and_load(benchmark, tmp_path):
    fit, path = nanlasso.fit(problem("wide").X, problem("wide").y), tmp_path / "fit.npz"
    assert benchmark(lambda: fit.save(path) or nanlasso.load(path)).alpha == fit.alpha
