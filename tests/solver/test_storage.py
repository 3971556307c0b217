"""Sparse X, threads and the n x n form all give the plain dense result."""

import signal
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import Objective, regression
from scipy import sparse

import nanlasso


def mostly_zeros(n, p, seed=0):
    """With an empty, a constant and a full column whose mean is huge."""
    rng = np.random.default_rng(seed)
    X = rng.exponential(size=(n, p)) * (rng.random((n, p)) < 0.1)
    X[:, 1], X[:, 2], X[:, 3] = 0, 0.1, rng.standard_normal(n)
    y = X[:, :8] @ rng.choice([-1, 1], 8) + rng.standard_normal(n) / 2
    X[:, 3] += 1e9
    return X, y


@pytest.mark.parametrize("shape", [(60, 400), (400, 40)])
@pytest.mark.parametrize("solver", ["auto", "cd"])
@pytest.mark.parametrize("plain", [True, False])
def test_a_sparse_path_is_certified(shape, solver, plain):
    X, y = mostly_zeros(*shape)
    options = {
        "sample_weight": np.arange(shape[0]) % 3,
        "penalty_factor": np.arange(shape[1]) % 7 + np.arange(shape[1]) // 7,
        "l1_ratio": 0.5,
    }
    options = {} if plain else options
    path = nanlasso.lasso_path(sparse.csc_array(X), y, eps=0.02, solver=solver, **options)
    X[:, 3] -= 1e9
    objective = Objective(X, y, **options)
    assert path.converged
    assert max(map(objective.gap, path.coefs[::9], path.alphas[::9])) <= 1.01e-6
    assert not path.coefs[:, 1:3].any()


@pytest.mark.parametrize("kind", ["csr", "coo", "lil", "dok", "bsr", "unsorted", "float32"])
def test_every_format_gives_the_dense_result_and_is_left_alone(kind):
    X, y = mostly_zeros(50, 12)
    X = X.round()
    X[:, 3] -= 1e9
    given = sparse.csc_matrix(X, dtype="f4" if kind == "float32" else "f8")
    if kind == "unsorted":  # each entry comes in two halves, and the rows fall
        order = np.lexsort((-given.indices, np.repeat(range(12), np.diff(given.indptr))))
        parts = np.repeat(given.data[order] / 2, 2), np.repeat(given.indices[order], 2)
        given = sparse.csc_matrix((*parts, 2 * given.indptr), X.shape)
    elif kind != "float32":
        given = given.asformat(kind)
    stored = given.nnz
    for solve in (nanlasso.lasso, nanlasso.sqrt_lasso):
        for fit_intercept in (True, False):
            options = {"fit_intercept": fit_intercept, "tol": 1e-12}
            found, expected = solve(given, y, 0.05, **options), solve(X, y, 0.05, **options)
            assert_allclose(found.coef, expected.coef, atol=1e-5)
            assert_allclose(found.intercept, expected.intercept, atol=1e-5)
    assert given.nnz == stored


def test_bad_sparse_entries_are_named():
    X, y = sparse.csc_array(np.eye(4)), np.arange(4.0)
    X.data[2] = np.nan
    with pytest.raises(ValueError, match=r"NaN in row 2, column 2.*nanlasso\.fit"):
        nanlasso.lasso(X, y, 0.1)
    X.indices[1] = 9
    with pytest.raises(ValueError, match="damaged"):
        nanlasso.lasso(X, y, 0.1)
    assert not nanlasso.lasso_path(sparse.csr_array((4, 3)), y).coefs.any()


def test_a_sparse_x_is_never_made_dense():
    rng = np.random.default_rng(0)
    X = sparse.csc_array((np.ones(50_000), rng.integers(30_000, size=(2, 50_000))))
    tracemalloc.start()
    found = nanlasso.lasso(X, rng.random(X.shape[0]) < 0.5, 4e-5, family="binomial")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.converged
    assert found.coef.any()
    assert peak < 2e7


@pytest.mark.parametrize("l1_ratio", [0, 0.01, 0.2])
@pytest.mark.parametrize("n_free", [0, 2])
def test_a_support_wider_than_the_rows_is_solved_in_few_steps(l1_ratio, n_free):
    X, y, _ = regression(40, 1500, correlation=0.9)
    options = {"l1_ratio": l1_ratio, "penalty_factor": 1.0 * (np.arange(1500) >= n_free)}
    found = nanlasso.lasso(X, y, 0.05, **options)
    assert np.count_nonzero(found.coef) > 40
    assert found.n_iter < 500
    slope = X.T @ (y - X @ found.coef - found.intercept) / 40
    slope -= 0.05 * (1 - l1_ratio) * options["penalty_factor"] * found.coef
    bound = 0.05 * l1_ratio * options["penalty_factor"]
    breach = np.where(found.coef, abs(slope - bound * np.sign(found.coef)), abs(slope) - bound)
    assert breach.max() < 1e-4


@pytest.mark.parametrize("family", ["gaussian", "binomial", "cox"])
@pytest.mark.parametrize("storage", ["tall", "wide", "sparse"])
def test_results_do_not_depend_on_the_threads(family, storage):
    rng = np.random.default_rng(0)
    X = rng.random((200, 15000) if storage == "wide" else (15000, 200), np.float32)
    y = X[:, :150].sum(axis=1) + rng.standard_normal(len(X))
    y = {"binomial": y > 75, "cox": np.column_stack([y, X[:, -1] < 0.7])}.get(family, y)
    X = sparse.csc_array(X * (X > 0.7)) if storage == "sparse" else X
    one, three = (
        nanlasso.lasso_path(X, y, family=family, n_alphas=4, eps=0.4, n_threads=count)
        for count in (1, 3)
    )
    assert one.converged
    assert_array_equal(one.coefs, three.coefs)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX timers")
@pytest.mark.parametrize("n_threads", [1, 2])
def test_a_likelihood_answers_ctrl_c(n_threads):
    rng = np.random.default_rng(0)
    X, y = rng.random((3000, 2000), np.float32), rng.random(3000) < 0.5
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
        with pytest.raises(KeyboardInterrupt):
            nanlasso.lasso_path(X, y, family="binomial", n_threads=n_threads)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
