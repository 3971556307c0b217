"""The paper's section 6.1. bench/paper.py runs the rest."""

import numpy as np
import pytest

import nanlasso
from nanlasso import penalty, simulate
from nanlasso.covariates import Independent


def test_independent_columns_with_70_percent_observed():
    n, p, a = 1000, 1200, 0.7
    alpha, errors = penalty.identity(n, p, a, sigma=0, radius=1), []
    for seed in range(5):
        problem = simulate.regression(n, p, observed_fraction=a, sigma=0, random_state=seed)
        filled = nanlasso.impute(problem.X, Independent())
        found = nanlasso.lasso(filled, problem.y, alpha, fit_intercept=False)
        errors.append(np.linalg.norm(found.coef - problem.coef))
    # One trial has a standard deviation of 0.15.
    assert np.mean(errors) == pytest.approx(2.72, abs=0.2)
