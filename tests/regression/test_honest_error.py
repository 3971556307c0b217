"""The error that cross-validation reports, against the error on new rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut, TimeSeriesSplit

import nanlasso
from nanlasso._regression.copies import find_copies
from nanlasso.covariates import Dense, Independent


def hide(rng, X, share):
    return np.where(rng.random(X.shape) < share, np.nan, X)


def honesty(draw, options, seeds=range(4)):
    """The mean reported error over the mean error on new rows."""
    errors = []
    for rng in map(np.random.default_rng, seeds):
        fit, (X, y) = nanlasso.fit(*draw(rng, 1), **options), draw(rng, 5)
        errors.append((fit.cv.error, np.mean((fit.predict(X) - y) ** 2)))
    return np.divide(*np.mean(errors, axis=0))


def replicates(rng, size):
    X = rng.standard_normal((60 * size, 20)).repeat(5, axis=0)
    X += 0.2 * rng.standard_normal(X.shape)
    return hide(rng, X, 0.3), X[:, :5].sum(axis=1) + 0.5 * rng.standard_normal(len(X))


SUBJECTS = np.arange(300) // 5


@pytest.mark.parametrize(
    "options", [{"groups": SUBJECTS}, {"cv": SUBJECTS % 4}, {"groups": SUBJECTS, "debias": True}]
)
def test_replicates(options):
    assert 0.9 < honesty(replicates, options) < 1.3


class Spy(Dense):
    """Notes the rows, numbered in the first column, of each table that it is fitted to."""

    def fit(self, X, **options):
        self.seen.append(set(X.values[:, 0].astype(int)))
        return super().fit(X, **options)


def rows_seen(y, **options):
    model, X = Spy(), hide(np.random.default_rng(0), np.random.default_rng(1).random((120, 4)), 0.2)
    model.seen, X[:, 0] = [], np.arange(120)
    nanlasso.fit(X, y, covariates=model, **options)
    return model.seen[1:]


def test_a_folds_model_sees_no_future():
    y = np.random.default_rng(2).random(120)
    assert rows_seen(y, cv=TimeSeriesSplit(3)) == [set(range(stop)) for stop in (30, 60, 90)]


def test_rows_without_a_response_leave_with_their_group():
    y, groups = np.random.default_rng(2).random(120), np.arange(120) // 4
    y[::4] = np.nan
    with pytest.warns(UserWarning, match="y is missing"):
        seen = rows_seen(y, groups=groups)
    assert [len(rows) for rows in seen] == [96] * 5
    assert all(set(np.bincount(groups[list(rows)])) == {0, 4} for rows in seen)


def test_many_folds_share_a_few_models():
    y, groups = np.random.default_rng(2).random(120), np.arange(120) // 2
    seen = rows_seen(y, cv=LeaveOneGroupOut(), groups=groups)
    assert len(seen) == 5
    assert set.intersection(*seen) == set()
    assert rows_seen(y) == []


def test_leave_one_out_equals_a_loop():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((40, 3)), rng.standard_normal(40)
    fit = nanlasso.fit(X, y, cv=LeaveOneOut(), standardize=False, tol=1e-12)
    fits = [nanlasso.lasso(np.delete(X, i, 0), np.delete(y, i), fit.alpha) for i in range(40)]
    errors = [y[i] - X[i] @ each.coef - each.intercept for i, each in enumerate(fits)]
    assert fit.cv.error == pytest.approx(np.mean(np.square(errors)), rel=1e-5)


@pytest.mark.parametrize("skew", [0, 1.5])
def test_nearly_empty_columns(skew):
    def draw(rng, size):
        X = rng.standard_normal((60 * size, 110))
        X[:, 10:] = hide(rng, np.exp(skew * X[:, 10:]) if skew else X[:, 10:], 0.95)
        return X, X[:, :3].sum(axis=1) + rng.standard_normal(len(X))

    with pytest.warns(UserWarning, match="empty"):
        assert honesty(draw, {}, range(12)) > 0.9


def test_a_nearly_empty_column_can_be_forced_in():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 2))
    X[6:, 1] = np.nan
    filled = np.where(np.isnan(X), np.nanmean(X, axis=0), X)
    options = {"alpha": 1e-4, "covariates": Independent()}
    assert nanlasso.fit(X, filled @ [1, 2], **options).coef[1] == 0
    forced = nanlasso.fit(X, filled @ [1, 2], penalty_factor=[1, 0], **options)
    assert_allclose(forced.coef, [1, 2], atol=1e-3)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_sum_of_shares_is_constant(dtype):
    for rng in map(np.random.default_rng, range(10)):
        shares = rng.dirichlet(np.ones(6), 200).astype(dtype)
        X = np.column_stack([shares, shares.sum(axis=1)])
        assert np.ptp(X[:, -1]) > 0
        assert nanlasso.fit(X, 3 * shares[:, 0] + rng.standard_normal(200)).coef[-1] == 0


def test_copies_share_a_fold():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((50, 200))
    X, y = hide(rng, X, 0.1), X[:, :5].sum(axis=1) + rng.standard_normal(50)
    rows = rng.permutation(np.arange(150) % 50)
    model = Independent().fit(X)
    found = nanlasso.fit(X[rows], y[rows], covariates=model)
    told = nanlasso.fit(X[rows], y[rows], covariates=model, groups=rows)
    assert_array_equal(found.cv.mean, told.cv.mean)
    assert found.cv.error > 1


def test_copies_are_told_from_chance():
    rng = np.random.default_rng(0)
    genotypes, case = rng.integers(3, size=(300, 60)).astype(float), rng.integers(2, size=300) * 1.0
    assert find_copies(genotypes, case) is None
    assert find_copies(genotypes[:, :3], case) is None
    rows = np.r_[:300, 5, 5, 17]
    codes = find_copies(genotypes[rows], case[rows])
    assert_array_equal(codes[:, None] == codes, rows[:, None] == rows)
