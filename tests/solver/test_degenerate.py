"""Problems at the edge of double precision, most of them first found by bench/fuzz.py."""

import importlib
import sys
from pathlib import Path

import numpy as np
import pytest
from reference import Objective, regression

import nanlasso
from nanlasso._solver import review
from nanlasso._solver import svd as _svd_solver


@pytest.fixture
def fuzz(monkeypatch):
    if sys.platform == "win32":
        pytest.skip("the fuzzer's time limit needs POSIX signals")
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench")
    return importlib.import_module("fuzz")


@pytest.mark.parametrize("first", range(0, 300, 100))
def test_a_slice_of_the_fuzzer(fuzz, first):
    results = [fuzz.run(seed) for seed in range(first, first + 100)]
    assert [line for outcome, line in results if outcome in ("failed", "not converged")] == []
    assert sum(outcome == "passed" for outcome, _ in results) > 80


def test_no_likelihood_or_sparse_fit_has_a_false_certificate(fuzz):
    results = [fuzz.run(seed) for seed in range(-100, 0)]
    assert [line for outcome, line in results if outcome == "failed"] == []
    assert sum(outcome == "passed" for outcome, _ in results) > 75


@pytest.mark.parametrize("seed", [4069, 12967, 33049, 36522, 54887])
def test_least_squares_on_near_copies_claims_no_more_than_it_has(fuzz, seed):
    outcome, line = fuzz.run(seed)
    assert "jitter=1e-" in line, "the fuzzer's draws have changed"
    assert outcome != "failed", line


def test_one_columns_rounding_does_not_excuse_the_others(fuzz):
    outcome, line = fuzz.run(69888)
    assert "X=powers, noise=100, large means" in line, "the fuzzer's draws have changed"
    assert outcome in ("passed", "past precision"), line


def test_a_coarse_column_hides_no_direction_of_the_fine_ones():
    x = np.random.default_rng(0).uniform(1, 1.02, (150, 1))
    X = x ** np.arange(1, 6)
    y = X[:, 1:] @ [1, -2, 1, 3]
    X[:, 0] = 1e7 + 1e-4 * X[:, 0]
    assert nanlasso.sqrt_lasso(X, y, 0).sigma < 1e-6 * y.std()


def test_the_fuzzers_oracle_refutes_a_false_claim(fuzz):
    X, y, _ = regression(30, 50)
    for root, solve in enumerate((nanlasso.lasso, nanlasso.sqrt_lasso)):
        assert fuzz.verdict(fuzz.Oracle(X, y), solve(X, y, 0.1).coef, 0.1, 0, root) == "passed"
        with pytest.raises(AssertionError, match="another solution is better"):
            fuzz.verdict(fuzz.Oracle(X, y), solve(X, y, 0.11).coef, 0.1, 0, root)


def nearly_dependent(kind):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 6))
    if kind == "powers":
        X = rng.random((60, 1)) ** np.arange(1, 12)
    elif kind == "a sum in float32":
        X = np.column_stack([X, X[:, 0] + X[:, 1]]).astype(np.float32)
    else:
        X[:, 1] = X[:, 0] + 1e-9 * X[:, 1]
    return X, X[:, 0] + rng.standard_normal(60)


KINDS = ["powers", "a sum in float32", "a near copy"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("call", ["lasso", "sqrt", "path", "free", "fit"])
def test_least_squares_on_nearly_dependent_columns(kind, call):
    X, y = nearly_dependent(kind)
    coef = {
        "lasso": lambda: nanlasso.lasso(X, y, 0).coef,
        "sqrt": lambda: nanlasso.sqrt_lasso(X, y, 0).coef,
        "path": lambda: nanlasso.lasso_path(X, y, [0.1, 0]).coefs[1],
        "free": lambda: nanlasso.lasso(X, y, 1, penalty_factor=np.zeros(X.shape[1])).coef,
        "fit": lambda: nanlasso.fit(X, y, alpha=0).coef,
    }[call]()
    objective = Objective(X, y)
    best = np.linalg.lstsq(objective.A, objective.b, rcond=None)[0]
    assert objective.lasso(coef, 0) == pytest.approx(objective.lasso(best, 0), rel=1e-6)


def test_a_dependence_within_the_rounding_of_large_means_is_exact():
    X, y, _ = regression(50, 4)
    summed = np.column_stack([X, X[:, 0] + X[:, 1]]) + 1e6 * np.arange(1, 6)
    found, plain = nanlasso.lasso(summed, y, 0), nanlasso.lasso(X, y, 0)
    np.testing.assert_allclose(
        summed @ found.coef + found.intercept, X @ plain.coef + plain.intercept, atol=1e-6
    )


@pytest.mark.parametrize("kind", KINDS)
def test_past_the_svd_solvers_limits_no_convergence_is_claimed(kind, monkeypatch):
    monkeypatch.setattr(_svd_solver, "MOST_ENTRIES", 0)
    for solve in (nanlasso.lasso, nanlasso.sqrt_lasso):
        with pytest.warns(nanlasso.ConvergenceWarning):
            assert not solve(*nearly_dependent(kind), 0).converged


@pytest.mark.filterwarnings("ignore::nanlasso.ConvergenceWarning")
def test_gram_input_claims_no_more_than_it_has_on_a_near_copy():
    for seed in range(100):
        X, y, _ = regression(13, 4, seed)
        X[:, 1] = X[:, 0] + 1e-9 * X[:, 1]
        path = nanlasso.lasso_path_gram(X.T @ X, X.T @ y, y @ y, 13, [0])
        least = np.linalg.lstsq(X, y, rcond=None)[1][0]
        assert (np.sum((y - X @ path.coefs[0]) ** 2) - least) / (y @ y) <= max(path.gaps[0], 1e-6)


def test_well_conditioned_least_squares_needs_no_svd(monkeypatch):
    monkeypatch.setattr(review, "SvdSolver", None)
    X, y, _ = regression(400, 12)
    X[:, 5], weights = 0.1, np.arange(400) % 3
    objective = Objective(X + 1e4, y, True, weights)
    best = np.linalg.lstsq(objective.A, objective.b, rcond=1e-9)[0]
    for solve in (nanlasso.lasso, nanlasso.sqrt_lasso):
        found = solve(X + 1e4, y, 0, sample_weight=weights)
        np.testing.assert_allclose(found.coef, best, atol=1e-8)


@pytest.mark.parametrize("shape", [(40, 12), (12, 30)])
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize("root", [False, True])
def test_the_svd_solver_agrees_with_cvxpy(shape, l1_ratio, root):
    X, y, _ = regression(*shape)
    X[:, 3] = X[:, 2]
    options = True, np.arange(len(y)) % 3 * 1.0, np.arange(X.shape[1]) % 4 * 1.0, l1_ratio
    objective = Objective(X, y, *options)
    solver = _svd_solver.SvdSolver(X, y, options[1], True, *options[2:])
    found = (solver.solve_sqrt if root else solver.solve)(0.05, np.ones(X.shape[1]))
    value = objective.sqrt if root else objective.lasso
    assert value(found.coef, 0.05) <= value(objective.by_cvxpy(0.05, root), 0.05) + 1e-7
    assert found.gap < 1e-7
    assert options[1] @ (y - found.intercept - X @ found.coef) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("size", [1e8, 1e30, 1e200])
def test_a_wild_start_is_dropped(size):
    X, y, _ = regression(10, 30)
    found = nanlasso.lasso(X, y, 0.1, coef_init=np.full(30, size), solver="cd")
    assert Objective(X, y).gap(found.coef, 0.1) <= 1e-6


@pytest.mark.parametrize("share", [1e-13, 1e-14, 3e-15])
def test_a_penalty_near_the_rounding_of_the_gradient(share, monkeypatch):
    monkeypatch.setattr(_svd_solver, "MOST_ENTRIES", 0)
    for seed in range(20):
        X, y, _ = regression(30, 3, seed, noise=3)
        for solve in (nanlasso.lasso, nanlasso.sqrt_lasso):
            np.testing.assert_allclose(solve(X, y, share).coef, solve(X, y, 0).coef, atol=1e-4)


@pytest.mark.parametrize(
    ("gram", "correlation"),
    [([[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]], [0.5] * 3), (np.eye(3), [0.9] * 3)],
)
def test_indefinite_gram_input_is_refused(gram, correlation):
    with pytest.raises(ValueError, match="positive semidefinite"):
        nanlasso.lasso_path_gram(gram, correlation, 1, 10)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_unstandardised_columns_whose_squares_leave_double_precision_are_refused(unit):
    X, y, _ = regression(30, 3)
    with pytest.raises(ValueError, match="Rescale"):
        nanlasso.fit(X * unit, y, standardize=False)


@pytest.mark.parametrize("factor", [0, 1])
@pytest.mark.parametrize("debias", [False, True])
def test_cross_validation_on_raw_powers_of_the_year(factor, debias):
    rng = np.random.default_rng(0)
    year, other = rng.uniform(1990, 2020, 500), rng.standard_normal((500, 3))
    X = np.column_stack([year, year**2, year**3, other])
    y = ((year - 2005) / 10) ** 3 + other[:, 0] + 0.1 * rng.standard_normal(500)
    found = nanlasso.fit(X, y, penalty_factor=[factor] * 3 + [1] * 3, debias=debias)
    assert found.converged
    assert found.sigma < (0.6 if factor else 0.11)


def test_the_square_root_elastic_net_on_a_noiseless_response(monkeypatch):
    monkeypatch.setattr(_svd_solver, "MOST_ENTRIES", 0)
    X = np.random.default_rng(0).standard_normal((40, 200))
    y = X[:, :10].sum(axis=1)
    found, objective = nanlasso.sqrt_lasso(X, y, 0.1, l1_ratio=0.5), Objective(X, y, l1_ratio=0.5)
    best = objective.by_cvxpy(0.1, root=True)
    assert objective.sqrt(found.coef, 0.1) == pytest.approx(objective.sqrt(best, 0.1), rel=1e-5)
