"""Transforms, mixtures, bounds and levels."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference_gaussian import with_gaps
from scipy import stats
from sklearn.linear_model import LogisticRegression

import nanlasso
from nanlasso import simulate
from nanlasso._inputs.parsed import Table
from nanlasso.covariates import Auto, Dense, Factor, Graph
from nanlasso.covariates._shape.components import Components
from nanlasso.covariates._shape.transform import KNOTS, Transform, towards_normal

pytestmark = pytest.mark.filterwarnings("ignore::nanlasso.DataWarning")


def clustered(n, p=8, seed=0):
    rng = np.random.default_rng(seed)
    centres = rng.standard_normal((12, p))
    return np.exp((centres[rng.integers(12, size=n)] + 0.25 * rng.standard_normal((n, p))) / 2)


def rmse(filled, X, Z):
    return np.sqrt(np.mean(((filled - X) / X.std(axis=0))[np.isnan(Z)] ** 2))


@pytest.fixture(scope="module")
def mixed():
    X = clustered(2000)
    Z = with_gaps(X, 0.7)
    return X, Z, Auto().fit(Z[:1000])


@settings(max_examples=25)
@given(st.integers(1, 11), st.integers(2, 7), st.integers(0, 999))
def test_a_mixture_is_conditioned_as_by_the_dense_formulae(count, p, seed):
    rng = np.random.default_rng(seed)
    means, roots = rng.standard_normal((count, p)), rng.standard_normal((count, p, 2 * p))
    covariances = roots @ roots.swapaxes(1, 2) / p + 0.2 * np.eye(p)
    shares, coef = rng.dirichlet(np.full(count, 5)), rng.standard_normal(p)
    precisions = np.linalg.inv(covariances).astype(np.float32)
    mixture = Components(np.array([count]), shares, means.astype(np.float32), precisions)
    z, seen = rng.standard_normal(p), rng.permutation(p) < rng.integers(1, p)
    odds, centres, spreads = np.empty(count), np.empty((count, p)), np.empty((count, p, p))
    for k, (mean, S) in enumerate(zip(means, covariances, strict=True)):
        odds[k] = shares[k] * stats.multivariate_normal.pdf(z[seen], mean[seen], S[seen][:, seen])
        slopes = S[:, seen] @ np.linalg.inv(S[seen][:, seen])
        centres[k], spreads[k] = mean + slopes @ (z - mean)[seen], S - slopes @ S[seen]
    odds = np.maximum(odds / odds.max() - 0.01, 0)
    chances, Z = odds / odds.sum(), np.where(seen, z, np.nan)[None]
    mean = chances @ centres
    covariance = np.tensordot(chances, spreads, 1) + (centres - mean).T * chances @ (centres - mean)

    identity = Transform(np.tile(KNOTS, (p, 1)))
    found, variances = mixture.moments(Z, identity)
    assert np.allclose(found[0], mean * ~seen, atol=1e-3)
    assert np.allclose(variances[0], covariance.diagonal(), atol=1e-3)
    assert np.allclose(mixture.moments(Z, identity, coef)[1][0], covariance @ coef, atol=3e-3)
    first, second = mixture.expected_sums(Z, chances[None])
    d = centres - means
    assert np.allclose(first, chances[:, None] * d, atol=1e-3)
    assert np.allclose(
        second, chances[:, None, None] * (spreads + d[..., None] * d[:, None]), atol=3e-3
    )
    drawn = np.repeat(Z, 4000, axis=0)
    mixture.draw(drawn, rng, 1.0)
    assert np.allclose(np.cov(drawn.T), covariance, atol=0.15 * covariance.max())


@given(st.integers(3, 300), st.sampled_from([0.5, 0.95]), st.integers(0, 99))
def test_a_transform_rises_and_is_undone(n, weight, seed):
    z = np.random.default_rng(seed).standard_normal((n, 3))
    X = np.c_[np.exp(2 * z[:, 0]), np.round(z[:, 1]), z[:, 2] > 1]
    X = (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-12)
    transform = towards_normal(X, weight)
    assert (np.diff(transform.values) > 0).all()
    assert np.allclose(transform.original(transform.latent(3 * X)), 3 * X)


def test_gaussian_tables_get_one_gaussian():
    for seed in range(10):
        Z = with_gaps(simulate.ar1(10, 0.6).sample(300, seed), 0.7, seed)
        assert "blended" not in Auto().fit(Z).describe()


def test_mixtures_gain_on_new_rows_as_on_their_own_with_honest_deviations(mixed):
    X, Z, model = mixed
    filled, deviations, missing = model.impute(Z), model.conditional_std(Z), np.isnan(Z)
    own, new = (rmse(filled[rows], X[rows], Z[rows]) for rows in (slice(1000), slice(1000, None)))
    assert new < 0.7 * rmse(Dense().fit(Z).impute(Z), X, Z)
    assert 0.85 < own / new < 1.15
    assert 0.93 < np.mean((np.abs(filled - X) < 1.96 * deviations)[missing]) < 0.985
    rows, coef = model.given(Table.read(Z)), np.arange(8.0)
    assert 0.7 < np.mean(((filled - X) @ coef) ** 2) / rows.contrast_variances(coef).mean() < 1.3
    drawn = rows.draw(np.random.default_rng(0))
    assert drawn.min() >= 0
    assert (
        0.8 < np.std((drawn - filled)[missing]) / np.sqrt(np.mean(deviations[missing] ** 2)) < 1.2
    )


def test_mixtures_ignore_threads_order_and_batches(mixed):
    _, Z, model = mixed
    filled = model.impute(Z)
    np.testing.assert_array_equal(Auto().fit(Z[:1000], n_threads=3).impute(Z, n_threads=3), filled)
    np.testing.assert_allclose(model.impute(Z[7]), filled[7], rtol=1e-5)
    np.testing.assert_allclose(Auto().fit(Z[999::-1]).impute(Z), filled, rtol=1e-2)


def test_a_saved_mixture_predicts_alike_and_no_component_is_a_row(mixed, tmp_path):
    X = mixed[0][:300]
    fit = nanlasso.fit(X, X[:, 0])
    fit.save(tmp_path / "fit.npz")
    np.testing.assert_array_equal(
        nanlasso.load(tmp_path / "fit.npz").predict(mixed[1]), fit.predict(mixed[1])
    )
    mixture = fit.covariates.distribution
    rows = mixture.transform.latent((X[:, mixture.columns] - mixture.mean) / mixture.scale)
    assert np.abs(rows[:, None] - mixture.components.means).max(axis=2).min() > 0.02


def test_a_wide_lognormal_table_gets_a_copula():
    X = np.exp(1.2 * simulate.factor(300, 3, 0.8).sample(120))
    Z = with_gaps(X, 0.7)
    model = Auto().fit(Z)
    assert "copula" in model.describe()
    assert rmse(model.impute(Z), X, Z) < 0.9 * rmse(Factor().fit(Z).impute(Z), X, Z)


@pytest.mark.parametrize("cls", [Auto, Dense, Factor, Graph])
def test_signs_and_proportions_are_kept(cls):
    z = simulate.factor(6, 1, 0.9).sample(400)
    X = np.c_[np.exp(1.5 * z[:, 0]), -np.exp(1.5 * z[:, 1]), stats.norm.cdf(2 * z[:, 2]), z[:, 3:]]
    Z = with_gaps(X, 0.7)
    rows = cls().fit(Z).given(Table.read(Z))
    for table in rows.mean(), rows.draw(np.random.default_rng(0)):
        assert table[:, [0, 2]].min() >= 0 >= table[:, 1].max()
        assert table[:, 2].max() <= 1


def test_a_centred_column_seen_only_when_high_is_extrapolated():
    X = simulate.factor(5, 1, 0.995).sample(600)
    Z = X.copy()
    Z[X[:, 1] < 0.5, 0] = np.nan
    assert np.nanmin(Z[:, 0]) > 0
    assert rmse(nanlasso.impute(Z), X, Z) < 0.2


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("margin", [np.asarray, np.exp])
def test_levels_are_as_accurate_as_a_multinomial_logit(ordered, margin):
    rng = np.random.default_rng(0)
    z = simulate.ar1(4, 0.5).sample(2500)
    score = z[:, 0] + 0.3 * rng.standard_normal(2500)
    codes, hidden = pd.qcut(score, 5, labels=False), rng.random(2500) < 0.4
    X = margin(z)
    frame = pd.DataFrame(X, columns=list("abcd"))
    frame["f"] = pd.Categorical.from_codes(np.where(hidden, -1, codes), list("vwxyz"), ordered)
    model = Auto().fit(frame)
    # Columns ten times as wide get a hundredth of the ridge.
    logit = LogisticRegression(solver="newton-cg").fit(10 * X[~hidden], codes[~hidden])
    found = model.impute(frame)["f"].cat.codes
    assert np.mean((found == codes)[hidden]) > logit.score(10 * X[hidden], codes[hidden]) - 0.03
    rows = model.given(Table.read(frame))
    chances, drawn = rows.mean()[hidden, 4:], rows.draw(rng)[hidden, 4:]
    assert np.allclose(chances.sum(axis=1), 1)
    assert abs(chances.max(axis=1).mean() - np.mean((found == codes)[hidden])) < 0.06
    assert np.array_equal(np.sort(drawn), np.tile([0, 0, 0, 0, 1], (len(drawn), 1)))


def test_a_factors_gaps_do_not_harm_the_numbers():
    rng = np.random.default_rng(0)
    X = simulate.factor(5, 1, 0.95).sample(1500)
    Z = with_gaps(X, 0.8)
    codes = np.where(rng.random(1500) < 0.4, -1, pd.qcut(X[:, 0], 5, labels=False))
    frame = (
        pd.DataFrame(Z).add_prefix("x").assign(f=pd.Categorical.from_codes(codes, list("vwxyz")))
    )
    filled = nanlasso.impute(frame).iloc[:, :5].to_numpy()
    assert rmse(filled, X, Z) < 1.03 * rmse(nanlasso.impute(Z), X, Z)


@pytest.mark.parametrize("cls", [Auto, Dense, Factor])
def test_the_table_gives_each_columns_rate_and_error(cls):
    X = np.c_[simulate.factor(4, 1, 0.9).sample(3000), simulate.independent(1).sample(3000, 1)]
    Z = with_gaps(X, [0.9, 0.8, 0.7, 0.7, 0.6])
    model = cls().fit(Z[:2000])
    filled = model.impute(Z)
    errors = np.sqrt(np.mean((filled - X) ** 2, axis=0, where=np.isnan(Z))) / X.std(axis=0)
    for table, rows in (model.table(), Z[:2000]), (model.table(Z[2000:]), Z[2000:]):
        assert np.allclose(table["missing"], np.isnan(rows).mean(axis=0))
        assert np.allclose(table["error"], errors, rtol=0.3)
