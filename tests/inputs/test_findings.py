"""Ambiguous data is named, and ordinary data is not."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from nanlasso._inputs.findings import leave_empty, report, review, review_new_rows
from nanlasso._inputs.parsed import Table
from nanlasso._util.warn import DataWarning

N = 600
RNG = np.random.default_rng(0)
COLUMNS = {
    "normal": RNG.normal(size=N),
    "log intensity": RNG.normal(25, 2, N),
    "age": RNG.integers(18, 86, N).astype(float),
    "item": RNG.integers(1, 6, N).astype(float),
    "genotype": RNG.binomial(2, 0.3, N).astype(float),
    "count": RNG.poisson(4, N).astype(float),
    "income": RNG.lognormal(10, 1, N),
}
CLEAN = pd.DataFrame(COLUMNS)


def findings_of(X, y=None):
    return review(Table.read(X), y)[1]


def with_code(column, code, count):
    X = CLEAN.copy()
    X.loc[200 : 199 + count, column] = code
    return X


CODES = [
    ("normal", -999, 1),
    ("normal", -999.25, 4),
    ("normal", 9999, 400),
    ("normal", -99, 1),
    ("normal", -9, 20),
    ("normal", 1e30, 1),
    ("normal", 123456, 1),
    ("normal", -9, 1),
    ("log intensity", 0, 1),
    ("log intensity", 0, 200),
    ("age", -2147483648, 1),
    ("age", 999, 2),
    ("age", -1, 30),
    ("item", 9, 12),
    ("item", 99, 1),
    ("genotype", -9, 1),
    ("genotype", 9, 5),
    ("count", 65535, 1),
    ("count", -9, 2),
    ("income", -1, 1),
    ("income", -999, 1),
    ("income", 9999999, 6),
]


@pytest.mark.parametrize(("column", "code", "count"), CODES)
def test_a_gap_code_is_named_in_x_in_y_and_in_new_rows(column, code, count):
    X = with_code(column, code, count)
    schema = review(Table.read(CLEAN))[0].schema
    for findings, place in [
        (findings_of(X), f"column {column!r}"),
        (findings_of(CLEAN, X[column].to_numpy()), "y"),
        (review_new_rows(Table.read(X, schema)), f"column {column!r}"),
    ]:
        (finding,) = findings
        assert f"{code:.10g} in {place} ({count} row" in finding
        assert "NaN" in finding


@pytest.mark.parametrize(
    ("column", "value", "count"), [("normal", 100, 1), ("normal", -70, 1), ("age", -200, 20)]
)
def test_a_value_that_is_no_known_code(column, value, count):
    (finding,) = findings_of(with_code(column, value, count))
    assert f"{value} in column {column!r} ({count} row" in finding


def test_several_codes_in_one_column_and_one_code_in_many():
    X = with_code("age", -9, 5)
    X.loc[:2, "age"], X.loc[3:4, "age"], X.loc[9, "normal"] = -8, 999, 999
    found = "\n".join(findings_of(X.astype(np.float32)))
    for part in ("-9 in column 'age' (5", "-8 in column 'age' (3", "'age' (2", "'normal' (1"):
        assert part in found
    (finding,) = findings_of(np.where(RNG.random((N, 50)) < 0.1, 0, RNG.normal(25, 2, (N, 50))))
    assert "and 45 more" in finding


def test_a_code_in_training_is_still_a_code_in_one_new_row():
    X = with_code("normal", -999, 9)
    row = Table.read(X.iloc[200], review(Table.read(X))[0].schema)
    assert "-999 in column 'normal' (1 row" in review_new_rows(row)[0]
    assert not review_new_rows(row, used=np.array([1, 2]))


@pytest.mark.parametrize("n", [60, 300, 3000])
def test_skewed_discrete_and_zero_inflated_columns_are_quiet(n):
    rng, size = np.random.default_rng(n), (2 * n, 40)
    X = np.hstack(
        [
            rng.lognormal(0, 1.5, size),
            rng.standard_t(3, size),
            rng.poisson(rng.lognormal(0, 1.5, 40), size),
            rng.gamma(2, 10, size) * (rng.random(size) < rng.random(40)),
            rng.normal(20, 7, size).round(),
            rng.binomial(2, rng.random(40), size) - 1,
            rng.normal(size=size).clip(-1, 1),
        ]
    )
    X[rng.random(X.shape) < 0.2] = np.nan
    table, findings = review(Table.read(X[:n]))
    assert not findings
    assert not review_new_rows(Table.read(X[:n], table.schema))


@pytest.mark.parametrize("row", [0, 77, N])
@pytest.mark.parametrize("missing", [0, 0.2])
def test_a_row_of_totals_is_named(row, missing):
    X = CLEAN.to_numpy()
    hidden = np.where(RNG.random(X.shape) < missing, np.nan, X)
    for totals in (X.sum(axis=0), np.nansum(hidden, axis=0)):
        (finding,) = findings_of(np.insert(hidden, row, totals, axis=0).round(2))
        assert finding.startswith(f"Row {row}")
        assert "totals" in finding


def levels(*counts, dtype=None):
    return pd.DataFrame({"k": pd.Series([x for x, n in counts for _ in range(n)], dtype=dtype)})


@pytest.mark.parametrize("mark", ["nan", "NA", "./.", "N/A", "?", "<NA>", "NULL", "None", "#N/A"])
def test_a_gap_mark_among_levels(mark):
    (finding,) = findings_of(levels(("a", 9), ("b", 9), (mark, 3)))
    assert f"'k' has {mark!r} (3 rows)" in finding


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (
            levels(("0", 30), ("1", 30), ("UNK", 2), ("REF", 1), ("DK", 1)),
            "'UNK' (2 rows)",
        ),
        (levels(("Bath", 30), ("BATH", 2), ("Bath.", 1), ("York", 9)), "'Bath.' (1 row)"),
        (levels(("St. Ives", 3), ("st ives", 2)), "'st ives' (2 rows)"),
        (levels(("Zürich", 3), ("Zurich", 2)), "'Zurich' (2 rows)"),
        (levels(("York", 3), ("<b>York</b>", 2), ("York\0", 1)), "'York\\x00' (1 row)"),
        (levels(("M", 3), ("m", 2), ("F", 4)), "'m' (2 rows)"),
        (levels(*((k, 2) for k in range(19, 89)), ("89+", 3), dtype="category"), "71 indicators"),
        (levels(*((k / 4, 1) for k in range(30)), dtype="category"), "30 indicators"),
    ],
)
def test_levels_that_are_not_what_they_seem(X, cause):
    (finding,) = findings_of(X)
    assert cause in finding


@pytest.mark.parametrize(
    "names",
    [
        ["AA", "Aa", "aa"],
        ["A+", "A-", "A", "AB+"],
        ["+", "-"],
        ["None", "Mild", "Severe"],
        ["none", "one"],
        ["Na", "K"],
        ["0", "1", "2", "3+"],
        ["1.5", "15", "1-5"],
        list(range(100, 160)),
    ],
)
def test_ordinary_levels_are_quiet(names):
    assert not findings_of(levels(*((name, 5) for name in names), dtype="category"))


def test_recoded_levels_in_new_rows():
    schema = Table.read(levels(("yes", 5), ("no", 5))).schema

    def found(*counts, schema=schema):
        return "".join(review_new_rows(Table.read(levels(*counts), schema)))

    assert "'Yes' (1 row)" in found(("Yes", 1), ("no", 99))
    assert "'oui' (40 rows)" in found(("oui", 40), ("no", 60))
    assert not found(("maybe", 2), ("no", 98))
    assert not found(("NA", 50), ("no", 50))
    postal = Table.read(levels(("01234", 5), ("94110", 5))).schema
    assert "It knows '01234'" in found((1234, 1), (94110, 20), schema=postal)


def test_an_empty_column_is_left_missing():
    table = review(Table.read(CLEAN.assign(age=np.nan)))[0]
    completed = np.nan_to_num(table.values)
    assert "'age'" in leave_empty(completed, table)[0]
    assert_array_equal(completed, table.values)


def test_one_warning_points_at_the_callers_line():
    with pytest.warns(DataWarning, match="one\ntwo") as caught:
        report(["one", "two"])
    assert [warning.filename for warning in caught] == [__file__]
