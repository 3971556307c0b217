import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference_gaussian import conditional_covariance, conditional_mean, with_gaps
from scipy.stats import multivariate_normal

from nanlasso import simulate
from nanlasso.covariates._independent import IndependentLaw
from nanlasso.covariates._laws import low_rank, patterns
from nanlasso.covariates._laws.dense import DenseLaw
from nanlasso.covariates._laws.local import LocalLaw
from nanlasso.covariates._laws.low_rank import DIRECT_RANK, LowRankLaw
from nanlasso.covariates._laws.plugin import PluginLaw
from nanlasso.covariates._laws.sparse import SparseLaw


def check(law, covariance, Z, tolerance):
    missing, contrast = np.isnan(Z), np.linspace(-1, 2, Z.shape[1])
    filled = Z.copy()
    law.fill(filled)
    left = [conditional_covariance(gaps, covariance) for gaps in missing]
    for ours, truth in [
        (filled, conditional_mean(Z, covariance)),
        (law.variances(missing), [each.diagonal() for each in left]),
        (law.contrast_variances(missing, contrast), [contrast @ each @ contrast for each in left]),
        (law.solve(missing, missing * contrast), [each @ contrast for each in left]),
        (law.precision_times(filled) @ covariance, filled),
        (law.precision_diagonal(), np.linalg.inv(covariance).diagonal()),
    ]:
        np.testing.assert_allclose(ours, truth, rtol=tolerance, atol=tolerance)


def problem(p, rank, fraction, seed):
    """Rows that include an empty one, a complete one and repeated patterns."""
    rng = np.random.default_rng(seed)
    noise, W = rng.uniform(0.1, 2, p), rng.standard_normal((rank, p)) / np.sqrt(rank)
    Z = with_gaps(rng.standard_normal((9, p)), fraction, seed)
    Z[2], Z[3], Z[7], Z[8] = np.nan, 1.0, 2 * Z[0], -Z[0]
    return noise, W, np.diag(noise) + W.T @ W, Z


@given(st.integers(1, 30), st.integers(1, 6), st.floats(0, 1), st.integers(0, 99))
def test_laws_equal_the_textbook_formulas(p, rank, fraction, seed):
    noise, W, covariance, Z = problem(p, rank, fraction, seed)
    check(DenseLaw.from_covariance(covariance), covariance, Z, 1e-9)
    check(LowRankLaw.from_covariance(noise, W), covariance, Z, 1e-9)
    check(IndependentLaw(p), np.eye(p), Z, 1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_large_laws_are_accurate_in_either_precision(dtype):
    noise, W, covariance, Z = problem(250, DIRECT_RANK + 10, 0.7, 0)
    check(DenseLaw.from_covariance(covariance.astype(dtype)), covariance, Z, 1e-4)
    check(LowRankLaw.from_covariance(noise, W.astype(dtype)), covariance, Z, 2e-3)


@pytest.mark.parametrize("limits", [(80, 2000), (0, 2000), (0, 0), (9, 13)])
@pytest.mark.parametrize("p", [1, 7, 24])
def test_the_e_step_equals_the_textbook_formulas_by_every_kernel(monkeypatch, limits, p):
    monkeypatch.setattr(patterns, "LARGEST_BATCHED", limits[0])
    monkeypatch.setattr(patterns, "LARGEST_DIRECT", limits[1])
    covariance = problem(p, 3, 0.5, 0)[2]
    Z = np.vstack([problem(p, 3, 0.2 * seed, seed)[3] for seed in range(5)])
    law, missing, weights = DenseLaw.from_covariance(covariance), np.isnan(Z), np.arange(45.0)
    check(law, covariance, Z, 1e-9)
    found = law.expect(np.nan_to_num(Z), patterns.Patterns(missing), weights)
    left = [conditional_covariance(gaps, covariance) for gaps in missing]
    densities = [
        multivariate_normal(cov=covariance[np.ix_(seen, seen)]).logpdf(z[seen]) if seen.any() else 0
        for z, seen in zip(Z, ~missing, strict=True)
    ]
    np.testing.assert_allclose(found.filled, conditional_mean(Z, covariance), atol=1e-9)
    np.testing.assert_allclose(found.covariance, np.tensordot(weights, left, 1), atol=1e-9)
    np.testing.assert_allclose(found.log_likelihood, densities, atol=1e-9)


def test_draws_have_the_conditional_covariance():
    noise, W, covariance, _ = problem(7, 2, 0.5, 0)
    design = simulate.grid(3)
    order = np.random.default_rng(0).permutation(9)
    shuffled = design.precision[order][:, order]
    for law, truth in [
        (DenseLaw.from_covariance(covariance), covariance),
        (LowRankLaw.from_covariance(noise, W), covariance),
        (IndependentLaw(7), np.eye(7)),
        (SparseLaw(shuffled), np.linalg.inv(shuffled.toarray())),
    ]:
        gaps = np.arange(len(truth)) % 4 != 1
        draws = law.draw(np.tile(gaps, (40_000, 1)), np.random.default_rng(0))
        expected = conditional_covariance(gaps, truth)
        np.testing.assert_allclose(draws.T @ draws / len(draws), expected, atol=0.03 * truth.max())
        assert not draws[:, ~gaps].any()


def test_the_plugin_law_of_a_true_covariance_has_its_precision():
    design = simulate.grid(4)
    root = np.sqrt(design.covariance.diagonal())
    S = design.covariance / np.outer(root, root)
    law = PluginLaw(design.adjacency, S, 1e-6)
    np.testing.assert_allclose(law.precision_times(np.eye(16)), np.linalg.inv(S), atol=1e-9)
    np.testing.assert_allclose(law.precision_diagonal(), np.linalg.inv(S).diagonal())


def test_rows_that_iteration_leaves_unsettled_are_solved_directly(monkeypatch):
    monkeypatch.setattr(low_rank, "DIRECT_RANK", 0)
    monkeypatch.setattr(low_rank, "TOLERANCE", 1e-12)
    noise, W, covariance, Z = problem(30, 2, 0.5, 0)
    check(LowRankLaw.from_covariance(noise, W), covariance, Z, 1e-9)


@pytest.mark.parametrize("p", [3, 120])
def test_a_failed_factorisation_is_an_error(p):
    with pytest.raises(ValueError, match="singular"):
        DenseLaw(2 * np.eye(p) - 1).variances(np.ones((1, p), dtype=bool))


def test_a_covariance_must_be_positive_definite():
    with pytest.raises(ValueError, match="positive definite"):
        DenseLaw.from_covariance(np.array([[1.0, 2.0], [2.0, 1.0]]))


def test_a_local_law_follows_a_near_twin_but_not_the_row_itself():
    reference = np.random.default_rng(0).standard_normal((40, 60))
    law = LocalLaw(np.eye(60), reference, 1.0)
    Z = np.array([reference[0] + 0.1, reference[0]])
    Z[:, :20] = np.nan
    law.fill(Z)
    twin, itself = (np.corrcoef(row[:20], reference[0, :20])[0, 1] for row in Z)
    assert twin > 0.9
    assert abs(itself) < 0.5
