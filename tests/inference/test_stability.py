import numpy as np
import pytest
from inference_cases import chain, hide, outcome
from numpy.testing import assert_array_equal
from reference import regression
from scipy.sparse import csr_array

import nanlasso
from nanlasso._inference import stability
from nanlasso.covariates import AR1, Independent


@pytest.mark.parametrize("phi", [0, 0.6])
@pytest.mark.parametrize("effect", [0, 1])
def test_the_bound_on_false_selections_holds_with_gaps(phi, effect):
    rng = np.random.default_rng(0)
    true, false, found = np.arange(5, 200, 40), [], []
    for _ in range(15):
        X = chain(rng, 150, 200, phi)
        y = effect * X[:, true].sum(axis=1) + rng.standard_normal(150)
        X[rng.random(X.shape) < 0.3] = np.nan
        result = nanlasso.stability_selection(X, y, covariates=AR1(), n_subsamples=40)
        found.append(effect * np.isin(result.selected, true).sum())
        false.append(len(result.selected) - found[-1])
    assert np.mean(false) <= result.false_selections <= 1
    assert np.mean(found) >= 3.5 * effect


def test_every_half_picks_the_same_number_of_columns_whatever_the_threads():
    X, y, _ = regression(81, 72, correlation=0, noise=0.1, sparsity=2)
    one, two = (
        nanlasso.stability_selection(X, y, covariates=Independent(), n_threads=count)
        for count in (1, 2)
    )
    assert one.n_first == 2 + 5
    assert one.frequencies.sum() == pytest.approx(7)
    assert_array_equal(one.frequencies, two.frequencies)
    assert {"x0", "x1"} <= set(one.selected_names)
    assert ["x0", "100%", "0.0%"] in [line.split() for line in str(one).splitlines()]


def test_groups_stay_together():
    X, y, _ = regression(40, 100, correlation=0, sparsity=0)
    options = {"covariates": Independent(), "n_subsamples": 200}
    copies = nanlasso.stability_selection(
        X.repeat(6, axis=0), y.repeat(6), groups=np.arange(40).repeat(6), **options
    )
    assert_array_equal(
        copies.frequencies, nanlasso.stability_selection(X, y, **options).frequencies
    )


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "cox"])
@pytest.mark.parametrize("n_effects", [8, 20])
def test_obvious_effects_are_all_found(family, n_effects):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((2000, 30))
    y = outcome(rng, family, X[:, :n_effects].sum(axis=1) * (0.25 if family == "poisson" else 0.7))
    result = nanlasso.stability_selection(hide(rng, X, 0.1), y, family=family, n_subsamples=10)
    assert set(range(n_effects)) <= set(result.selected)
    assert len(result.selected) <= n_effects + 2
    assert result.false_selections <= 1
    assert result.table()["missing"] == pytest.approx(0.1, abs=0.03)


def test_few_are_selected_from_a_narrow_table_of_noise():
    rng = np.random.default_rng(2)
    counts = [
        len(nanlasso.stability_selection(X[:, 1:], X[:, 0], n_subsamples=20).selected)
        for X in rng.standard_normal((20, 300, 31))
    ]
    assert np.mean(counts) <= 1


def test_an_unpenalised_confounder_explains_its_proxy_away():
    rng = np.random.default_rng(3)
    X = rng.standard_normal((400, 60))
    X[:, 0] = X[:, 1:4].sum(axis=1) + 0.5 * X[:, 0]
    y = X[:, 1:4].sum(axis=1) + X[:, 9] + 2 * rng.standard_normal(400)
    assert 0 in nanlasso.stability_selection(X, y).selected
    adjusted = nanlasso.stability_selection(X, y, penalty_factor={1: 0, 2: 0, 3: 0})
    assert_array_equal(adjusted.adjusted, [1, 2, 3])
    assert {1, 2, 3, 9} <= set(adjusted.selected)
    assert adjusted.frequencies[0] < 0.2
    assert adjusted.frequencies.sum() == pytest.approx(3 + adjusted.n_first)
    assert "unpenalised" in str(adjusted)


def test_an_offset_is_not_mistaken_for_an_effect():
    rng = np.random.default_rng(4)
    X = rng.standard_normal((500, 40))
    y = rng.poisson(np.exp(X[:, 0] + 0.5 * X[:, 1]))
    result = nanlasso.stability_selection(X, y, family="poisson", offset=X[:, 0], n_subsamples=20)
    assert result.frequencies[1] == 1
    assert result.frequencies[0] < 0.75


def test_every_half_gets_some_of_a_rare_class():
    X = np.random.default_rng(5).standard_normal((100, 20))
    result = nanlasso.stability_selection(X, np.arange(100) < 2, n_subsamples=20)
    assert result.frequencies.sum() == pytest.approx(result.n_first)


def test_a_sparse_table_gives_the_dense_result(monkeypatch):
    rng = np.random.default_rng(6)
    X = rng.standard_normal((300, 80)) * (rng.random((300, 80)) < 0.3)
    y = 2 * X[:, 3] + rng.standard_normal(300)
    dense = nanlasso.stability_selection(X, y, n_subsamples=10)
    sparse = nanlasso.stability_selection(csr_array(X), y, n_subsamples=10)
    assert_array_equal(sparse.frequencies, dense.frequencies)
    monkeypatch.setattr(stability, "MOST_MADE_DENSE", 10)
    assert nanlasso.stability_selection(csr_array(X), y, n_subsamples=10).frequencies[3] == 1
    with pytest.raises(ValueError, match="censored, for a sparse X"):
        nanlasso.stability_selection(csr_array(X), y, censored="low")


def test_refusals():
    X, y, _ = regression(3, 4)
    with pytest.raises(ValueError, match="there are 3"):
        nanlasso.stability_selection(X, y)
    with pytest.raises(ValueError, match="threshold"):
        nanlasso.stability_selection(X, y, threshold=0.5)
