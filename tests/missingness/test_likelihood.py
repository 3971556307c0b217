"""The route for missing entries that depend on y, against the likelihood written out in full."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit

import nanlasso
from nanlasso import simulate
from nanlasso._inputs.parsed import Table
from nanlasso._missingness.likelihood import Likelihood
from nanlasso._regression.likelihood import route
from nanlasso._solver.families import GAUSSIAN, Binomial
from nanlasso.covariates import AR1, Dense, Factor, Gaussian, Graph, Independent


def expit(score):
    return 1 / (1 + np.exp(-score))


def problem(n, p, mechanism="panel", seed=0, binary=False):
    rng = np.random.default_rng(seed)
    X, coef = simulate.ar1(p, 0.5).sample(n, seed), np.zeros(p)
    coef[[0, 3, 4, 7]] = 1, -1, 1, 1
    y = 1.0 * (rng.random(n) < expit(X @ coef)) if binary else 2 + X @ coef + rng.normal(size=n)
    z, lost = (y - y.mean()) / y.std(), np.arange(p) % 3 != 1
    hidden = {
        "panel": (rng.random(n) < expit(2 * z))[:, None] & lost,
        "extremes": (abs(z) < 0.67)[:, None] & lost,
        "sicker": rng.random((n, p)) < expit(-0.8 - 1.5 * z)[:, None],
    }[mechanism]
    return simulate.hide(X, hidden), y, coef


def conditioned(Z, covariance):
    """Each row's conditional mean and covariance, by the textbook formula."""
    means, covariances = np.nan_to_num(Z), np.zeros((len(Z), *covariance.shape))
    for row, mean, C in zip(Z, means, covariances, strict=True):
        m = np.isnan(row)
        B = np.linalg.solve(covariance[np.ix_(~m, ~m)], covariance[np.ix_(~m, m)])
        mean[m] = row[~m] @ B
        C[np.ix_(m, m)] = covariance[np.ix_(m, m)] - covariance[np.ix_(m, ~m)] @ B
    return means, covariances


@pytest.mark.parametrize("family", [GAUSSIAN, Binomial()])
@pytest.mark.parametrize("seed", range(3))
def test_the_expansion_has_the_gradient_of_the_likelihood(family, seed):
    rng, p = np.random.default_rng(seed), 8
    Z, y, _ = problem(3000, p, "sicker", seed, binary=family is not GAUSSIAN)
    covariance = 0.5 ** abs(np.arange(p) - np.arange(p)[:, None])
    X, C = conditioned(Z, covariance)
    weights, point = rng.uniform(0.2, 1, len(y)), rng.normal(size=p + 1)
    rows = Gaussian(covariance=covariance).given(Table.read(Z))
    near = Likelihood(rows, np.ones(p), X, y, weights, family).at(point[:p], point[p])

    def loss(point):
        mean, q = X @ point[:p] + point[p], C @ point[:p] @ point[:p]
        if family is GAUSSIAN:
            each = (np.log(near.noise + q) + (y - mean) ** 2 / (near.noise + q)) / 2
        else:
            eta = mean / np.sqrt(1 + np.pi * q / 8)
            each = np.logaddexp(0, eta) - y * eta
        return np.average(each, weights=weights) * near.dispersion

    expected = [(loss(point + step) - loss(point - step)) / 2e-5 for step in 1e-5 * np.eye(p + 1)]
    A, target, w, offset = near.working(np.arange(len(y)))
    eta = A[:, : p + 1] @ point + (0 if offset is None else offset)
    gradient = -A[:, : p + 1].T @ (w * family.score(target, eta)) / w.sum()
    # For a Gaussian y they differ by the correction for degrees of freedom.
    np.testing.assert_allclose(gradient, expected, atol=5e-3 if family is GAUSSIAN else 1e-7)


@pytest.mark.parametrize("mechanism", ["panel", "extremes", "sicker"])
def test_the_coefficients_are_consistent_where_imputing_alone_is_biased(mechanism):
    Z, y, coef = problem(6000, 9, mechanism)
    fit = nanlasso.fit(Z, y)
    plain = nanlasso.fit(Z, y, covariates=Dense().fit(Z))
    assert fit.missingness.likelihood
    assert plain.missingness.depends_on_y
    assert not plain.missingness.likelihood
    assert np.linalg.norm(fit.coef - coef) < min(0.1, np.linalg.norm(plain.coef - coef))
    assert fit.converged


def test_a_binary_y_in_a_case_control_table():
    Z, y, coef = problem(6000, 9, "panel", binary=True)
    fit = nanlasso.fit(Z, y)
    plain = nanlasso.fit(Z, y, covariates=Dense().fit(Z))
    assert fit.missingness.likelihood
    assert np.linalg.norm(fit.coef - coef) < min(0.3, np.linalg.norm(plain.coef - coef))
    assert 0.7 < fit.cv.auc < 1


def test_more_columns_than_rows():
    errors = []
    for seed in range(3):
        Z, y, coef = problem(200, 300, "panel", seed)
        fits = nanlasso.fit(Z, y), nanlasso.fit(Z, y, covariates=AR1().fit(Z))
        errors.append([np.linalg.norm(fit.coef - coef) for fit in fits])
    ours, plain = np.mean(errors, axis=0)
    assert ours < 0.8 * plain


def test_a_model_that_remembers_its_rows_does_not_flatter_the_reported_error():
    ratios = []
    for seed in range(5):
        Z, y, _ = problem(750, 160, "extremes", seed)
        fit = nanlasso.fit(Z[:150], y[:150], covariates=Dense(0.1))
        if fit.missingness.likelihood:
            ratios.append(fit.cv.error / np.mean((fit.predict(Z[150:]) - y[150:]) ** 2))
    assert len(ratios) >= 3
    assert 0.9 < np.mean(ratios) < 1.3


@pytest.mark.parametrize(
    "model", [Dense(), Factor(), Graph(), Graph(bandwidth=1), AR1(), Independent()], ids=repr
)
def test_each_kind_of_model_is_kept_and_learns_the_unselected_means(model, tmp_path):
    Z, y, _ = problem(1500, 9)
    fit = nanlasso.fit(Z, y, covariates=model)
    assert type(fit.covariates) is type(model)
    assert np.nanmean(Z[:, 0]) < -0.25
    assert abs(fit.covariates.impute(np.full((1, 9), np.nan))[0, 0]) < 0.15
    fit.save(tmp_path / "fit.npz")
    loaded = nanlasso.load(tmp_path / "fit.npz")
    np.testing.assert_array_equal(loaded.predict(Z), fit.predict(Z))
    assert loaded.missingness == fit.missingness


def test_the_plug_in_estimator_keeps_the_method_of_the_paper():
    Z, y, _ = problem(500, 9)
    fit = nanlasso.fit(Z, y, covariates=Graph(bandwidth=1, estimator="plugin"))
    assert "may be biased" in str(fit.missingness)


def test_the_result_is_that_of_its_own_penalty():
    Z, y, _ = problem(400, 20)
    fit = nanlasso.fit(Z, y)
    chosen = fit.path.alphas == fit.alpha
    np.testing.assert_array_equal(fit.path.coefs[chosen][0], fit.coef)
    assert fit.cv.mean.argmin() == chosen.argmax()
    np.testing.assert_allclose(nanlasso.fit(Z, y, alpha=fit.alpha).coef, fit.coef, atol=0.05)
    sparser = nanlasso.fit(Z, y, rule="1se")
    assert sparser.alpha == fit.cv.alpha_1se > fit.alpha
    assert abs(sparser.coef).sum() < abs(fit.coef).sum()


def test_the_units_do_not_matter():
    Z, y, _ = problem(400, 12)
    scales = np.geomspace(1e-4, 1e4, 12)
    fit, scaled = nanlasso.fit(Z, y), nanlasso.fit(Z * scales + scales, 1e100 * (y - 7))
    np.testing.assert_allclose(scaled.coef * scales / 1e100, fit.coef, atol=0.02)


def test_one_wild_y_is_not_explained_by_huge_coefficients():
    Z, y, coef = problem(3000, 12)
    y[np.isnan(Z).any(axis=1).argmax()] = 200
    with pytest.warns(UserWarning, match="far from the rest"):
        fit = nanlasso.fit(Z, y)
    assert np.linalg.norm(fit.coef - coef) < 0.45


@pytest.mark.parametrize(
    "options",
    [
        {"method": "sqrt"},
        {"method": "sqrt", "debias": True},
        {"debias": True},
        {"l1_ratio": 0.5},
        {"standardize": False},
        {"cv": TimeSeriesSplit(3)},
        {"groups": np.arange(900) // 3},
        {"sample_weight": np.arange(900) % 3},
    ],
    ids=lambda options: "-".join(options),
)
@pytest.mark.parametrize("p", [9, 30])
def test_options(options, p):
    Z, y, coef = problem(900, p)
    fit = nanlasso.fit(Z, y, covariates=Dense(), **options)
    assert fit.missingness.likelihood
    assert fit.converged
    assert np.linalg.norm(fit.coef - coef) < (0.7 if options == {"method": "sqrt"} else 0.35)


def test_debias_undoes_the_shrinkage():
    Z, y, coef = problem(400, 60)
    plain, debiased = (nanlasso.fit(Z, y, rule="1se", debias=flag) for flag in (False, True))
    assert np.linalg.norm(debiased.coef - coef) < 0.7 * np.linalg.norm(plain.coef - coef)


def test_an_unpenalised_column_stays_and_no_intercept_is_none():
    Z, y, coef = problem(800, 12)
    factor = np.where(np.arange(12) == 10, 0, 1)
    assert nanlasso.fit(Z, y, alpha=100.0, penalty_factor=factor).selected.tolist() == [10]
    fit = nanlasso.fit(Z, y - 2, fit_intercept=False)
    assert fit.intercept == 0
    assert np.linalg.norm(fit.coef - coef) < 0.35


def test_a_frame_with_a_category_and_rows_without_y():
    Z, y, coef = problem(900, 9)
    frame = pd.DataFrame(Z).rename(columns=lambda j: "y" * (j + 1))
    frame["site"] = np.random.default_rng(0).choice(["a", "b", "c"], 900)
    with pytest.warns(UserWarning, match="y is missing"):
        fit = nanlasso.fit(frame, np.where(np.arange(900) % 30, y, np.nan))
    assert fit.missingness.likelihood
    assert np.linalg.norm(fit.coef[:9] - coef) < 0.35
    assert list(fit.covariates.impute(frame).columns) == list(frame.columns)


def test_nearly_separated_classes_keep_an_honest_curve():
    """A wage is known only for those who work, and their earnings are part of the income."""
    rng = np.random.default_rng(0)
    y, wage, other = rng.random(700) < 0.55, rng.lognormal(size=700), rng.gamma(4, 5, 700)
    income = other + y * wage * rng.uniform(0.2, 2, 700)
    X = np.column_stack([np.where(y, wage, np.nan), income, other, rng.normal(size=(700, 5))])
    fit = nanlasso.fit(X, y)
    assert fit.missingness.likelihood
    assert fit.cv.mean[0] == pytest.approx(fit.null_error, abs=0.15)
    assert fit.cv.error < 0.3


@pytest.mark.parametrize("binary", [False, True])
def test_a_large_table_in_single_precision_gives_the_same_fit(monkeypatch, binary):
    X, y, _ = problem(400, 40, "sicker", binary=binary)
    double = nanlasso.fit(X, y, debias=True)
    monkeypatch.setattr(route, "SINGLE_ENTRIES", 0)
    monkeypatch.setattr(route, "KEPT_ENTRIES", 0)
    single = nanlasso.fit(X, y, debias=True)
    assert single.missingness.likelihood
    assert single.converged
    np.testing.assert_allclose(single.coef, double.coef, atol=2e-3)
    assert single.cv.error == pytest.approx(double.cv.error, rel=1e-3)
