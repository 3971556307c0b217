import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import Objective, regression

import nanlasso
from nanlasso._solver.problem import Problem, Settings

SHAPES = [(60, 15), (40, 300), (150, 160), (2500, 130)]


def controls(kind, n, p):
    rng = np.random.default_rng(1)
    weights = rng.uniform(0, 3, n) * (rng.random(n) < 0.8)
    factors = rng.uniform(0.3, 3, p) * (np.arange(p) % 37 != 2)
    return {
        "plain": {},
        "no intercept": {"fit_intercept": False},
        "weights": {"sample_weight": weights},
        "factors": {"penalty_factor": factors},
        "elastic net": {"l1_ratio": 0.4},
        "ridge": {"l1_ratio": 0.0},
        "all": {"sample_weight": weights, "penalty_factor": factors, "l1_ratio": 0.7},
    }[kind]


KINDS = ["plain", "no intercept", "weights", "factors", "elastic net", "ridge", "all"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", SHAPES[:2])
def test_agrees_with_cvxpy(shape, kind):
    X, y, _ = regression(*shape)
    options = controls(kind, *shape)
    objective = Objective(X, y, **options)
    result = nanlasso.lasso(X, y, 0.05, tol=1e-10, **options)
    assert_allclose(result.coef, objective.by_cvxpy(0.05), atol=2e-4)
    residual = y - X @ result.coef
    expected = np.average(residual, weights=options.get("sample_weight"))
    assert result.intercept == pytest.approx(0 if kind == "no intercept" else expected)


@pytest.mark.parametrize("solver", ["auto", "cd"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", SHAPES)
def test_path_is_certified(shape, kind, solver):
    X, y, _ = regression(*shape, correlation=0.2)
    options = controls(kind, *shape)
    objective = Objective(X, y, **options)
    path = nanlasso.lasso_path(X, y, n_alphas=30, eps=0.01, solver=solver, **options)
    assert path.converged
    for t in (0, 1, 11, 12, 20, 29):
        assert objective.gap(path.coefs[t], path.alphas[t]) <= path.gaps[t] + 1e-11 <= 1.01e-6


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_no_column_is_missed_between_the_penalties_that_are_checked_in_full(order, dtype):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        n, p = rng.integers(20, 70), rng.integers(500, 1500)
        X = rng.standard_normal((n, p)) + rng.standard_normal((n, 3)) @ rng.standard_normal((3, p))
        X, y = np.asarray(X, dtype, order), X[:, :8].sum(axis=1) + rng.standard_normal(n)
        path = nanlasso.lasso_path(X, y)
        residuals = y - path.intercepts[:, None] - path.coefs @ X.T
        assert (np.abs(residuals @ X).max(axis=1) / n <= path.alphas * (1 + 1e-4)).all()


@pytest.mark.parametrize("kind", ["plain", "factors", "all"])
def test_path_starts_where_the_first_column_enters(kind):
    X, y, _ = regression(50, 120)
    options = controls(kind, 50, 120)
    penalised = Objective(X, y, **options).factor > 0
    path = nanlasso.lasso_path(X, y, **options)
    assert not path.coefs[0, penalised].any()
    assert nanlasso.lasso(X, y, 0.999 * path.alphas[0], **options).coef[penalised].any()


def test_path_keeps_the_order_of_its_alphas():
    X, y, _ = regression(40, 90)
    alphas = [0.01, 0.3, 0.0, 0.1, 0.3]
    path = nanlasso.lasso_path(X, y, alphas)
    assert_array_equal(path.alphas, alphas)
    for t in (0, 1, 3, 4):
        single = nanlasso.lasso(X, y, alphas[t])
        assert_allclose(path.coefs[t], single.coef, atol=1e-5)
        assert path.intercepts[t] == pytest.approx(single.intercept, abs=1e-4)


@given(
    n=st.integers(2, 120),
    p=st.integers(1, 400),
    correlation=st.sampled_from([0, 0.5, 0.99]),
    depth=st.floats(0, 5),
    order=st.sampled_from("CF"),
    dtype=st.sampled_from([np.float64, np.float32]),
    seed=st.integers(0, 1000),
)
def test_reported_gap_bounds_the_recomputed_one(n, p, correlation, depth, order, dtype, seed):
    X, y, _ = regression(n, p, seed, correlation)
    X = np.asarray(X, dtype, order)
    objective = Objective(X, y)
    alpha = objective.alpha_max * 10**-depth
    result = nanlasso.lasso(X, y, alpha)
    assert result.converged
    assert objective.gap(result.coef, alpha) <= result.gap + 1e-11


@given(seed=st.integers(0, 1000), x_power=st.integers(-8, 8), y_power=st.integers(-8, 8))
def test_results_follow_permutation_and_scale(seed, x_power, y_power):
    X, y, _ = regression(30, 80, seed)
    rng = np.random.default_rng(seed)
    rows, columns, a, b = rng.permutation(30), rng.permutation(80), 10.0**x_power, 10.0**y_power
    moved = nanlasso.lasso(a * X[rows][:, columns], b * y[rows], 0.05 * a * b)
    assert_allclose(moved.coef * a / b, nanlasso.lasso(X, y, 0.05).coef[columns], atol=1e-7)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", SHAPES)
def test_large_means_move_only_the_intercept(shape, order):
    X, y, _ = regression(*shape)
    X, y = np.asarray(X + 1e9, order=order), y + 1e9
    far, near = nanlasso.lasso(X, y, 0.02), nanlasso.lasso(X - 1e9, y - 1e9, 0.02)
    assert_allclose(far.coef, near.coef, atol=1e-8)


def test_constant_and_duplicate_columns():
    X, y, _ = regression(30, 40)
    wide = np.column_stack([X, np.full(30, 0.1), X, -X])
    result, plain = nanlasso.lasso(wide, y, 0.003), nanlasso.lasso(X, y, 0.003)
    assert result.coef[40] == 0
    assert_allclose(result.coef[:40] + result.coef[41:81] - result.coef[81:], plain.coef, atol=1e-6)


@pytest.mark.parametrize("options", [{"alpha": 0}, {"alpha": 1, "penalty_factor": np.zeros(70)}])
def test_no_penalty_is_least_squares(options):
    X, y, _ = regression(200, 70, correlation=0.95)
    result = nanlasso.lasso(X, y, **options)
    expected = np.linalg.lstsq(np.column_stack([X, np.ones(200)]), y, rcond=None)[0]
    assert_allclose([*result.coef, result.intercept], expected, atol=1e-9)
    assert result.converged


def test_tiny_penalty_gives_the_least_l1_interpolant():
    from scipy.optimize import linprog

    X, y, _ = regression(60, 400)
    objective = Objective(X, y)
    A, b = objective.A[1:], objective.b[1:]
    parts = linprog(np.ones(800), A_eq=np.hstack([A, -A]), b_eq=b).x
    assert_allclose(nanlasso.lasso(X, y, 1e-9).coef, parts[:400] - parts[400:], atol=1e-5)


def test_constant_response_and_one_row():
    X, _, _ = regression(20, 5)
    for result in (
        nanlasso.lasso(X, np.full(20, 0.1), 0.0, coef_init=np.ones(5)),
        nanlasso.lasso(X[:1], [0.1], 0.5),
        nanlasso.sqrt_lasso(X, np.full(20, 0.1)),
    ):
        assert (result.intercept, result.gap, result.converged) == (0.1, 0, True)
        assert not result.coef.any()
    assert not nanlasso.lasso_path(X, np.full(20, 0.1)).coefs.any()


def test_weights_count_as_repeated_rows():
    X, y, _ = regression(40, 60)
    counts = np.arange(40) % 4
    X[counts == 0] *= 1e6
    weighted = nanlasso.lasso(X, y, 0.03, sample_weight=counts)
    repeated = nanlasso.lasso(X.repeat(counts, axis=0), y.repeat(counts), 0.03)
    assert_allclose(weighted.coef, repeated.coef, atol=1e-8)


@pytest.mark.parametrize("solver", ["auto", "cd"])
def test_warm_start(solver):
    X, y, _ = regression(80, 500)
    cold = nanlasso.lasso(X, y, 0.02, solver=solver, tol=1e-9)
    warm = nanlasso.lasso(X, y, 0.02, solver=solver, coef_init=cold.coef)
    wild = nanlasso.lasso(X, y, 0.02, solver=solver, coef_init=np.arange(500.0), tol=1e-9)
    assert warm.n_iter < cold.n_iter / 3
    assert_allclose(warm.coef, cold.coef, atol=1e-6)
    assert_allclose(wild.coef, cold.coef, atol=1e-5)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("memory", [2e4, 3e5])
def test_a_working_set_past_its_memory_cap_still_converges(memory, order):
    X, y, _ = regression(150, 600, correlation=0, sparsity=40)
    X = np.asarray(X, order=order)
    problem = Problem.on_data(X, y, None, True, Settings(), memory=memory)
    path = problem.path(problem.grid(20, 0.02))
    objective = Objective(X, y)
    assert max(map(objective.gap, path.coefs, path.alphas)) <= 1e-6


def test_a_support_within_the_memory_cap_is_solved_exactly():
    X, y, _ = regression(100, 1500, correlation=0.9)
    problem = Problem.on_data(X, y, None, True, Settings(), memory=4e5)  # a Gram matrix of 127
    assert Objective(X, y).gap(problem.solve(2e-3).coef, 2e-3) < 1e-10


def test_no_convergence_warns_once_with_an_honest_gap():
    X, y, _ = regression(50, 60, correlation=0.99)
    with pytest.warns(nanlasso.ConvergenceWarning, match=r"gap of .* tol=1e-06") as caught:
        path = nanlasso.lasso_path(X, y, eps=1e-3, solver="cd", max_iter=2)
    assert len(caught) == 1
    assert not path.converged
    assert Objective(X, y).gap(path.coefs[-1], path.alphas[-1]) <= path.gaps[-1] + 1e-11


@pytest.mark.parametrize("call", [nanlasso.lasso, nanlasso.sqrt_lasso])
@pytest.mark.parametrize(
    "options",
    [
        {"alpha": -1},
        {"alpha": np.nan},
        {"alpha": "0.1"},
        {"l1_ratio": 1.5},
        {"tol": -1},
        {"solver": "lars"},
        {"max_iter": 0},
    ],
)
def test_bad_options_are_named(call, options):
    X, y, _ = regression(10, 3)
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        call(X, y, **{"alpha": 0.1, **options})


@pytest.mark.parametrize("order", "CF")
def test_values_that_are_not_finite_are_refused(order):
    X, y, _ = regression(11, 7)
    for value, message in ((np.nan, r"nanlasso\.fit"), (np.inf, "infinity"), (1e200, "overflow")):
        spoilt = np.array(X, order=order)
        spoilt[10, 6] = value
        with pytest.raises(ValueError, match=message):
            nanlasso.lasso_path(spoilt, y)
        with pytest.raises(ValueError, match=message):
            nanlasso.lasso(X, spoilt[:, 6], 0.1)


@pytest.mark.parametrize("shape", SHAPES[:3])
def test_gram_input_gives_the_same_path(shape):
    X, y, _ = regression(*shape)
    options = {"penalty_factor": controls("factors", *shape)["penalty_factor"], "l1_ratio": 0.9}
    gram = nanlasso.lasso_path_gram(X.T @ X, X.T @ y, y @ y, len(y), tol=1e-10, **options)
    data = nanlasso.lasso_path(X, y, fit_intercept=False, tol=1e-10, **options)
    assert_allclose(gram.alphas, data.alphas)
    assert_allclose(gram.coefs, data.coefs, atol=1e-6)


@pytest.mark.parametrize(
    ("gram", "correlation", "message"),
    [
        ([[1, 0.5], [0, 1]], [0, 0], "symmetric"),
        ([[1, 2], [2, 1]], [0, 0], "correlation above 1"),
        ([[1, 0], [0, -1]], [0, 0], "negative"),
        ([[1, 0], [0, 1]], [5, 0], "Xty is too large"),
        ([[1, 0], [0, 1]], [0], "Xty has 1 values"),
        ([[1, 0]], [0], "square"),
    ],
)
def test_impossible_gram_input_is_refused(gram, correlation, message):
    with pytest.raises(ValueError, match=message):
        nanlasso.lasso_path_gram(gram, correlation, 1.0, 10)
