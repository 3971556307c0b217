import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import Objective, regression

import nanlasso
from nanlasso.covariates import AR1, Independent

# Shapes that share one Gram matrix across the folds, tall and square, and one that does not.
SHAPES = [(400, 12), (90, 40), (40, 400)]


def gappy(n, p, seed=0, **options):
    X, y, coef = regression(n, p, seed, **options)
    return np.where(np.random.default_rng(seed).random((n, p)) < 0.2, np.nan, X), y, coef


def quick_fit(X, y, **options):
    return nanlasso.fit(X, y, **{"covariates": Independent(), **options})


@pytest.mark.parametrize("method", ["lasso", "sqrt"])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_given_penalty_agrees_with_cvxpy(method, standardize, fit_intercept):
    X, y, _ = gappy(60, 20)
    X *= np.geomspace(0.3, 3, 20)
    controls = {
        "fit_intercept": fit_intercept,
        "sample_weight": 1 + np.arange(60) % 3,
        "penalty_factor": np.arange(20) / 10,
        "l1_ratio": 0.8,
    }
    fit = quick_fit(X, y, method=method, alpha=0.1, standardize=standardize, **controls)
    filled = np.where(np.isnan(X), np.nanmean(X, axis=0), X)
    scale = filled.repeat(controls["sample_weight"], axis=0).std(axis=0) if standardize else 1
    expected = Objective(filled / scale, y, **controls).by_cvxpy(0.1, method == "sqrt") / scale
    assert_allclose(fit.coef, expected, atol=2e-4)
    assert_allclose(fit.predict(X), filled @ fit.coef + fit.intercept)
    offset = np.average(y - filled @ fit.coef, weights=controls["sample_weight"])
    assert fit.intercept == pytest.approx(offset * fit_intercept)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", SHAPES)
def test_cross_validation_equals_a_plain_loop_over_folds(shape, fit_intercept):
    X, y, _ = regression(*shape)
    labels, weights = np.arange(len(y)) % 4, 1.0 + np.arange(len(y)) % 5
    options = {"fit_intercept": fit_intercept, "tol": 1e-10}
    fit = quick_fit(X, y, cv=labels, standardize=False, sample_weight=weights, **options)
    total = 0
    for test in (labels == label for label in range(4)):
        path = nanlasso.lasso_path(
            X[~test], y[~test], fit.cv.alphas, sample_weight=weights[~test], **options
        )
        total += weights[test] @ (X[test] @ path.coefs.T + path.intercepts - y[test, None]) ** 2
    assert_allclose(fit.cv.mean, total / weights.sum(), rtol=1e-6)
    assert fit.alpha == fit.cv.alphas[total.argmin()]
    assert Objective(X, y, fit_intercept, weights).gap(fit.coef, fit.alpha) < 1e-9
    assert_array_equal(fit.path.coefs[total.argmin()], fit.coef)


def test_splits_that_do_not_partition_the_rows():
    X, y, _ = regression(200, 10)
    train, test = np.arange(50), np.arange(120, 200)
    fit = quick_fit(X, y, cv=[(train, test)], standardize=False)
    alone = nanlasso.lasso(X[train], y[train], fit.alpha)
    error = np.mean((X[test] @ alone.coef + alone.intercept - y[test]) ** 2)
    assert fit.cv.error == pytest.approx(error)


def test_one_standard_error_rule():
    X, y, _ = gappy(120, 40)
    fit = quick_fit(X, y, rule="1se")
    best = fit.cv.mean.argmin()
    within = fit.cv.alphas[fit.cv.mean <= fit.cv.mean[best] + fit.cv.se[best]]
    assert fit.alpha == within.max() > fit.cv.alpha_min


@pytest.mark.parametrize("shape", [(200, 10), (80, 300)])
def test_the_grid_grows_until_it_holds_the_best_penalty(shape):
    X, y, coef = regression(*shape, noise=1e-3)
    fit = quick_fit(X, y)
    assert fit.cv.alphas[-1] < fit.alpha < fit.cv.alphas[0] / 100
    assert_allclose(fit.coef, coef, atol=2e-3)
    assert fit.sigma == pytest.approx(1e-3, rel=0.3)


@pytest.mark.parametrize("method", ["lasso", "sqrt"])
@pytest.mark.parametrize("shape", SHAPES)
def test_results_follow_shift_and_scale(shape, method):
    X, y, _ = gappy(*shape)
    scale = np.geomspace(1e-8, 1e8, shape[1])
    plain = quick_fit(X, y, method=method)
    moved = quick_fit((X + 1e9) * scale, (y + 1e9) * 1e-8, method=method)
    assert_allclose(moved.coef * scale * 1e8, plain.coef, atol=1e-4)
    assert moved.sigma * 1e8 == pytest.approx(plain.sigma, rel=1e-4)


@pytest.mark.parametrize("method", ["lasso", "sqrt"])
@pytest.mark.parametrize("shape", SHAPES)
def test_columns_without_information_change_nothing(shape, method):
    X, y, _ = gappy(*shape)
    extra = np.full((len(y), 3), np.nan)
    extra[:, 0], extra[3, 1] = 0.1, 5
    with pytest.warns(UserWarning, match="empty.*x2") as caught:
        fit = quick_fit(np.hstack([extra, X]), y, method=method)
    assert len(caught) == 1
    assert_allclose(fit.coef, [0, 0, 0, *quick_fit(X, y, method=method).coef], atol=1e-8)
    assert not fit.coef[:3].any()


@pytest.mark.parametrize("shape", SHAPES)
def test_a_forced_column_that_is_constant_in_a_fold(shape):
    X, y, _ = regression(*shape)
    X[:, -1] = 0.1 + (np.arange(len(y)) == 0)
    fit = quick_fit(X, y, penalty_factor=np.arange(shape[1]) < shape[1] - 1)
    assert fit.converged
    assert fit.cv.mean.max() < 2 * y.var()


def test_rows_without_a_response_or_weight_inform_only_the_covariate_model():
    X, y, _ = gappy(100, 15)
    left_out = np.arange(100) < 30
    expected = nanlasso.fit(X[30:], y[30:], covariates=AR1().fit(X))
    with pytest.warns(UserWarning, match="y is missing in 30 rows"):
        missing = nanlasso.fit(X, np.where(left_out, np.nan, y), covariates=AR1())
    weightless = nanlasso.fit(X, y, sample_weight=~left_out, covariates=AR1())
    assert_allclose(missing.coef, expected.coef)
    assert_allclose(weightless.coef, expected.coef)
    assert (missing.n_rows, missing.n_rows_used, missing.n_rows_without_response) == (100, 70, 30)


def test_a_column_too_small_to_standardise_is_named():
    X, y, _ = gappy(100, 4)
    with pytest.raises(ValueError, match="column 2 has values of size"):
        nanlasso.fit(X * [1, 1, 1e-310, 1], y)


def test_a_fold_is_not_lost_in_the_rounding_of_a_far_heavier_one():
    X, y, _ = gappy(100, 4)
    near, far = (nanlasso.fit(X, y, sample_weight=np.r_[w, np.ones(99)]) for w in (1e9, 1e20))
    assert_allclose(far.cv.mean, near.cv.mean, rtol=1e-4)
    assert_allclose(far.path.coefs, near.path.coefs, atol=1e-4)


@pytest.mark.parametrize("method", ["lasso", "sqrt"])
@pytest.mark.parametrize("shape", SHAPES)
def test_constant_response(shape, method):
    X, _, _ = gappy(*shape)
    fit = quick_fit(X, np.full(len(X), 0.1), method=method)
    assert (fit.intercept, fit.sigma, fit.converged, fit.coef.any()) == (0.1, 0, True, False)


def test_few_rows():
    X, y = np.array([[1.0], [2.0]]), np.array([1.0, 3.0])
    assert nanlasso.fit(X, y, alpha=0).coef == pytest.approx([2])
    assert nanlasso.fit(X[:1], y[:1], method="sqrt").predict(X) == pytest.approx([1, 1])
    with pytest.raises(ValueError, match="2"):
        nanlasso.fit(X, y)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_thread_count_changes_nothing(shape):
    X, y, _ = gappy(*shape)
    original = X.copy()
    one, three = (nanlasso.fit(X, y, n_threads=count) for count in (1, 3))
    assert_allclose(one.coef, three.coef, atol=1e-12)
    assert_array_equal(X, original)


def test_conditional_means_remove_the_bias_of_mean_fill():
    rng = np.random.default_rng(0)
    covariance = 0.8 ** np.abs(np.subtract.outer(np.arange(8), np.arange(8)))
    X = rng.multivariate_normal(np.zeros(8), covariance, 20000)
    coef = np.array([0, 0, 1, 0, 0, -1, 0, 0])
    y = X @ coef
    X[rng.random(X.shape) < 0.3] = np.nan
    assert np.abs(nanlasso.fit(X, y, alpha=0, covariates=AR1()).coef - coef).max() < 0.04
    assert np.abs(quick_fit(X, y, alpha=0).coef - coef).max() > 0.2


def test_crime_is_predicted_as_well_as_by_mean_fill(data_folder):
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LassoCV
    from sklearn.metrics import r2_score
    from sklearn.model_selection import ShuffleSplit
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    data = np.load(data_folder / "crime_unnormalized.npz")
    known = ~np.isnan(data["y"])
    X, y = data["X"][known].astype(float), data["y"][known]
    peer = make_pipeline(SimpleImputer(), StandardScaler(), LassoCV(max_iter=100_000, tol=1e-3))
    gains = [
        r2_score(y[test], nanlasso.fit(X[train], y[train]).predict(X[test]))
        - peer.fit(X[train], y[train]).score(X[test], y[test])
        for train, test in ShuffleSplit(10, test_size=0.25, random_state=0).split(X)
    ]
    assert np.mean(gains) > -0.01


def test_genotypes_with_their_own_gaps(data_folder):
    data = np.load(data_folder / "qtl_hyper.npz")
    with pytest.warns(UserWarning, match="empty"):
        fit = nanlasso.fit(data["X"], data["y"])
    assert fit.cv.error < 0.9 * data["y"].var()
    assert np.isfinite(fit.predict(data["X"])).all()
