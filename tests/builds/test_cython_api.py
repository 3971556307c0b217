"""A downstream module is compiled against the installed `cython_api.pxd`, and called."""

import signal
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import nanlasso

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def downstream(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("downstream")
    (folder / "python.ini").write_text(f"[binaries]\npython = '{Path(sys.executable).as_posix()}'")
    source = Path(__file__).with_name("downstream")
    run("meson", "setup", "--native-file", folder / "python.ini", folder / "build", source)
    # Cython searches sys.path, which an editable install is not on.
    run("ninja", "-C", folder / "build", PYTHONPATH=str(Path(nanlasso.__file__).parents[1]))
    library = folder / "build" / f"downstream{sysconfig.get_config_var('EXT_SUFFIX')}"
    spec = spec_from_file_location("downstream", library)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def regression(n, p):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    return X, 1 + 2 * X[:, 0] + rng.standard_normal(n)


def csr(matrix):
    matrix = sparse.csr_array(matrix)
    return matrix.indptr.astype(np.intp), matrix.indices.astype(np.intp), matrix.data


PRECISION = 2.5 * np.eye(30) - sum(np.eye(30, k=k) for k in (-5, -1, 1, 5)) / 2


@pytest.mark.parametrize("shape", [(60, 90), (90, 7), (20, 1), (1, 4), (1, 1)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("sqrt", [False, True])
def test_the_solvers_equal_the_python_ones(downstream, shape, order, sqrt):
    X, y = regression(*shape)
    X, coef = np.asarray(X, order=order), np.full(shape[1], np.nan)
    solver = nanlasso.sqrt_lasso if sqrt else nanlasso.lasso
    for fit_intercept in (True, False):
        expected = solver(X, y, 0.1, tol=1e-10, fit_intercept=fit_intercept)
        status, intercept, gap, sigma = downstream.solve(X, y, 0.1, coef, sqrt, fit_intercept)
        assert status == "ok"
        assert gap <= 1e-10
        assert_allclose([*coef, intercept], [*expected.coef, expected.intercept], atol=1e-8)
        assert_allclose(sigma, getattr(expected, "sigma", 0), atol=1e-8)


@pytest.mark.parametrize("sqrt", [False, True])
def test_least_squares_on_a_near_copy(downstream, sqrt):
    (X, y), coef = regression(60, 6), np.empty(6)
    X[:, 1] = X[:, 0] + 1e-8 * X[:, 1]
    assert downstream.solve(X, y, 0, coef, sqrt, False, 1e-6)[0] == "ok"
    assert_allclose(X @ coef, X @ np.linalg.lstsq(X, y, rcond=None)[0], atol=1e-5)


def test_threads_get_the_same_solution(downstream):
    X, y = regression(200, 300)
    coefs = np.empty((8, 300))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda coef: downstream.solve(X, y, 0.05, coef, False), coefs))
    assert {result[0] for result in results} == {"ok"}
    assert_allclose(coefs, np.tile(nanlasso.lasso(X, y, 0.05, tol=1e-10).coef, (8, 1)), atol=1e-8)


@pytest.mark.parametrize("sqrt", [False, True])
def test_bad_input_gives_a_status(downstream, sqrt):
    (X, y), coef = regression(20, 5), np.empty(5)
    for alpha in (-1, np.nan, np.inf):
        assert downstream.solve(X, y, alpha, coef, sqrt)[0] == "invalid argument"
    assert downstream.solve(X, y * np.inf, 0.1, coef, sqrt)[0] == "not finite"
    assert downstream.solve(X * np.nan, y, 0.1, coef, sqrt)[0] == "not finite"


@pytest.mark.skipif(sys.platform == "win32", reason="needs setitimer")
def test_an_interrupt_gives_a_status(downstream):
    X, y = regression(1500, 3000)
    coef = np.empty(3000)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
        assert downstream.solve(X, y, 1e-5, coef, False)[0] == "interrupted"
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def test_the_blanket(downstream):
    indptr, indices, _ = csr(PRECISION)
    observed = np.random.default_rng(0).random(30) < 0.5
    seen, found = np.zeros(30, np.uint8), np.empty(30, np.intp)
    graph = indptr, indices, observed.view(np.uint8)
    for node in np.flatnonzero(~observed):
        status, size = downstream.blanket(*graph, node, seen, found)
        assert status == "ok"
        assert_array_equal(found[:size], nanlasso.markov_blanket(PRECISION, observed, node))
    assert not seen.any()
    assert downstream.blanket(*graph, 30, seen, found)[0] == "invalid argument"


@pytest.mark.parametrize("mean", [None, np.linspace(-100, 100, 30)], ids=["zero", "given"])
def test_imputation_is_the_conditional_mean(downstream, mean):
    rng, centre = np.random.default_rng(0), np.zeros(30) if mean is None else mean
    X = rng.standard_normal((5000, 30))
    gaps = rng.random(X.shape) < 0.4
    gaps[0], gaps[100] = True, False
    filled = np.where(gaps, np.nan, X)
    assert downstream.impute(*csr(PRECISION), mean, filled) == "ok"
    assert_array_equal(filled[~gaps], X[~gaps])
    # The conditional mean is where the log density has no slope along the gaps.
    assert_allclose(((filled - centre) @ PRECISION)[gaps], 0, atol=1e-8)


def test_a_bad_precision_or_row_gives_a_status(downstream):
    row = np.array([[np.nan, np.nan, 1.0]])
    for precision in (2 - np.eye(3), -np.eye(3)):
        assert downstream.impute(*csr(precision), None, row.copy()) == "not positive definite"
    assert downstream.impute(*csr(np.eye(3)), None, row * np.inf) == "not finite"


@pytest.mark.parametrize("code", range(5))
def test_each_family_equals_the_python_one_dense_and_sparse(downstream, code):
    X, y = regression(80, 6)
    X, coef, weights = X * (X > 0), np.empty(6), np.arange(80.0) % 3
    survival = np.column_stack([np.abs(y).round(), y > 0])
    y = [y, 1.0 * (y > 1), np.abs(y).round(), survival, survival][code]
    family = ["gaussian", "binomial", "poisson", "cox", "cox"][code]
    options = {"family": family, "ties": "breslow" if code == 4 else "efron", "tol": 1e-10}
    expected = nanlasso.lasso(X, y, 0.01, sample_weight=weights, offset=weights, **options)
    found = downstream.solve_glm(X, code, y.ravel(), weights, 0.01, coef)
    assert found == ("ok", expected.intercept)
    assert_array_equal(coef, expected.coef)
    assert downstream.solve_sparse(80, *csr(X.T), code, y.ravel(), 0.01, coef)[0] == "ok"
    assert_allclose(coef, nanlasso.lasso(X, y, 0.01, **options).coef, atol=1e-4)


def test_the_families_failures_have_their_statuses(downstream, monkeypatch, capsys):
    X, y = regression(80, 6)
    coef, ones = np.empty(6), np.ones(80)
    assert downstream.solve_glm(X, 1, 1.0 * (X[:, 0] > 0), ones, 0, coef)[0] == "no optimum"
    assert downstream.solve_glm(X, 2, y, ones, 0.1, coef)[0] == "invalid argument"
    assert downstream.solve_glm(X, 5, y, ones, 0.1, coef)[0] == "invalid argument"
    assert downstream.solve_glm(X, 2, y * np.nan, ones, 0.1, coef)[0] == "not finite"
    assert downstream.solve_sparse(80, *csr(X.T), -1, y, 0.1, coef)[0] == "ok"
    assert_allclose(coef, nanlasso.sqrt_lasso(X, y, 0.1).coef, atol=1e-5)
    monkeypatch.setattr("nanlasso._solver.problem.Problem.solve", lambda *_: 1 / 0)
    assert downstream.solve(X, y, 0.1, coef, False)[0] == "failed"
    assert "ZeroDivisionError" in capsys.readouterr().err
