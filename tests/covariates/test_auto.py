import numpy as np
import pytest
from reference_gaussian import error, with_gaps

import nanlasso
from nanlasso import simulate
from nanlasso.covariates import Auto, Gaussian
from nanlasso.covariates._training.holdout import choose_hidden


@pytest.mark.parametrize(
    ("design", "family"),
    [
        (simulate.independent(500), "Independent"),
        (simulate.ar1(500), "Graph"),
        (simulate.banded(500), "Graph"),
        (simulate.grid(22), "Graph"),
        (simulate.factor(500), "Factor (rank 10)"),
    ],
)
def test_shuffled_designs_are_imputed_nearly_as_by_the_truth(design, family):
    X = design.sample(1000)
    gappy, order = with_gaps(X, 0.7), np.random.default_rng(1).permutation(X.shape[1])
    best = error(Gaussian(covariance=design.covariance).impute(gappy), X, gappy)
    X, gappy = X[:, order], gappy[:, order]
    model = Auto().fit(gappy)
    actual = error(model.impute(gappy), X, gappy)
    assert actual < 1.03 * best
    assert model.relative_error == pytest.approx(actual, abs=0.03)
    assert model.choice.startswith(family)
    assert (model.adjacency is not None) == (family == "Graph")


def test_a_chain_in_its_own_order_is_recognised():
    summary = Auto().fit(with_gaps(simulate.ar1(80).sample(200), 0.7)).describe()
    assert summary.startswith("Auto chose AR1")
    assert "mean fill" in summary


def test_the_reported_error_holds_for_gaps_in_blocks():
    X = simulate.ar1(100, 0.9).sample(600)
    gappy = simulate.hide(X, simulate.block_mask(X.shape, 0.7, 10))
    model = Auto().fit(gappy)
    assert model.relative_error == pytest.approx(error(model.impute(gappy), X, gappy), abs=0.08)


def test_hidden_entries_follow_the_pattern_of_the_gaps():
    missing = np.random.default_rng(0).random((2000, 12)) < 0.2
    missing[:, 1:4], missing[:, 11] = missing[:, :1], False
    hidden = choose_hidden(missing, missing.mean(axis=0), np.arange(2000))
    assert not (hidden & missing).any()
    assert (hidden[:, :4] == hidden[:, :1]).all()
    assert 0 < hidden[:, 11].sum() < hidden[:, 5].sum() / 3


def test_one_heavy_tailed_column_neither_decides_nor_gets_wild_values():
    X = simulate.factor(30, 3).sample(400)
    X[:, 0] = np.random.default_rng(3).standard_cauchy(400) ** 3
    gappy = with_gaps(X, 0.7)
    filled = nanlasso.impute(gappy)
    assert error(filled[:, 1:], X[:, 1:], gappy[:, 1:]) < 0.62
    assert np.abs(filled[np.isnan(gappy[:, 0]), 0]).max() < np.quantile(np.abs(X[:, 0]), 0.9)


@pytest.mark.parametrize(("n", "p"), [(60, 150), (300, 20)])
def test_cross_validation_is_not_optimistic(n, p):
    reported, fresh = [], []
    for seed in range(12):
        X = simulate.factor(p, 8).sample(n + 400, seed)
        y, gappy = simulate.response(X, np.arange(p) < 4, 0.5, seed), with_gaps(X, 0.7, seed)
        fit = nanlasso.fit(gappy[:n], y[:n])
        reported.append(fit.cv.error)
        fresh.append(np.mean((fit.predict(gappy[n:]) - y[n:]) ** 2))
    assert np.mean(reported) > 0.95 * np.mean(fresh)
