"""Long tables are streamed into cross-products, and tested on a sample of their rows."""

import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import nanlasso
from nanlasso.covariates import Gaussian

FIT = sys.modules["nanlasso._regression.fit"]


def table(n, p=8, seed=0, rate=0.2):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) + rng.standard_normal((n, 1))
    y = 2 * X[:, 0] - X[:, 1] + rng.standard_normal(n)
    X[rng.random((n, p)) < rate] = np.nan
    return X, y, rng


def as_frame(X, y, rng):
    frame = pd.DataFrame(X).add_prefix("x")
    frame["arm"] = pd.Categorical(rng.choice(["a", "b", "c", None], len(X)))
    return frame, y + (frame["arm"] == "b").to_numpy(), {}


def with_near_copies(X, y, rng):
    X = np.nan_to_num(X)
    X[:, 2] = X[:, 0] + 1e-9 * rng.standard_normal(len(X))
    return X, y, {"tol": 1e-12}


def with_gaps_by_y(X, y, rng):
    X[(y > 1) & (rng.random(len(y)) < 0.6), 0] = np.nan
    return X, y, {}


def with_telling_gaps(X, y, rng):
    return X, y + 0.3 * np.isnan(X).sum(axis=1), {"covariates": nanlasso.covariates.AR1()}


CASES = {
    "plain": lambda X, y, rng: (X, y, {}),
    "units": lambda X, y, rng: (X * np.logspace(-150, 150, 8) + [0, 0, 0, 1, 1e26, 0, 0, 0], y, {}),
    "float32": lambda X, y, rng: (np.asfortranarray(X, np.float32), y + 1e6, {}),
    "flat columns": lambda X, y, rng: (np.c_[X, np.ones(len(y)), np.full(len(y), np.nan)], y, {}),
    "raw": lambda X, y, rng: (X + 1, y, {"standardize": False, "fit_intercept": False}),
    "weights": lambda X, y, rng: (X, y, {"sample_weight": rng.integers(4, size=len(y)), "cv": 7}),
    "offset": lambda X, y, rng: (X, np.where(y > 7, np.nan, y), {"offset": rng.random(len(y))}),
    "frame": as_frame,
    "near copies": with_near_copies,
    "gaps by y": with_gaps_by_y,
    "telling gaps": with_telling_gaps,
}


@pytest.mark.filterwarnings("ignore::nanlasso.DataWarning")
@pytest.mark.parametrize("case", CASES)
def test_streaming_gives_the_fit_of_the_stored_table(case, monkeypatch):
    X, y, options = CASES[case](*table(7000))
    stored = nanlasso.fit(X, y, **options)
    monkeypatch.setattr(FIT, "STREAMED_ROWS", 7000 // 2)
    streamed = nanlasso.fit(X, y, **options)
    predictions = (fit.predict(X, offset=options.get("offset")) for fit in (streamed, stored))
    np.testing.assert_allclose(*predictions, rtol=1e-9, atol=1e-5)
    np.testing.assert_allclose(streamed.scales, stored.scales, rtol=1e-9)
    np.testing.assert_allclose(streamed.cv.mean, stored.cv.mean, rtol=1e-5)
    assert streamed.sigma == pytest.approx(stored.sigma)
    assert streamed.null_error == pytest.approx(stored.null_error)
    assert streamed.missingness == stored.missingness
    assert streamed.converged == stored.converged


def test_a_long_table_is_not_copied_and_threads_change_nothing():
    X, y, _ = table(200_000, 60, rate=0.02)
    model = Gaussian(covariance=1 + np.eye(60))
    tracemalloc.start()
    one = nanlasso.fit(X, y, covariates=model, n_threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
    np.testing.assert_array_equal(one.coef, nanlasso.fit(X, y, covariates=model, n_threads=3).coef)


def test_the_error_of_a_sampled_model_is_no_effect_of_being_missing():
    X, y, _ = table(1_000_000, 3)
    slightly_off = Gaussian(mean=[0.01, 0, 0], covariance=1 + np.eye(3))
    assert not nanlasso.fit(X, y, covariates=slightly_off).missing_effects.any()


def test_a_rare_effect_of_being_missing_shows_in_a_long_table():
    X, y, rng = table(400_000, 4)
    X[:, 3] = rng.standard_normal(len(y))
    rows = rng.choice(len(y), 60, replace=False)
    X[rows, 3] = np.nan
    y[rows] += 5
    effects = nanlasso.fit(X, y, covariates=nanlasso.covariates.Graph()).missing_effects
    assert effects[3] == pytest.approx(5, abs=1)
