"""Estimates when entries go missing according to other columns, or rows come in groups."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference_gaussian import conditional_covariance, conditional_mean, with_gaps
from scipy.special import expit

from nanlasso import simulate
from nanlasso._kernels.gaussian.chain import expected_sums
from nanlasso.covariates import AR1, Auto, Dense, Factor, Gaussian, Graph
from nanlasso.covariates._laws.dense import DenseLaw
from nanlasso.covariates._training import em
from nanlasso.covariates._training.anderson import Anderson
from nanlasso.covariates._training.dependence import driving
from nanlasso.covariates._training.expectation import ExactEStep, SampledEStep
from nanlasso.covariates._training.sample import Training

P = 12
CHAIN = 0.8 ** np.abs(np.subtract.outer(np.arange(P), np.arange(P)))
LOADINGS = np.random.default_rng(0).standard_normal((2, P))
FACTORS = LOADINGS.T @ LOADINGS + np.eye(P)


def sample(covariance, mechanism, n=4000):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((n, P)) @ np.linalg.cholesky(covariance).T
    Z, missing = X / X.std(axis=0), np.zeros((n, P), dtype=bool)
    if mechanism == "drivers":
        missing[:, ::3] = Z[:, 1::3] < 0.3
    elif mechanism == "panel":
        missing[:, 6:] = (rng.random(n) < expit(2.5 * Z[:, 5]))[:, None]
    else:
        missing[:, 1:] = np.cumsum(rng.random((n, P - 1)) < expit(2 * Z[:, :-1] - 2.5), axis=1)
    return X, np.where(missing, np.nan, X), missing


def check(model, covariance, mechanism):
    X, gappy, missing = sample(covariance, mechanism)
    best = (Gaussian(covariance=covariance).impute(gappy) - X)[missing]
    errors = (model.fit(gappy).impute(gappy) - X)[missing]
    assert np.linalg.norm(errors) < 1.05 * np.linalg.norm(best)
    assert 0.93 < np.mean(np.abs(errors) < 1.96 * model.conditional_std(gappy)[missing]) < 0.97
    np.testing.assert_allclose(model.distribution.marginal_std(), X.std(axis=0), rtol=0.15)


@pytest.mark.parametrize("mechanism", ["drivers", "panel", "dropout"])
@pytest.mark.parametrize(
    ("cls", "covariance"),
    [(AR1, CHAIN), (Graph, CHAIN), (Dense, CHAIN), (Auto, CHAIN), (Factor, FACTORS)],
)
def test_each_family_imputes_as_the_truth_would(cls, covariance, mechanism):
    check(cls(), covariance, mechanism)


@pytest.mark.parametrize("mechanism", ["drivers", "dropout"])
@pytest.mark.parametrize(("cls", "covariance"), [(Graph, CHAIN), (Dense, CHAIN), (Factor, FACTORS)])
def test_so_does_the_e_step_of_wide_tables(monkeypatch, cls, covariance, mechanism):
    monkeypatch.setattr(em, "EXACT_COLUMNS", 0)
    check(cls(), covariance, mechanism)


def test_shrinkage_fades_as_the_rows_grow():
    used = [Dense().fit(sample(CHAIN, "panel", n)[1]).shrinkage_used for n in (100, 1000, 10_000)]
    assert used[0] > 5 * used[1] > 25 * used[2]


@pytest.mark.parametrize(("kind", "tolerance"), [(ExactEStep, 1e-9), (SampledEStep, 0.06)])
def test_an_e_step_gives_the_expected_moments(kind, tolerance):
    _, gappy, missing = sample(CHAIN, "dropout", 20_000)
    mean, e_step = np.linspace(-1, 1, P), kind(np.nan_to_num(gappy), missing)
    for _ in range(3):
        e_step.update(mean, DenseLaw.from_covariance(CHAIN))
    patterns, counts = np.unique(missing, axis=0, return_counts=True)
    lost = np.tensordot(counts, [conditional_covariance(each, CHAIN) for each in patterns], 1)
    filled = Gaussian(covariance=CHAIN, mean=mean).impute(gappy)
    found = e_step.expected()
    np.testing.assert_allclose(found.mean, filled.mean(axis=0), atol=tolerance)
    truth = np.cov(filled.T, bias=True) + lost / len(filled)
    np.testing.assert_allclose(found.covariance, truth, atol=tolerance)


@given(st.integers(1, 20), st.integers(1, 9), st.floats(-0.99, 0.99), st.floats(0, 1))
def test_the_smoother_gives_a_chains_expected_sums(n, p, phi, fraction):
    covariance = phi ** np.abs(np.subtract.outer(np.arange(p), np.arange(p)))
    Z = with_gaps(np.random.default_rng(n).standard_normal((n, p)), fraction)
    filled = conditional_mean(Z, covariance)
    second = filled.T @ filled + sum(conditional_covariance(row, covariance) for row in np.isnan(Z))
    truth = filled.sum(axis=0), second.diagonal(), np.append(second.diagonal(1), 0)
    np.testing.assert_allclose(expected_sums(Z, phi), truth, atol=1e-9)


def test_anderson_solves_a_slow_linear_iteration_in_a_few_steps():
    rates, point = np.repeat([0.99, 0.9, 0.3], 5), np.zeros(15)
    anderson = Anderson(point)
    for _ in range(6):
        point = anderson.propose(point, rates * point + 1)
    np.testing.assert_allclose(point, 1 / (1 - rates), rtol=1e-4)


def test_drivers_are_found_and_random_gaps_have_none():
    X = np.random.default_rng(0).standard_normal((500, 8))
    gappy = with_gaps(X, 0.7)
    assert not driving(gappy, np.isnan(gappy).mean(axis=0)).any()
    X[X[:, 2] < 0, 0] = X[np.abs(X[:, 5]) < 0.7, 1] = np.nan
    assert list(np.flatnonzero(driving(X, np.isnan(X).mean(axis=0)))) == [2, 5]


def replicates():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(200), 5)
    X = rng.standard_normal((200, 100))[groups] + 0.2 * rng.standard_normal((1000, 100))
    return X, with_gaps(X, 0.7), groups


def test_a_group_hides_the_same_columns_in_all_its_rows():
    _, gappy, groups = replicates()
    training = Training(gappy, groups)
    for row, column in zip(*training.hidden, strict=True):
        assert np.isnan(training.visible[training.groups == training.groups[row], column]).all()


def test_with_groups_replicates_do_not_pass_for_structure():
    X, gappy, groups = replicates()
    missing = np.isnan(gappy[400:])
    errors = [
        np.std((Auto().fit(gappy[:400], groups=given).impute(gappy[400:]) - X[400:])[missing])
        for given in (groups[:400], None)
    ]
    assert errors[0] < 1.04 * X.std() < errors[1] / 1.1


@pytest.mark.parametrize("cls", [Dense, Factor, Auto])
def test_nearly_empty_columns_get_tame_imputations(cls):
    X = simulate.factor(30, 2).sample(300)
    missing = np.random.default_rng(0).random(X.shape) < 0.1
    missing[:, :15] = np.arange(300)[:, None] % 75 != np.arange(15)
    gappy = np.where(missing, np.nan, X)
    errors, plain = (cls().fit(gappy).impute(gappy) - X), np.nanmean(gappy, axis=0) - X
    assert np.linalg.norm(errors[:, :15]) < np.linalg.norm(plain[:, :15])


@pytest.mark.parametrize("cls", [Dense, Factor, Graph, Auto])
def test_a_lone_correlation_is_found_behind_its_driver(cls):
    X = np.random.default_rng(0).standard_normal((4000, P))
    X[:, 1] = 0.8 * X[:, 0] + 0.6 * X[:, 1]
    gappy, young = X.copy(), X[:, 0] < 0.5
    gappy[young, 1] = np.nan
    errors = (cls().fit(gappy).impute(gappy) - X)[young, 1]
    assert np.sqrt(np.mean(errors**2)) < 1.05 * 0.6
