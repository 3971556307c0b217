"""Likelihoods with enough rows for several blocks and threads, judged by their true excess."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import nanlasso
from nanlasso._solver.families import read_family


def draw(family, n, p, level=0.0):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p)) * (rng.random((n, p)) < 0.4)
    offset, weights = rng.standard_normal(n), rng.integers(0, 4, n) / 2
    eta = X[:, :4] @ [1.0, -0.7, 0.4, 0.2] + offset + level
    if family == "binomial":
        y = 1.0 * (rng.logistic(size=n) < eta)
    elif family == "poisson":
        y = 1.0 * rng.poisson(np.exp(eta))
    else:
        y = np.column_stack([rng.exponential(np.exp(-eta)).round(2), rng.random(n) < 0.7])
    return X, y, {"family": family, "offset": offset, "sample_weight": weights}


def objectives(X, y, options, path):
    eta = X @ path.coefs.T + path.intercepts + options["offset"][:, None]
    deviance = read_family(options["family"]).deviance(y, eta, options["sample_weight"])
    return deviance / 2 + path.alphas * np.abs(path.coefs).sum(axis=1)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize(
    ("family", "level"),
    [("binomial", 0), ("binomial", -6), ("poisson", -4), ("poisson", 12), ("cox", 0)],
)
def test_each_gap_bounds_the_excess_on_any_number_of_threads(family, level, storage):
    X, y, options = draw(family, 7001, 40, level)
    one, two = (
        nanlasso.lasso_path(storage(X), y, n_alphas=40, eps=0.01, n_threads=count, **options)
        for count in (1, 2)
    )
    best = nanlasso.lasso_path(X, y, one.alphas, tol=1e-11, **options)
    weights = options["sample_weight"]
    eta = X @ best.coefs[-1] + best.intercepts[-1] + options["offset"]
    slope = X.T @ (weights * read_family(family).score(y, eta, weights)) / weights.sum()
    assert np.abs(slope).max() == pytest.approx(best.alphas[-1], rel=1e-3)
    least = objectives(X, y, options, best)
    assert one.converged
    assert np.all(objectives(X, y, options, one) - least <= (one.gaps + 1e-11) * least[0])
    assert_array_equal(one.coefs, two.coefs)
