"""Logistic, Poisson and Cox fits against cvxpy, statsmodels and their optimality conditions."""

import cvxpy as cp
import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse

import nanlasso
from nanlasso._solver.families import read_family
from nanlasso._solver.problem import Problem, Settings

LOSSES = ["binomial", "poisson", "efron", "breslow"]
each_loss = pytest.mark.parametrize("loss", LOSSES)


def named(loss):
    return {"family": loss} if loss in ("binomial", "poisson") else {"family": "cox", "ties": loss}


def draw(loss, n, p, seed=0, signal=1.0, n_times=8, filled=1.0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) + 0.7 * rng.standard_normal((n, 1)) + 0.5
    X *= rng.random((n, p)) < filled
    eta = signal * X[:, :3] @ [1.0, -0.7, 0.4]
    if loss == "binomial":
        return X, 1.0 * (rng.logistic(size=n) < eta)
    if loss == "poisson":
        return X, 1.0 * rng.poisson(np.exp(eta / 2))
    ranks = np.argsort(np.argsort(rng.exponential(np.exp(-eta))))
    return X, np.column_stack([ranks * n_times // n, rng.random(n) < 0.7]).astype(float)


def extras(X, seed=1):
    rng, (n, p) = np.random.default_rng(seed), X.shape
    return {
        "sample_weight": rng.integers(0, 4, n) / 2,
        "offset": rng.standard_normal(n) / 2,
        "penalty_factor": np.r_[0, rng.uniform(0.5, 2, p - 1)],
        "l1_ratio": 0.6,
    }


def convex_loss(loss, y, eta, w):
    """The weighted sum of the negative log likelihood, from its definition."""
    if loss in ("binomial", "poisson"):
        return w @ (cp.logistic(eta) if loss == "binomial" else cp.exp(eta)) - (w * y) @ eta
    total = -(w * y[:, 1]) @ eta
    for time in np.unique(y[(y[:, 1] > 0) & (w > 0), 0]):
        tied = (y[:, 0] == time) & (y[:, 1] > 0) & (w > 0)
        rows, terms = np.flatnonzero((y[:, 0] >= time) & (w > 0)), tied.sum() ** (loss == "efron")
        for term in range(terms):
            counted = (w * (1 - tied * term / terms))[rows]
            total += w[tied].sum() / terms * cp.log_sum_exp(eta[rows] + np.log(counted))
    return total


def violation(loss, X, y, coef, intercept, alpha, options):
    """The largest breach of the optimality conditions, as a share of alpha."""
    w = options.get("sample_weight", np.ones(len(y)))
    factor, ratio = options.get("penalty_factor", 1), options.get("l1_ratio", 1)
    eta = X @ coef + intercept + options.get("offset", 0)
    score = w * read_family(**named(loss)).score(y, eta, w) / w.sum()
    slope = X.T @ score - alpha * factor * (1 - ratio) * coef
    bound = alpha * factor * ratio
    breach = np.where(coef == 0, np.abs(slope) - bound, np.abs(slope - bound * np.sign(coef)))
    return max(breach.max(), abs(score.sum()) * options.get("fit_intercept", True)) / alpha


@each_loss
@pytest.mark.parametrize("plain", [True, False])
def test_the_gap_bounds_the_excess_over_cvxpy(loss, plain):
    X, y = draw(loss, 40, 12)
    options = {} if plain else extras(X)
    w, offset = options.get("sample_weight", np.ones(40)), options.get("offset", np.zeros(40))
    factor, ratio = options.get("penalty_factor", np.ones(12)), options.get("l1_ratio", 1)
    coef, intercept = cp.Variable(12), cp.Variable()
    eta = X @ coef + offset + intercept * (y.ndim == 1)
    penalty = factor @ (ratio * cp.abs(coef) + (1 - ratio) / 2 * cp.square(coef))
    objective = convex_loss(loss, y, eta, w) / w.sum() + 0.03 * penalty
    least = cp.Problem(cp.Minimize(objective)).solve(solver="CLARABEL")
    family, best = read_family(**named(loss)), coef.value
    at_zero = family.deviance(y, offset + family.null_intercept(y, w, offset), w) / 2
    for tol in (1e-1, 1e-3, 1e-6, 1e-10):
        found = nanlasso.lasso(X, y, 0.03, tol=tol, **named(loss), **options)
        coef.value, intercept.value = found.coef, found.intercept
        assert found.converged
        assert objective.value - least <= found.gap * at_zero + 1e-9
    assert_allclose(found.coef, best, atol=1e-3)


@each_loss
def test_no_penalty_agrees_with_statsmodels(loss):
    X, y = draw(loss, 200, 5)
    offset = extras(X)["offset"]
    found = nanlasso.lasso(X, y, 0, offset=offset, tol=1e-13, **named(loss))
    if y.ndim == 2:
        expected = [0, *sm.PHReg(y[:, 0] + 1, X, y[:, 1], offset=offset, ties=loss).fit().params]
    else:
        family = sm.families.Binomial() if loss == "binomial" else sm.families.Poisson()
        expected = sm.GLM(y, sm.add_constant(X), family, offset=offset).fit(tol=1e-12).params
    assert_allclose([found.intercept, *found.coef], expected, atol=1e-6)


@each_loss
@pytest.mark.parametrize("shape", [(60, 300), (500, 20)])
@pytest.mark.parametrize("storage", ["C", "F", "single", "sparse", "options", "cd", "origin"])
def test_every_point_of_a_path_is_optimal(loss, shape, storage):
    X, y = draw(loss, *shape, n_times=30, filled=0.3 if storage == "sparse" else 1)
    X = X.astype(np.float32) if storage == "single" else X
    given = {"F": np.asfortranarray, "sparse": sparse.csr_array}.get(storage, np.asarray)(X)
    options = {"options": extras(X), "cd": {"solver": "cd"}, "origin": {"fit_intercept": False}}
    options = options.get(storage, {})
    path = nanlasso.lasso_path(given, y, n_alphas=30, eps=0.03, tol=1e-10, **named(loss), **options)
    assert path.converged
    assert np.abs(path.coefs[0, 1:]).max() < 1e-6 < np.abs(path.coefs[1] - path.coefs[0]).max()
    for point in zip(path.coefs, path.intercepts, path.alphas, strict=True):
        assert violation(loss, X, y, *point, options) < 2e-3


@each_loss
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("memory", [2e4, 1.2e5])
def test_a_working_set_past_its_memory_cap_converges(loss, order, memory):
    X, y = draw(loss, 300, 60)
    settings = Settings(tol=1e-9, family=read_family(**named(loss)))
    problem = Problem.on_data(np.asarray(X, order=order), y, None, True, settings, memory=memory)
    path = problem.path(problem.grid(5, 0.02))
    assert path.converged
    assert violation(loss, X, y, path.coefs[-1], path.intercepts[-1], path.alphas[-1], {}) < 2e-3


@each_loss
def test_weightless_rows_their_order_and_column_means_change_nothing(loss):
    X, y = draw(loss, 120, 30)
    options, kept = {"tol": 1e-12, **named(loss)}, np.arange(120) % 3 > 0
    expected = nanlasso.lasso(X[kept][::-1], y[kept][::-1], 0.02, **options)
    X[~kept] *= 1e6
    found = nanlasso.lasso(X + 1e6, y, 0.02, sample_weight=1.0 * kept, **options)
    assert_allclose(found.coef, expected.coef, atol=1e-5)


@each_loss
def test_solves_continue_from_the_last_solution_or_from_a_given_one(loss):
    X, y = draw(loss, 80, 150)
    problem = Problem.on_data(X, y, None, True, Settings(family=read_family(**named(loss))))
    alphas = problem.grid(20, 0.05)
    pieces = np.vstack([problem.path(part).coefs for part in alphas.reshape(4, 5)])
    assert_allclose(pieces, nanlasso.lasso_path(X, y, alphas, **named(loss)).coefs, atol=2e-2)
    for start in (pieces[-1], np.arange(150.0)):
        found = nanlasso.lasso(X, y, alphas[-1], coef_init=start, tol=1e-10, **named(loss))
        assert violation(loss, X, y, found.coef, found.intercept, alphas[-1], {}) < 1e-3


def separated(loss, complete):
    X, y = draw(loss, 100, 4, n_times=100)
    if y.ndim == 2:
        X[:, 0] = -y[:, 0] / 10 if complete else y[:, 0] < 10
    elif complete:
        X[:, 0] = np.where(y > 0, 1 + (loss == "binomial") * np.abs(X[:, 0]), -np.abs(X[:, 0]))
    else:
        X[:, 0] = X[:, 1] + (y == 0) * (np.arange(100) < 20)
    return X, y


@each_loss
@pytest.mark.parametrize("complete", [True, False])
def test_separation_is_an_error_only_without_a_penalty(loss, complete):
    X, y = separated(loss, complete)
    with pytest.raises(ValueError, match="no optimum"):
        nanlasso.lasso(X, y, 0, **named(loss))
    with pytest.raises(ValueError, match="no optimum"):
        nanlasso.lasso_path(X, y, penalty_factor=[0, 0, 1, 1], **named(loss))
    found = nanlasso.lasso(X, y, 0.01, tol=1e-10, **named(loss))
    assert violation(loss, X, y, found.coef, found.intercept, 0.01, {}) < 1e-3


def test_a_far_outlier_is_no_separation():
    X, y = draw("binomial", 200, 3)
    expected = nanlasso.lasso(X[1:], y[1:], 0, family="binomial", tol=1e-12)
    X[0, 0], y[0] = 1e5, 1
    found = nanlasso.lasso(X, y, 0, family="binomial", tol=1e-12)
    assert_allclose(found.coef, expected.coef, atol=1e-5)


def test_constant_counts_and_a_gaussian_offset():
    X, y = draw("poisson", 50, 5)
    found = nanlasso.lasso_path(X, np.full(50, 3), family="poisson")
    assert found.converged
    assert_allclose(found.coefs, 0, atol=1e-14)
    assert_allclose(found.intercepts, np.log(3))
    shifted = nanlasso.lasso(X, y, 0.1, offset=X[:, 0])
    assert_allclose(shifted.coef, nanlasso.lasso(X, y - X[:, 0], 0.1).coef)
