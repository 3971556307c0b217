"""The blocks of conditional covariance behind the levels of a wide table."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from nanlasso import simulate
from nanlasso._inputs.parsed import Table
from nanlasso.covariates import Factor
from nanlasso.covariates._shape import blocks, levels


@pytest.mark.parametrize("solve_flops", [0, 10**9])
def test_solves_and_inverses_give_the_textbook_blocks(monkeypatch, solve_flops):
    X = simulate.factor(30, rank=3).sample(200, 0)
    X[np.random.default_rng(0).random(X.shape) < 0.3] = np.nan
    X[:20, 4:7] = np.nan
    (gaussian,) = Factor().fit(X).distribution.gaussians()
    monkeypatch.setattr(blocks, "SOLVE_FLOPS", solve_flops)
    (found,) = blocks.covariance_blocks(gaussian, Table.read(X[:20]), [slice(4, 7)])
    place = np.argsort(gaussian.index)
    K = gaussian.law.precision_matrix()[np.ix_(place, place)]
    K = K / np.outer(gaussian.units, gaussian.units)
    for lost, block in zip(np.isnan(X), found, strict=False):
        C = np.zeros(K.shape)
        C[np.ix_(lost, lost)] = np.linalg.inv(K[np.ix_(lost, lost)])
        assert_allclose(block, C[4:7, 4:7], rtol=1e-3, atol=1e-5)


def test_a_wide_table_of_many_factors_keeps_linear_probabilities(monkeypatch):
    X = simulate.factor(12, rank=1).sample(300, 0)
    lost = np.random.default_rng(0).random(X.shape) < 0.2
    codes = np.digitize(X / X.std(axis=0), [-0.5, 0.5])
    frame = pd.DataFrame(np.array(list("abc"))[codes]).mask(lost).astype("category")
    monkeypatch.setattr(levels, "MOST_INVERTED", 10)
    monkeypatch.setattr(levels, "MOST_SOLVED", 10)
    model = Factor().fit(frame)
    assert not isinstance(model.distribution, levels.Levels)
    chances = model.given(Table.read(frame, model.schema)).mean().reshape(300, 12, 3)
    assert_allclose(chances.sum(axis=2), 1)
    assert np.mean((chances.argmax(axis=2) == codes)[lost]) > 0.45
