import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference import regression

import nanlasso
from nanlasso.covariates import AR1, Independent


def chain(rng, n, p, phi):
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = phi * X[:, j - 1] + np.sqrt(1 - phi**2) * X[:, j]
    return X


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
    assert one.n_first == 6
    assert one.frequencies.sum() == pytest.approx(6)
    assert_array_equal(one.frequencies, two.frequencies)
    assert {"x0", "x1"} <= set(one.selected_names)
    assert "100%  x0" in str(one)


def test_groups_stay_together():
    X, y, _ = regression(40, 100, correlation=0, sparsity=0)
    options = {"covariates": Independent(), "n_subsamples": 200}
    copies = nanlasso.stability_selection(
        X.repeat(6, axis=0), y.repeat(6), groups=np.arange(40).repeat(6), **options
    )
    assert_array_equal(
        copies.frequencies, nanlasso.stability_selection(X, y, **options).frequencies
    )


def test_refusals():
    X, y, _ = regression(3, 4)
    with pytest.raises(ValueError, match="there are 3"):
        nanlasso.stability_selection(X, y)
    with pytest.raises(ValueError, match="threshold"):
        nanlasso.stability_selection(X, y, threshold=0.5)
