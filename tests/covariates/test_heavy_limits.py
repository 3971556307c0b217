"""Columns that are nearly all below their detection limits."""

import numpy as np
import pytest
from scipy.stats import norm

from nanlasso import simulate
from nanlasso._inputs.parsed import Table
from nanlasso.covariates import Auto

pytestmark = pytest.mark.filterwarnings("ignore::nanlasso.DataWarning")

CUTS = norm.ppf([0.3, 0.9, 0.9, 0.3])
LIMITS = dict(enumerate(np.exp(CUTS / 2)))


def censored(n, seed):
    Z = simulate.ar1(4, 0.5).sample(n, seed)
    Z /= Z.std(axis=0)
    return np.exp(Z / 2), np.where(Z < CUTS, np.nan, np.exp(Z / 2))


def test_nearly_empty_columns_keep_their_correlation():
    true, X = censored(3000, 0)
    model = Auto().fit(X, censored=LIMITS)
    blank = np.full((4000, 4), np.nan)
    latent = model.distribution.latent.draw(Table.read(blank), np.random.default_rng(0))
    expected = np.corrcoef(np.log(true).T)[1, 2]
    assert np.corrcoef(latent.T)[1, 2] == pytest.approx(expected, abs=0.08)


def test_their_deviations_allow_for_the_extrapolated_tail():
    covered = []
    for seed in range(8):
        true, X = censored(300, seed)
        model = Auto().fit(X, censored=LIMITS)
        inside = np.abs(model.impute(X) - true) < 1.96 * model.conditional_std(X)
        covered.append(inside[:, 1:3][np.isnan(X[:, 1:3])].mean())
    assert np.mean(covered) > 0.85
