import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference_gaussian import conditional_covariance, conditional_mean, with_gaps

from nanlasso.covariates._independent import IndependentLaw
from nanlasso.covariates._laws import dense as _dense_law
from nanlasso.covariates._laws.dense import DenseLaw
from nanlasso.covariates._laws.local import LocalLaw
from nanlasso.covariates._laws.low_rank import DIRECT_RANK, LowRankLaw


def check(law, covariance, Z, tolerance):
    missing, contrast = np.isnan(Z), np.linspace(-1, 2, Z.shape[1])
    filled = Z.copy()
    law.fill(filled)
    left = [conditional_covariance(gaps, covariance) for gaps in missing]
    for ours, truth in [
        (filled, conditional_mean(Z, covariance)),
        (law.variances(missing), [each.diagonal() for each in left]),
        (law.contrast_variances(missing, contrast), [contrast @ each @ contrast for each in left]),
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
    check(LowRankLaw.from_covariance(noise, W.astype(dtype)), covariance, Z, 1e-3)


def test_rows_with_very_many_gaps_get_the_same_answers(monkeypatch):
    monkeypatch.setattr(_dense_law, "MOST_GAPS", 10)
    _, _, covariance, Z = problem(24, 3, 0.5, 0)
    check(DenseLaw.from_covariance(covariance), covariance, Z, 1e-9)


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
