"""Each kind of input, at every public call that takes it."""

import warnings
from functools import cache

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import nanlasso
from nanlasso import simulate
from nanlasso.covariates import AR1, Auto, Dense, Factor, Gaussian, Graph, Independent
from nanlasso.sklearn import (
    ConditionalImputer,
    ImputedLasso,
    ImputedLassoCV,
    ImputedLogisticCV,
    ImputedSqrtLasso,
)

N, P = 60, 6
NAMES = list("abcdef")
RAW = {"standardize": False, "covariates": Independent()}
# Eighths are exact in float32, and after a shift of 1e9.
FULL = np.round(8 * simulate.ar1(P).sample(N)) / 8
GAPPY = simulate.hide(FULL, simulate.mcar_mask(FULL.shape, 0.8))
Y = np.round(8 * simulate.response(FULL, [2, 0, -1, 0, 0, 1])) / 8

MODELS = {
    "Auto": lambda p: Auto(),
    "Independent": lambda p: Independent(),
    "AR1": lambda p: AR1(),
    "learned": lambda p: Graph(),
    "given": lambda p: Graph(np.eye(p, k=1)),
    "plugin": lambda p: Graph(np.eye(p, k=1), estimator="plugin"),
    "Dense": lambda p: Dense(),
    "Factor": lambda p: Factor(),
    "Gaussian": lambda p: Gaussian(covariance=np.eye(p) + 1),
}
# Each of these gives one number for each column.
SOLVERS = {
    "lasso": lambda X, y, **options: nanlasso.lasso(X, y, 0.1, **options).coef,
    "sqrt_lasso": lambda X, y, **options: nanlasso.sqrt_lasso(X, y, **options).coef,
    "lasso_path": lambda X, y, **options: nanlasso.lasso_path(X, y, **options).coefs[30],
}
FITS = {
    "fit": lambda X, y, **options: nanlasso.fit(X, y, **options).coef,
    "fit sqrt": lambda X, y: nanlasso.fit(X, y, method="sqrt").coef,
    "fit debias": lambda X, y: nanlasso.fit(X, y, debias=True).coef,
    "stability": lambda X, y: nanlasso.stability_selection(X, y, n_subsamples=10).frequencies,
    "infer": lambda X, y: nanlasso.infer(X, y).estimate,
    "ImputedLasso": lambda X, y: ImputedLasso(0.1).fit(X, y).coef_,
    "ImputedLassoCV": lambda X, y: ImputedLassoCV().fit(X, y).coef_,
    "ImputedSqrtLasso": lambda X, y: ImputedSqrtLasso().fit(X, y).coef_,
}
IMPUTERS = {
    "impute": lambda X, y: nanlasso.impute(X),
    "ConditionalImputer": lambda X, y: ConditionalImputer().fit_transform(X),
} | {name: lambda X, y, make=make: make(P).fit(X).impute(X) for name, make in MODELS.items()}
REGRESSIONS = SOLVERS | FITS
# These have responses of their own.
ILL, COUNTS = Y > 0, np.round(np.exp(Y / 3))
TIMES = np.column_stack([np.exp(-Y), np.arange(N) % 4 > 0])
FAMILIES = {
    "logistic": lambda X, y: nanlasso.fit(X, ILL).coef,
    "poisson": lambda X, y: nanlasso.fit(X, COUNTS, family="poisson", alpha=0.05).coef,
    "cox": lambda X, y: nanlasso.fit(X, TIMES, family="cox", alpha=0.05).coef,
    "ImputedLogisticCV": lambda X, y: ImputedLogisticCV().fit(X, ILL).coef_[0],
}
CALLS = REGRESSIONS | IMPUTERS | FAMILIES
# Each of these learns from a table, and gives a function of new rows.
PREDICTORS = {
    "predict": lambda X: nanlasso.fit(X, Y).predict,
    "probability": lambda X: nanlasso.fit(X, ILL).predict,
    "conditional_std": lambda X: Dense().fit(X).conditional_std,
    "ConditionalImputer": lambda X: ConditionalImputer().fit(X).transform,
    "ImputedLasso": lambda X: ImputedLasso(0.1).fit(X, Y).predict,
    "ImputedLassoCV": lambda X: ImputedLassoCV().fit(X, Y).predict,
    "ImputedSqrtLasso": lambda X: ImputedSqrtLasso().fit(X, Y).predict,
} | {name: lambda X, make=make: make(P).fit(X).impute for name, make in MODELS.items()}


def table_for(name):
    return FULL if name in SOLVERS else GAPPY


@cache
def clean_result(name):
    return CALLS[name](table_for(name), Y)


def frame(X):
    return pd.DataFrame(X, columns=NAMES)


def numbers(result):
    return np.asarray(result.to_pandas() if isinstance(result, pa.Table) else result, dtype=float)


def assert_close(actual, expected, message="", tolerance=1e-9):
    atol = tolerance * np.abs(expected).max()
    np.testing.assert_allclose(numbers(actual), expected, rtol=0, atol=atol, err_msg=message)


def forms_of(X, folder):
    gaps = np.isnan(X)
    columns = {name: pa.array(x, mask=np.isnan(x)) for name, x in zip(NAMES, X.T, strict=True)}
    np.save(folder / "X.npy", X)
    unaligned = np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)
    with warnings.catch_warnings(action="ignore", category=PendingDeprecationWarning):
        matrix = np.matrix(X)
    return {
        "float32": X.astype(np.float32),
        "float16": X.astype(np.float16),
        "long double": X.astype(np.longdouble),
        "Fortran": np.asfortranarray(X),
        "strided": np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
        "byte-swapped": X.astype(">f8"),
        "unaligned and read-only": unaligned,
        "memory-mapped": np.load(folder / "X.npy", mmap_mode="r"),
        "matrix": matrix,
        "masked": np.ma.array(np.where(gaps, np.inf, X), mask=gaps),
        "masked Dask": da.from_array(np.ma.array(np.where(gaps, 99, X), mask=gaps), name=False),
        "masked rows": list(np.ma.array(np.where(gaps, 99, X), mask=gaps)),
        "lists with None": np.where(gaps, None, X).tolist(),
        "lists with NA": np.where(gaps, pd.NA, X).tolist(),
        "objects with NA": np.where(gaps, pd.NA, X),
        "pandas": frame(X),
        "pandas nullable": frame(X).astype("Float64"),
        "pandas objects": frame(np.where(gaps, None, X)),
        "pandas on Arrow": pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
        "pandas sparse": frame(X).astype(pd.SparseDtype(float)),
        "polars": pl.from_arrow(pa.table(columns)),
        "Arrow": pa.table(columns),
    }


@pytest.mark.parametrize("name", CALLS)
def test_every_form_of_table(name, tmp_path):
    for form, X in forms_of(table_for(name), tmp_path).items():
        assert_close(CALLS[name](X, Y), clean_result(name), form)


@pytest.mark.parametrize("name", PREDICTORS)
def test_every_form_of_new_rows(name, tmp_path):
    for training in (GAPPY, frame(GAPPY)):
        predict = PREDICTORS[name](training)
        expected = predict(GAPPY)
        for form, X in forms_of(GAPPY, tmp_path).items():
            assert_close(predict(X), expected, form)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("dtype", [np.int8, np.uint64, bool])
def test_integers_and_booleans(name, dtype):
    X = np.abs(FULL).astype(dtype)
    gaps = np.isnan(table_for(name))
    expected = CALLS[name](simulate.hide(X, gaps), Y)
    assert_close(CALLS[name](np.ma.array(X, mask=gaps), Y), expected)


@pytest.mark.parametrize("name", REGRESSIONS)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
def test_every_form_of_response(name):
    columns = [Y[:, None], pd.DataFrame(Y), pl.DataFrame(Y), pa.table({"y": Y})]
    vectors = [pd.Series(Y, dtype="Float32"), pl.Series(Y), pa.array(Y), tuple(Y), Y.astype(">f4")]
    for y in [*columns, *vectors, np.ma.array(Y)]:
        assert_close(CALLS[name](table_for(name), y), clean_result(name), repr(type(y)))


@pytest.mark.parametrize("name", CALLS)
def test_the_callers_arrays_are_not_changed_or_returned(name):
    X, y = table_for(name).copy(), Y.copy()
    assert not np.shares_memory(CALLS[name](X, y), X)
    assert (X.tobytes(), y.tobytes()) == (table_for(name).tobytes(), Y.tobytes())


def changed(array, place, value):
    array = array.astype(object if isinstance(value, str) else float)
    array[place] = value
    return array


BAD_TABLES = [
    (changed(FULL, (7, 2), -np.inf), "infinity in row 7, column 2"),
    (FULL + 1j, "(?i)complex"),
    (frame(changed(FULL, (7, 2), "?")), r"(?s)'c'.*'\?'"),
    (FULL[:0], "0 (rows|sample)"),
    (FULL[:, :0], "0 (columns|feature)"),
    (FULL[None], r"2-D|dim 3"),
    ([[1.0] * P, [1.0]], "equal length|inhomogeneous"),
    (np.broadcast_to(0.0, (2**31, P)), "2,147,483,647"),
    (None, "2-D|2D"),
    (changed(FULL, (7, 2), "?").tolist(), r"'x2'.*'\?' in row 7"),
]


@pytest.mark.parametrize("name", CALLS)
def test_bad_tables_are_refused(name):
    for X, message in BAD_TABLES:
        with pytest.raises((TypeError, ValueError), match=message):
            CALLS[name](X, Y)


@pytest.mark.parametrize("name", PREDICTORS)
def test_bad_new_rows_are_refused(name):
    predict = PREDICTORS[name](frame(GAPPY))
    for X, message in [
        (changed(FULL, (7, 2), np.inf), "infinity in row 7, column 'c'"),
        (frame(FULL).drop(columns="e"), "'e'"),
        (FULL[:, :-1], "5 columns"),
        *BAD_TABLES[1:5],
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            predict(X)


@pytest.mark.parametrize("name", REGRESSIONS)
def test_bad_responses_are_refused(name):
    for y, message in [
        (Y[1:], "59 values"),
        (changed(Y, 7, np.inf), "infinity in row 7"),
        (changed(Y, 7, "?"), r"'\?'"),
        (Y + 1j, "complex"),
        (np.column_stack([Y, Y]), r"\(60, 2\)"),
        (pd.Series(Y)[::-1], "indexes"),
        (np.full(N, np.nan), "missing"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            CALLS[name](frame(table_for(name)), y)


@pytest.mark.parametrize("name", SOLVERS)
def test_solvers_send_every_form_of_gap_to_fit(name, tmp_path):
    for X in forms_of(GAPPY, tmp_path).values():
        with pytest.raises(ValueError, match=r"nanlasso\.fit"):
            CALLS[name](X, Y)
    with pytest.raises(ValueError, match=r"nanlasso\.fit"):
        CALLS[name](FULL, np.ma.array(Y, mask=Y > 0))


@pytest.mark.parametrize("name", FITS)
def test_every_form_of_missing_response(name):
    results, gaps = [], np.arange(N) < 5
    for y in (changed(Y, gaps, np.nan), np.ma.array(Y, mask=gaps), np.where(gaps, None, Y)):
        with pytest.warns(UserWarning, match="missing in 5 rows") as caught:
            results.append(CALLS[name](GAPPY, y))
        assert len(caught) == 1
        assert_close(results[-1], results[0])


@pytest.mark.parametrize("name", PREDICTORS)
def test_a_batch_equals_its_rows_in_any_order_of_columns(name):
    rows = frame(changed(GAPPY, 3, np.nan))
    predict = PREDICTORS[name](frame(GAPPY))
    batch = numbers(predict(rows))
    for i in range(6):
        nullable = rows.astype("Float64").astype(object).iloc[i]
        for row in (rows.iloc[i], rows[i : i + 1], rows.to_numpy()[i], [*rows.iloc[i]], nullable):
            assert_close(numbers(predict(row)).ravel(), batch[i].ravel())
    shuffled = predict(rows[NAMES[::-1]])
    assert_close(shuffled[NAMES] if isinstance(shuffled, pd.DataFrame) else shuffled, batch)


@pytest.mark.parametrize("name", ["predict", "ImputedLasso", "AR1"])
def test_named_tuples_are_matched_by_name(name):
    predict = PREDICTORS[name](frame(GAPPY))
    rows = frame(GAPPY)[NAMES[::-1]]
    tuples, expected = list(rows.itertuples(index=False)), numbers(predict(rows))
    assert_close(predict(tuples), expected)
    assert_close(predict(tuples[1]).ravel(), expected[1].ravel())
    with pytest.raises(TypeError, match="is a dict"):
        predict(tuples[1]._asdict())


@pytest.mark.parametrize("name", [name for name in PREDICTORS if name != "conditional_std"])
def test_one_row_for_a_model_of_unnamed_columns(name):
    predict = PREDICTORS[name](GAPPY)
    batch = predict(GAPPY)
    for row in (GAPPY[1], pd.Series(GAPPY[1]), GAPPY[1].tolist()):
        if name in ("predict", "probability", *MODELS):
            assert_close(numbers(predict(row)).ravel(), batch[1].ravel())
        else:  # as scikit-learn's own checks demand
            with pytest.raises(ValueError, match=r"2D|2-dim"):
                predict(row)


@pytest.mark.parametrize("name", [*REGRESSIONS, *FAMILIES, "impute", "ConditionalImputer"])
@pytest.mark.filterwarnings("ignore:These columns are empty")
def test_idle_columns_keep_their_place_and_move_nothing(name):
    idle = np.full((N, 3), 0.1)
    if name not in SOLVERS:
        idle[:, 0] = idle[1:, 1] = np.nan
    result = CALLS[name](np.hstack([idle, table_for(name)]), Y)
    assert_close(result[..., 3:], clean_result(name), tolerance=1e-6)
    empty = np.nan if name == "impute" else 0
    expected = [empty, 0.1, 0.1] if name in IMPUTERS else 0
    np.testing.assert_array_equal(result[..., :3], np.broadcast_to(expected, result[..., :3].shape))


@pytest.mark.parametrize("name", [name for name in CALLS if name != "Gaussian"])
def test_a_shift_of_1e9_moves_only_the_means(name):
    result = CALLS[name](table_for(name) + 1e9, Y + 1e9) - 1e9 * (name in IMPUTERS)
    assert_close(result, clean_result(name), tolerance=1e-5)


@pytest.mark.parametrize(
    "name", [name for name in [*FITS, *FAMILIES, *IMPUTERS] if name != "Gaussian"]
)
@pytest.mark.parametrize("decades", [8, 200])
def test_results_scale_with_the_columns(name, decades):
    units = np.logspace(-decades, decades, P)
    power = -1 if name in IMPUTERS else 0 if name == "stability" else 1
    assert_close(CALLS[name](GAPPY * units, Y) * units**power, clean_result(name), tolerance=1e-5)


@pytest.mark.parametrize("name", ["sqrt_lasso", "lasso_path", "fit", "fit sqrt", "fit debias"])
@pytest.mark.parametrize("unit", [1e-100, 1e-8, 1e8, 1e100])
def test_results_scale_with_the_response(name, unit):
    assert_close(CALLS[name](table_for(name), Y * unit) / unit, clean_result(name), tolerance=1e-5)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_whose_squares_leave_double_precision_give_no_wrong_answer(name, unit):
    expected = clean_result(name) * unit ** ((name in IMPUTERS) - (name in FAMILIES))
    try:
        result = CALLS[name](table_for(name) * unit, Y * unit)
    except ValueError as error:
        result = str(error)
    if isinstance(result, str):
        assert "Rescale" in result
    elif name not in ("lasso", "ImputedLasso"):  # whose penalty has units
        assert_close(result, expected, tolerance=1e-5)


@pytest.mark.parametrize("unit", [1e-158, 1e-170])
@pytest.mark.parametrize(
    "solve",
    [
        nanlasso.lasso,
        nanlasso.sqrt_lasso,
        lambda X, y, alpha, **options: nanlasso.fit(X, y, alpha=alpha, **RAW, **options),
        lambda X, y, alpha, **options: nanlasso.dask.fit(X, y, alpha=alpha, **RAW, **options),
    ],
)
def test_one_column_whose_square_underflows_is_left_out_only_by_its_penalty(solve, unit):
    X = np.column_stack([FULL[:, 0] * unit, FULL[:, 1:], np.full(N, 0.1)])
    assert_close(solve(X, Y, 0.1).coef, [0, *solve(X[:, 1:], Y, 0.1).coef], tolerance=1e-5)
    assert solve(X[:, 1:], Y, 0).coef[-1] == 0
    for alpha, factor in [(0, None), (1e-180, None), (0.1, np.arange(P + 1))]:
        with pytest.raises(ValueError, match=r"column 0 has values of size.*Rescale"):
            solve(X, Y, alpha, penalty_factor=factor)


def test_a_path_and_its_default_grid_with_such_a_column():
    X = FULL * [1e-170, 1, 1, 1, 1, 1]
    assert not nanlasso.lasso_path(X, Y).coefs[:, 0].any()
    for options in ({"alphas": [1, 0]}, {"penalty_factor": np.arange(P)}):
        with pytest.raises(ValueError, match="column 'a' has values of size"):
            nanlasso.lasso_path(frame(X), Y, **options)


def test_a_coefficient_past_double_precision_is_refused():
    for fit in (nanlasso.fit, nanlasso.dask.fit):
        with pytest.raises(ValueError, match="column 0 is so small"):
            fit(GAPPY * [1e-300, 1, 1, 1, 1, 1], Y * 1e100, covariates=Independent())


def test_dates_as_groups():
    days = pd.date_range("2020", periods=6).repeat(10)
    expected = FITS["fit"](GAPPY, Y, groups=np.arange(N) // 10)
    for groups in (days, days.to_numpy(), pd.Series(days - days[0]), pl.Series(days).dt.date()):
        assert_close(FITS["fit"](GAPPY, Y, groups=groups), expected)
    with pytest.raises(ValueError, match="missing in row 10"):
        nanlasso.fit(GAPPY, Y, groups=days.where(days != days[10]))


def test_scalar_options_as_numpy_gives_them():
    assert nanlasso.lasso(FULL, Y, np.array([[0.5]])).alpha == 0.5
    for alpha in (np.complex64(1j), np.ones(2), "1"):
        with pytest.raises(TypeError, match="alpha must be a number"):
            nanlasso.lasso(FULL, Y, alpha)
    with pytest.raises(ValueError, match="random_state"):
        nanlasso.fit(GAPPY, Y, random_state=-1)
    first, again = (FITS["fit"](GAPPY, Y, random_state=np.random.RandomState(1)) for _ in "ab")
    assert_close(first, again)


def test_labelled_cross_products_must_line_up():
    X = frame(FULL)
    with pytest.raises(ValueError, match="indexes"):
        nanlasso.lasso_path_gram(X.T @ X, (X.T @ Y)[::-1], Y @ Y, N)


@pytest.mark.parametrize("name", REGRESSIONS)
def test_a_constant_response(name):
    assert not CALLS[name](table_for(name), np.full(N, 0.1)).any()


@pytest.mark.parametrize("name", [*SOLVERS, "fit sqrt", "ImputedLasso", *IMPUTERS])
def test_the_order_of_the_rows_does_not_matter(name):
    order = np.random.default_rng(0).permutation(N)
    expected = clean_result(name)[order] if name in IMPUTERS else clean_result(name)
    assert_close(CALLS[name](table_for(name)[order], Y[order]), expected, tolerance=1e-5)


@pytest.mark.parametrize("name", [*SOLVERS, "Independent", "Dense", "Factor", "Gaussian"])
def test_the_order_of_the_columns_does_not_matter(name):
    order = [3, 0, 5, 1, 4, 2]
    result = CALLS[name](table_for(name)[:, order], Y)
    assert_close(result, clean_result(name)[..., order], tolerance=1e-5)


@pytest.mark.parametrize("options", [{}, {"debias": True}, {"method": "sqrt"}], ids=str)
def test_a_fit_on_a_model_free_of_order_follows_its_columns(options):
    order, options = [3, 0, 5, 1, 4, 2], options | {"covariates": Dense()}
    expected = nanlasso.fit(GAPPY, Y, **options).coef[order]
    assert_close(nanlasso.fit(GAPPY[:, order], Y, **options).coef, expected, tolerance=1e-5)


@pytest.mark.parametrize("name", [*SOLVERS, "fit"])
@pytest.mark.parametrize("unit", [1e-320, 1e-200, 1e307])
def test_the_units_of_the_weights_do_not_matter(name, unit):
    weights = np.arange(N) % 3 * 1.0
    expected = CALLS[name](FULL, Y, sample_weight=weights)
    assert_close(CALLS[name](FULL, Y, sample_weight=unit * weights), expected)


@pytest.mark.parametrize("name", [name for name in REGRESSIONS if name != "infer"])
def test_a_categorical_column_is_its_indicators(name):
    levels = np.array(["<b>", "$x$", "a_b"])[np.arange(N) % 3]
    X = frame(FULL).assign(g=pd.Categorical(levels, ["<b>", "$x$", "a_b"]))
    expected = CALLS[name](np.hstack([FULL, np.eye(3)[np.arange(N) % 3]]), Y + np.arange(N) % 3)
    assert_close(CALLS[name](X, Y + np.arange(N) % 3), expected)


@pytest.mark.parametrize("name", CALLS)
def test_a_sparse_matrix_gives_the_dense_result(name):
    # A regression fills a stored NaN with its column's mean, so only the imputers are given any.
    X = np.where(np.abs(FULL) < 0.7, 0, GAPPY if name in IMPUTERS else FULL)
    rows, columns = np.nonzero(X)
    halves = np.tile(X[rows, columns] / 2, 2), (np.tile(rows, 2), np.tile(columns, 2))
    expected = CALLS[name](X, Y)
    for form in (sparse.csr_matrix(X), sparse.dok_array(X), sparse.coo_array(halves, X.shape)):
        assert_close(CALLS[name](form, Y), expected, form.format, tolerance=3e-3)  # the root of tol


def test_draws_from_every_form_of_table(tmp_path):
    expected = nanlasso.draw(GAPPY, Y, n_draws=2)
    for form, X in forms_of(GAPPY, tmp_path).items():
        drawn = nanlasso.draw(X, Y, n_draws=2)[1]
        assert type(drawn) is type(nanlasso.impute(X, Independent())), form
        assert_close(drawn, expected[1], form)
