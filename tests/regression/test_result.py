import dataclasses
import pickle
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nanlasso
from nanlasso import simulate
from nanlasso._regression import result as _model

NAMES = ["a<b>&", "$x_1$", "_z", *"defghij"]


@pytest.fixture(scope="module")
def data():
    problem = simulate.regression(200, simulate.ar1(10), sparsity=3)
    return pd.DataFrame(problem.X, columns=NAMES), problem.y


@pytest.fixture(scope="module")
def fit(data):
    return nanlasso.fit(*data)


def test_predict_is_the_linear_model_of_the_imputed_rows(fit, data, monkeypatch):
    X = data[0]
    expected = fit.covariates.impute(X).to_numpy() @ fit.coef + fit.intercept
    monkeypatch.setattr(_model, "PREDICT_ENTRIES", 70)
    for form in (X, X.iloc[:, ::-1], X.assign(note="text"), X.to_numpy()):
        assert_allclose(fit.predict(form), expected, atol=1e-10)
    for row in (X.iloc[3], X.iloc[[3]], X.iloc[3].to_numpy(), X.iloc[3].tolist()):
        assert_allclose(fit.predict(row), expected[[3]], atol=1e-10)


def test_a_fit_that_selects_nothing_predicts_its_intercept(fit, data):
    empty = dataclasses.replace(fit, coef=np.zeros(10))
    assert_array_equal(empty.predict(data[0]), np.full(200, fit.intercept))
    assert "0 of 10 columns selected" in str(empty)


def test_the_table_ranks_selected_columns_by_standardised_effect(fit, data):
    table = pd.DataFrame(fit.table()).set_index("column")
    assert table.loc["(intercept)", "coef"] == fit.intercept
    table = table.iloc[:-1]
    assert set(table.index) == set(fit.selected_names)
    assert set(table.index[:3]) == set(NAMES[:3])
    assert table["per_sd"].abs().is_monotonic_decreasing
    assert_allclose(table["missing"], data[0].isna().mean()[table.index])
    assert_array_equal(table["coef"], pd.Series(fit.coef, NAMES)[table.index])


def test_text_and_html_hold_the_same_facts_with_names_as_typed(fit, data):
    html = " ".join(ElementTree.fromstring(fit._repr_html_()).itertext())
    facts = [
        *NAMES[:3],
        f"{fit.coef[0]:.4g}",
        f"{data[0].iloc[:, 0].isna().mean():.1%}",
        "200 used",
        fit.covariates.describe(),
        f"alpha = {fit.alpha:.4g}",
        f"{fit.cv.error:.4g}",
    ]
    for fact in facts:
        assert fact in str(fit)
        assert fact in html


def test_the_summary_tells_what_was_left_out_or_went_wrong(fit):
    summary = dataclasses.replace(
        fit, n_rows_used=190, n_rows_without_response=7, converged=False, refit="relaxed"
    ).summary(max_rows=1)
    assert "190 used of 200 (7 without a response, 3 of zero weight)" in summary
    assert "did not converge" in summary
    assert "relaxed" in summary
    assert f"and {len(fit.selected) - 1} smaller" in summary


def test_a_fit_pickles(fit, data):
    assert_array_equal(pickle.loads(pickle.dumps(fit)).predict(data[0]), fit.predict(data[0]))


def test_extras_load_only_on_use():
    script = """
import sys, nanlasso
problem = nanlasso.simulate.regression(30, 4)
str(nanlasso.fit(problem.X, problem.y))
assert not {"narwhals", "pandas", "sklearn", "matplotlib", "tqdm", "dask"} & set(sys.modules)
assert nanlasso.plot.path and nanlasso.sklearn.ImputedLasso
"""
    subprocess.run([sys.executable, "-c", script], check=True)
