"""What must hold of an imputation and of a fit, on tables of any shape."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import nanlasso
from nanlasso import simulate
from nanlasso.covariates import AR1, Auto, Dense, Factor, Graph, Independent

pytestmark = pytest.mark.filterwarnings("ignore:These columns are empty")

problems = st.builds(
    simulate.regression,
    st.integers(10, 80),
    st.builds(simulate.ar1, st.integers(1, 25), st.sampled_from([0, -0.6, 0.95])),
    observed_fraction=st.sampled_from([0.4, 0.7, 0.95]),
    random_state=st.integers(0, 1000),
)
generators = st.integers(0, 1000).map(np.random.default_rng)
MODELS = [Auto, Independent, AR1, Graph, Dense, Factor]
few = settings(max_examples=10)


@pytest.mark.parametrize("model", MODELS)
@few
@given(problems)
def test_observed_entries_stay_and_a_batch_equals_its_rows(model, problem):
    X, observed = problem.X, ~np.isnan(problem.X)
    fit = nanlasso.fit(X, problem.y, covariates=model())
    filled, predicted = fit.covariates.impute(X), fit.predict(X)
    assert_array_equal(filled[observed], X[observed])
    assert_allclose(predicted, filled @ fit.coef + fit.intercept, atol=1e-8)
    for i in range(4):
        assert_allclose(fit.covariates.impute(X[[i]])[0], filled[i], atol=1e-8)
        assert_allclose(fit.predict(X[[i]]), predicted[i], atol=1e-8)


@pytest.mark.parametrize("model", MODELS)
@few
@given(problems, generators)
def test_predictions_follow_a_shift_and_a_scale(model, problem, rng):
    X, y, p = problem.X, problem.y, len(problem.coef)
    moved, unit = (X + rng.normal(0, 100, p)) * 10 ** rng.uniform(-8, 8, p), rng.lognormal(0, 8)
    ours = nanlasso.fit(moved, unit * (y + 100), covariates=model(), tol=1e-10)
    plain = nanlasso.fit(X, y, covariates=model(), tol=1e-10)
    assert_allclose(ours.predict(moved) / unit - 100, plain.predict(X), atol=1e-3)


@pytest.mark.parametrize("model", [Independent, Dense, Factor])
@few
@given(problems, generators)
def test_predictions_follow_the_order_of_rows_and_columns(model, problem, rng):
    rows, columns = map(rng.permutation, problem.X.shape)
    options = {"covariates": model(), "alpha": 0.1, "tol": 1e-10}
    shuffled = problem.X[rows][:, columns]
    ours = nanlasso.fit(shuffled, problem.y[rows], **options).predict(shuffled)
    plain = nanlasso.fit(problem.X, problem.y, **options).predict(problem.X)
    assert_allclose(ours, plain[rows], atol=1e-3)
