import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Lasso
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import nanlasso
from nanlasso import covariates, simulate
from nanlasso.sklearn import ConditionalImputer, ImputedLasso, ImputedLassoCV, ImputedSqrtLasso

PROBLEM = simulate.regression(120, simulate.ar1(6))
X, y = PROBLEM.X, PROBLEM.y
FRAME = pd.DataFrame(X, columns=list("abcdef"), index=range(5, 125)).assign(
    hue=["r", "g", "b", None] * 30
)


@estimator_checks.parametrize_with_checks(
    [ConditionalImputer(), ImputedLasso(), ImputedLassoCV(), ImputedSqrtLasso()]
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
    ],
)
def test_scikit_learns_checks_of_output_names(check):
    check("ConditionalImputer", ConditionalImputer())


@pytest.mark.parametrize(
    ("estimator", "options"),
    [
        (ImputedLasso(0.1, l1_ratio=0.5), {"alpha": 0.1, "l1_ratio": 0.5}),
        (ImputedLassoCV(rule="1se", cv=3), {"rule": "1se", "cv": 3}),
        (ImputedSqrtLasso(), {"method": "sqrt"}),
    ],
)
def test_estimators_give_what_fit_gives(estimator, options):
    expected = nanlasso.fit(FRAME, y, **options)
    assert_array_equal(estimator.fit(FRAME, y).coef_, expected.coef)
    assert_array_equal(estimator.predict(FRAME.iloc[:, ::-1]), expected.predict(FRAME))
    assert estimator.feature_names_in_.tolist() == list(FRAME)


def test_masks_and_markers_are_gaps():
    expected = ImputedLasso(0.1).fit(X, y).predict(X)
    masked = np.ma.array(PROBLEM.complete, mask=np.isnan(X))
    marked = pd.DataFrame(X).astype("Float64").to_numpy(dtype=object)
    for form in (masked, masked.tolist(), marked):
        assert_allclose(ImputedLasso(0.1).fit(form, y).predict(form), expected)


def test_a_pipeline_of_the_parts_equals_the_whole():
    parts = make_pipeline(ConditionalImputer(), StandardScaler(), Lasso(0.1, tol=1e-12))
    parts.set_output(transform="pandas").fit(FRAME, y)
    whole = ImputedLasso(0.1, tol=1e-12).fit(FRAME, y)
    assert_allclose(parts.predict(FRAME), whole.predict(FRAME), atol=1e-5)
    imputed = parts[0].transform(FRAME)
    assert tuple(imputed) == whole.result_.feature_names
    assert imputed.index.equals(FRAME.index)


def test_a_grid_search_over_penalties_and_covariate_models():
    grid = {"alpha": [0.05, 50], "covariates": [covariates.Independent(), covariates.AR1()]}
    search = GridSearchCV(ImputedLasso(), grid, cv=GroupKFold(3), error_score="raise")
    best = search.fit(X, y, groups=np.arange(120) // 4).best_params_
    assert best["alpha"] == 0.05
    assert isinstance(best["covariates"], covariates.AR1)
    assert not best["covariates"].fitted
