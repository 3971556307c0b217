import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone, config_context
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import Lasso
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import nanlasso
from nanlasso import covariates, simulate
from nanlasso.sklearn import (
    ConditionalImputer,
    ImputedLasso,
    ImputedLassoCV,
    ImputedLogisticCV,
    ImputedSqrtLasso,
)

PROBLEM = simulate.regression(120, simulate.ar1(6))
X, y = PROBLEM.X, PROBLEM.y
FRAME = pd.DataFrame(X, columns=list("abcdef"), index=range(5, 125)).assign(
    hue=["r", "g", "b", None] * 30
)


@estimator_checks.parametrize_with_checks(
    [
        ConditionalImputer(),
        ImputedLasso(),
        ImputedLassoCV(),
        ImputedSqrtLasso(),
        ImputedLogisticCV(),
    ]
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


def test_a_grid_over_a_covariate_models_arguments():
    given = covariates.Factor()
    pipeline = make_pipeline(ImputedLasso(0.1, covariates=given))
    search = GridSearchCV(pipeline, {"imputedlasso__covariates__rank": [1, 2]}, error_score="raise")
    scores = search.fit(X, y).cv_results_["mean_test_score"]
    for rank, score in zip([1, 2], scores, strict=True):
        one = ImputedLasso(0.1, covariates=covariates.Factor(rank))
        assert score == pytest.approx(cross_val_score(one, X, y).mean())
    assert given.rank is None
    with pytest.raises(ValueError, match="no parameter 'rank'"):
        ImputedLasso().set_params(covariates__rank=2)


def test_a_fitted_covariate_model_survives_cloning():
    estimator = clone(ImputedLasso(covariates=covariates.Dense().fit(X)))
    assert estimator.set_params(**estimator.get_params()).covariates.fitted


def test_columns_without_text_names_in_a_column_transformer():
    steps = ColumnTransformer([("fill", ConditionalImputer(), [1, 3])]).fit(pd.DataFrame(X))
    assert not hasattr(steps.named_transformers_["fill"], "feature_names_in_")
    assert steps.get_feature_names_out().tolist() == ["fill__x1", "fill__x3"]
    imputer = ConditionalImputer().fit(FRAME).fit(FRAME[["a", "hue"]].set_axis([0, 1], axis=1))
    assert imputer.get_feature_names_out().tolist() == ["x0", "x1=b", "x1=g", "x1=r"]


def test_a_selector_keeps_or_drops_a_category_whole():
    frame = FRAME[["hue", "a", "f"]].assign(noise=["u", "v", "w", "u", "w"] * 24)
    target = 3 * (frame["hue"] == "g") + frame["f"].fillna(0)
    selector = SelectFromModel(ImputedLasso(0.3)).fit(frame, target)
    assert selector.get_feature_names_out().tolist() == ["hue", "f"]
    assert selector.transform(frame).shape == (120, 2)
    assert selector.estimator_.coef_.shape == (8,)


def test_groups_are_routed_without_a_request():
    groups = np.arange(120) // 4
    with config_context(enable_metadata_routing=True):
        routed = make_pipeline(ImputedLassoCV(cv=GroupKFold(3))).fit(X, y, groups=groups)
    assert_array_equal(routed[0].coef_, nanlasso.fit(X, y, cv=GroupKFold(3), groups=groups).coef)


def test_the_imputer_fills_an_empty_column_with_zeros():
    with pytest.warns(nanlasso.DataWarning, match="filled with 0: 'x2'") as caught:
        filled = make_pipeline(ConditionalImputer()).fit_transform(np.insert(X, 2, np.nan, axis=1))
    assert [warning.filename for warning in caught] == [__file__]
    assert not filled[:, 2].any()


@pytest.mark.parametrize("labels", [[False, True], [3, 10], ["ill", "well"]])
def test_the_classifier_gives_what_fit_gives(labels):
    second = y > np.median(y)
    target = pd.Categorical(np.array(labels)[second.astype(int)], categories=labels[::-1])
    classifier, expected = ImputedLogisticCV().fit(FRAME, target), nanlasso.fit(FRAME, second)
    assert classifier.classes_.tolist() == labels
    assert_allclose(classifier.coef_, [expected.coef])
    assert_allclose(classifier.predict_proba(FRAME)[:, 1], expected.predict(FRAME))
    assert classifier.score(FRAME, target) == np.mean((expected.predict(FRAME) > 0.5) == second)


def test_a_regressor_keeps_squared_error_for_a_binary_response():
    assert ImputedLassoCV().fit(X, y > 0).result_.family == "gaussian"
