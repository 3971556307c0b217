import numpy as np
import pytest
from reference_gaussian import algorithm_1, error, with_gaps

from nanlasso import simulate
from nanlasso.covariates import Graph
from nanlasso.covariates._laws import plugin as _plugin


@pytest.mark.parametrize("largest_table", [5000, 10])
def test_it_is_algorithm_1_on_the_banded_design(monkeypatch, largest_table):
    monkeypatch.setattr(_plugin, "LARGEST_TABLE", largest_table)
    design = simulate.banded(30)
    X = with_gaps(design.sample(600) + np.arange(30), 0.7)
    expected = algorithm_1(X, design.adjacency.toarray())
    for model in (
        Graph(design.adjacency, estimator="plugin"),
        Graph(bandwidth=3, estimator="plugin"),
    ):
        np.testing.assert_allclose(model.fit(X).impute(X), expected, atol=1e-10)
        assert model.n_regularized == 0


@pytest.mark.parametrize(
    ("design", "n", "fraction"),
    [(simulate.grid(12), 300, 0.5), (simulate.hub(150), 100, 0.8), (simulate.grid(30), 30, 0.3)],
)
def test_bad_blankets_are_regularised_and_counted(design, n, fraction):
    X = design.sample(n)
    gappy = with_gaps(X, fraction)
    model = Graph(design.adjacency, estimator="plugin").fit(gappy)
    assert error(model.impute(gappy), X, gappy) < 1.1 * error(np.nanmean(gappy, axis=0), X, gappy)
    assert 0 < model.n_regularized <= np.isnan(gappy).sum()
    assert str(model.n_regularized) in model.describe()


@pytest.mark.filterwarnings("ignore::nanlasso.DataWarning")
def test_rarely_observed_columns_get_no_wild_values():
    rng = np.random.default_rng(1)
    X = with_gaps(rng.standard_normal((400, 200)), rng.random(200) ** 2)
    model = Graph(rng.random((200, 200)) < 0.01, estimator="plugin").fit(X)
    assert np.abs(model.impute(X)[:, ~np.isnan(X).all(axis=0)]).max() < 8


def test_columns_may_have_their_own_missing_rates():
    design = simulate.ar1(10, 0.6)
    X = design.sample(5000)
    gappy = with_gaps(X, np.tile([0.4, 0.95], 5))
    plugin, em = (Graph(design.adjacency, estimator=e).fit(gappy) for e in ("plugin", "em"))
    assert error(plugin.impute(gappy), X, gappy) < 1.01 * error(em.impute(gappy), X, gappy)
    np.testing.assert_allclose(plugin.conditional_std(gappy), em.conditional_std(gappy), rtol=0.1)
