"""Every public call that imputes gives one warning for ambiguous data, at the caller's line."""

import warnings

import numpy as np
import pandas as pd
import pytest

import nanlasso
from nanlasso import DataWarning, simulate
from nanlasso.covariates import Dense
from nanlasso.sklearn import ConditionalImputer, ImputedLasso, ImputedLassoCV, ImputedLogisticCV

PROBLEM = simulate.regression(150, simulate.ar1(4), observed_fraction=0.9, sparsity=4)
CLEAN = pd.DataFrame(PROBLEM.X, columns=list("abcd")).assign(smokes=["yes", "no", "no"] * 50)
Y = PROBLEM.y + 5 * (CLEAN["smokes"] == "yes")
ILL = Y.gt(Y.median())

REGRESSIONS = {
    "fit": nanlasso.fit,
    "infer": nanlasso.infer,
    "draw": lambda X, y: nanlasso.draw(X, y, n_draws=2),
    "stability": lambda X, y: nanlasso.stability_selection(X, y, n_subsamples=4),
    "ImputedLasso": lambda X, y: ImputedLasso(0.1).fit(X, y),
    "ImputedLassoCV": lambda X, y: ImputedLassoCV().fit(X, y),
}
CALLS = REGRESSIONS | {
    "logistic": lambda X, y: nanlasso.fit(X, ILL),
    "ImputedLogisticCV": lambda X, y: ImputedLogisticCV().fit(X, ILL),
    "impute": lambda X, y: nanlasso.impute(X),
    "model": lambda X, y: Dense().fit(X),
    "ConditionalImputer": lambda X, y: ConditionalImputer().fit_transform(X),
}
PREDICTORS = {
    "predict": lambda X: nanlasso.fit(X, Y).predict,
    "linear_predictor": lambda X: nanlasso.fit(X, ILL).linear_predictor,
    "model": lambda X: Dense().fit(X).impute,
    "conditional_std": lambda X: Dense().fit(X).conditional_std,
    "ConditionalImputer": lambda X: ConditionalImputer().fit(X).transform,
    "ImputedLasso": lambda X: ImputedLasso(0.01).fit(X, Y).predict,
    "ImputedLogisticCV": lambda X: ImputedLogisticCV().fit(X, ILL).predict_proba,
}


def each(calls):
    return pytest.mark.parametrize("call", calls.values(), ids=calls)


def warned(call, *arguments):
    """The call's result, and its one warning."""
    with pytest.warns(DataWarning) as caught:
        result = call(*arguments)
    assert [warning.filename for warning in caught] == [__file__]
    return result, str(caught[0].message)


def spoiled(level):
    X = CLEAN.copy()
    X.loc[7, "b"], X.loc[:2, "smokes"] = -999, level
    return X


@each(CALLS)
def test_all_findings_come_in_one_warning(call):
    call(CLEAN, Y)
    _, message = warned(call, spoiled("NA"), Y)
    assert "-999 in column 'b' (1 row" in message
    assert "'smokes' has 'NA' (3 rows)" in message


@each(REGRESSIONS)
def test_a_code_in_the_response(call):
    assert "-999 in y (2 rows" in warned(call, CLEAN, Y.mask(Y.index < 2, -999))[1]


@each(PREDICTORS)
def test_new_rows(call):
    predict, X = call(CLEAN), spoiled("Yes")
    _, message = warned(predict, X)
    assert "-999 in column 'b' (1 row" in message
    assert "'smokes' holds 'Yes' (3 rows)" in message
    assert "-999" in warned(predict, X[7:8])[1]


def test_the_summary_and_a_saved_fit_keep_the_findings(tmp_path):
    fit, _ = warned(nanlasso.fit, spoiled("no"), Y)
    fit.save(tmp_path / "fit.npz")
    for each_fit in (fit, nanlasso.load(tmp_path / "fit.npz")):
        assert "-999 in column 'b'" in " ".join(each_fit.summary().split())
        assert "-999" in warned(each_fit.predict, CLEAN.assign(a=-999))[1]


def test_a_row_of_totals():
    X = CLEAN[list("abcd")] + 10
    X.loc[150] = X.sum()
    assert "Row 150, the last," in warned(nanlasso.fit, X, [*Y, Y.sum()])[1]


def test_an_empty_column_stays_missing():
    X = CLEAN.assign(head=np.nan)
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        model = Dense().fit(X)
    for call in (nanlasso.impute, model.impute, lambda X: nanlasso.draw(X, n_draws=2)[0]):
        filled, message = warned(call, X)
        assert "'head'" in message
        assert filled.isna().sum().to_dict() == dict.fromkeys(CLEAN, 0) | {"head": 150}


@each(REGRESSIONS)
def test_labels_are_not_regressed_as_numbers(call):
    with pytest.raises(ValueError, match=r"3 (labels|different values)"):
        call(CLEAN, pd.Categorical([10, 20, 30] * 50))


def test_text_beyond_a_limit_is_imputed_beyond_it_by_every_call():
    X = pd.DataFrame(PROBLEM.complete, columns=list("abcd"))
    low = (X["a"] < -0.5).to_numpy()
    X["a"] = X["a"].astype(object).mask(low, "<-0.5")
    for table in (X, X.to_numpy()):
        for filled in (
            nanlasso.impute(table),
            nanlasso.draw(table, n_draws=2)[0],
            Dense().fit(table).impute(table),
            Dense().fit(PROBLEM.complete).impute(table),
            ConditionalImputer().fit(table).transform(table),
        ):
            assert np.asarray(filled)[low, 0].max() <= -0.5
        fit = ImputedLasso(0.01).fit(table, PROBLEM.y)
        expected = np.asarray(fit.covariates_.impute(table)) @ fit.coef_ + fit.intercept_
        np.testing.assert_allclose(fit.predict(table), expected)
