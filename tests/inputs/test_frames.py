import datetime
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from nanlasso import covariates
from nanlasso._inputs.parsed import Table
from nanlasso._inputs.tables import write_features, write_table

nan = np.nan
DATA = {
    "count": [1, None, 3, 4],
    "hue": ["red", "blue", None, "green"],
    "id": [2**53 + 1, 2, 3, 4],
    "sex": ["m", None, "f", "f"],
    "flag": [True, False, None, True],
}
NAMES = ("count", "hue=blue", "hue=green", "hue=red", "id", "sex=m", "flag")
VALUES = np.array(
    [
        [1, 0, 0, 1, 2.0**53, 1, 1],
        [nan, 1, 0, 0, 2, nan, 0],
        [3, nan, nan, nan, 3, 0, nan],
        [4, 0, 1, 0, 4, 0, 1],
    ]
)
COMPLETED = np.where(np.isnan(VALUES), [2.5, 0.2, 0.5, 0.3, 0, 0.6, 0.75], VALUES)
FILLED = DATA | {
    "count": [1, 2.5, 3, 4],
    "hue": ["red", "blue", "green", "green"],
    "sex": ["m", "m", "f", "f"],
    "flag": [1, 0, 0.75, 1],
}
LIBRARIES = {
    "pandas": pd.DataFrame,
    "pandas objects": lambda data: pd.DataFrame(data, dtype=object).astype({"id": "int64"}),
    "pandas nullable": lambda data: pd.DataFrame(data).convert_dtypes(),
    "pandas on arrow": lambda data: pa.table(data).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas category": lambda data: pd.DataFrame(data).astype({"hue": "category"}),
    "polars": pl.DataFrame,
    "polars category": lambda data: pl.DataFrame(data).cast({"hue": pl.Categorical}),
    "polars enum": lambda data: pl.DataFrame(data).cast({"sex": pl.Enum(["f", "x", "m"])}),
    "arrow": pa.table,
    "arrow dictionary": lambda data: pa.table(
        data | {"hue": pa.array(data["hue"]).dictionary_encode()}
    ),
}
each_form = pytest.mark.parametrize("make", LIBRARIES.values(), ids=LIBRARIES)
each_library = pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
SCHEMA = Table.read(pd.DataFrame(DATA)).schema


def values_and_schema(X):
    table = Table.read(X)
    return table.values, table.schema


def as_dict(frame):
    return frame.to_dict("list") if isinstance(frame, pd.DataFrame) else pa.table(frame).to_pydict()


def type_of(frame, column):
    return frame[column].type if isinstance(frame, pa.Table) else frame[column].dtype


@each_form
def test_every_kind_of_frame_reads_alike(make):
    values, schema = values_and_schema(make(DATA))
    assert schema.feature_names == NAMES
    assert_array_equal(values, VALUES)


@each_form
def test_columns_are_matched_by_name_and_written_back_in_place(make):
    other = {"note": ["a", None, "c", "d"]}
    frame = make(other | dict(reversed(DATA.items())))
    assert_array_equal(Table.read(frame, SCHEMA).values, VALUES)
    written = write_table(COMPLETED, SCHEMA, frame)
    assert type(written) is type(frame)
    assert list(as_dict(written)) == list(as_dict(frame))
    assert {name: as_dict(written)[name] for name in DATA} == FILLED
    for column in ("id", "note", "sex", "hue"):
        assert type_of(written, column) == type_of(frame, column)
    assert_array_equal(Table.read(frame, SCHEMA).values, VALUES)


@each_form
def test_single_rows_read_and_write_as_in_a_batch(make):
    for row in range(4):
        frame = make(DATA)[row : row + 1]
        assert_array_equal(Table.read(frame, SCHEMA).values, VALUES[[row]])
        written = as_dict(write_table(COMPLETED[[row]], SCHEMA, frame))
        assert written == {name: [cells[row]] for name, cells in FILLED.items()}


@each_library
def test_a_row_whose_gaps_leave_it_without_types(make):
    frame = make({name: [None] for name in DATA})
    assert np.isnan(Table.read(frame, SCHEMA).values).all()
    assert as_dict(write_table(COMPLETED[[2]], SCHEMA, frame))["hue"] == ["green"]


def test_a_row_as_a_series_or_a_list():
    row = pd.DataFrame(DATA).iloc[2]
    for form in (row, row[::-1], row.tolist(), row.to_numpy(), pd.Series(row.tolist())):
        assert_array_equal(Table.read(form, SCHEMA).values, VALUES[[2]])
    written = write_table(COMPLETED[[2]], SCHEMA, row[::-1])
    assert list(written.items()) == [(name, FILLED[name][2]) for name in reversed(DATA)]
    with pytest.raises(ValueError, match=r"lacks .* 'hue'"):
        Table.read(row.drop("hue"), SCHEMA)


@given(
    rows=st.lists(
        st.tuples(
            st.none() | st.floats(-1e300, 1e300),
            st.none() | st.integers(-(2**40), 2**40),
            st.none() | st.sampled_from(["a", "b", "c d"]),
        ),
        min_size=1,
        max_size=8,
    ),
    make=st.sampled_from([pd.DataFrame, pl.DataFrame, pa.table]),
)
def test_writing_keeps_what_was_observed_and_fills_the_rest(rows, make):
    data = dict(zip("xyz", map(list, zip(*rows, strict=True)), strict=True))
    values, schema = values_and_schema(make(data))
    written = as_dict(write_table(np.nan_to_num(values), schema, make(data)))
    for name, cells in data.items():
        for before, after in zip(cells, written[name], strict=True):
            assert not pd.isna(after) if before is None else after == before


def test_a_gap_among_intervals_gets_an_interval():
    frame = pd.DataFrame({"age": pd.cut([5, 25, nan], [0, 18, 65])})
    written = write_table(np.ones((1, 1)), Table.read(frame).schema, frame[2:])
    assert written["age"].dtype == frame["age"].dtype
    assert written["age"].tolist() == [pd.Interval(18, 65)]


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(0)
    age = rng.normal(size=300)
    stage = np.array(["a", "b", "c"], dtype=object)[np.digitize(age, [-1, 0.5])]
    stage[::3] = None
    frame = pd.DataFrame({"age": age, "stage": stage})
    return frame, covariates.Dense().fit(frame)


def test_imputed_indicators_are_probabilities(survey):
    frame, model = survey
    chances = model.given(Table.read(frame)).mean()[:, 1:]
    assert chances.min() >= 0
    assert_allclose(chances.sum(axis=1), 1)


def test_conditional_std_has_a_column_for_each_indicator(survey):
    frame, model = survey
    deviations = model.conditional_std(frame)
    assert list(deviations) == ["age", "stage=a", "stage=b", "stage=c"]
    chances = model.given(Table.read(frame)).mean()[:, 1:]
    assert not deviations["age"].any()
    assert_allclose(deviations.iloc[:, 1:], np.sqrt(chances * (1 - chances)), atol=1e-7)


def test_pandas_labels_survive():
    frame = pd.DataFrame([[1.0, nan], [3.0, 4.0]], index=["r", "r"], columns=[7, ("a", "b")])
    for table in (frame, frame.astype({7: int})):
        values, schema = values_and_schema(table)
        pd.testing.assert_frame_equal(
            write_table(np.nan_to_num(values), schema, table), table.fillna(0)
        )


@each_library
def test_one_number_for_each_feature(make):
    written = as_dict(write_features(COMPLETED, SCHEMA, make(DATA)))
    assert written == dict(zip(NAMES, COMPLETED.T.tolist(), strict=True))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_frames_are_not_copied(dtype):
    frame = pd.DataFrame(np.ones((5, 3), dtype))
    assert np.shares_memory(Table.read(frame).values, frame.to_numpy())


@each_library
def test_unseen_levels_and_blanks_are_missing_and_padding_is_ignored(make):
    schema = Table.read(make({"hue": ["b", "a ", "c", "a"]})).schema
    values = Table.read(make({"hue": ["new", "", " a"]}), schema).values
    assert_array_equal(values, [[nan] * 3, [nan] * 3, [1, 0, 0]])
    with pytest.raises(ValueError, match="'hue' of X holds the number 1"):
        Table.read(make({"hue": [1, 0]}), schema)


def test_declared_levels_keep_their_order_and_match_in_any_type():
    frame = pd.DataFrame({"k": pd.Categorical([30, 10, 20], categories=[30, 20, 10, 0])})
    schema = Table.read(frame).schema
    assert schema.feature_names == ("k=30", "k=20", "k=10")
    for cells in ([20.0, 0.0], ["20", "0"]):
        assert_array_equal(
            Table.read(pd.DataFrame({"k": cells}), schema).values, [[0, 1, 0], [nan] * 3]
        )


@each_library
def test_text_that_is_all_numbers_and_other_numeric_types(make):
    data = {"a": ["1.5", None, " -2e1"], "b": [Decimal("0.5"), None, Decimal(2)], "c": [None] * 3}
    assert_array_equal(Table.read(make(data)).values, [[1.5, 0.5, nan], [nan] * 3, [-20, 2, nan]])


@pytest.mark.parametrize(
    "cells",
    [
        ["2009_10", "2011_12", "2013_14"],
        ["0-4", "5-9", "10+"],
        ["02134", "10001", "94110"],
        ["A", "B", "1"],
        ["+", "-", "?"],
    ],
)
def test_words_that_resemble_numbers_are_levels(cells):
    assert Table.read(pd.DataFrame({"k": cells})).schema.n_features == 3


@each_library
@pytest.mark.parametrize(
    ("cells", "error", "cause"),
    [
        (["1.5", "2", "?", "-"], ValueError, r"'\?' in row 2.*na_values='\?'"),
        (["?", "NA", "?", "7"], ValueError, r"'\?' in row 0"),
        (["1,5", "2,5", "1,5"], ValueError, "'1,5'.*decimal="),
        (["$5", "$1,200"], ValueError, r"'\$5'"),
        (["5%", "10%"], ValueError, "'5%'"),
        (["2024-01-31", "2024-02-01"], ValueError, "dates such as '2024-01-31'"),
        ([f"P{i}" for i in range(30)], ValueError, "'P0' with 30 different values"),
        ([datetime.datetime(2024, 1, 1)], TypeError, "dates"),
        ([[1], [2]], TypeError, "one value"),
        ([1.0, np.inf], ValueError, "infinity"),
    ],
)
def test_unreadable_columns_are_named(make, cells, error, cause):
    with pytest.raises(error, match=cause) as caught:
        Table.read(make({"fine": list(range(len(cells))), "odd": cells}))
    assert "'odd'" in str(caught.value)


def test_one_error_names_all_the_unreadable_columns():
    frame = pd.read_csv(io.StringIO("a,b,c,d,e\n1,2,3,4,5\n?,2,?,?,?"))
    with pytest.raises(ValueError, match=r"(?s)'a'.*'c'.*'d'.*'e'"):
        Table.read(frame)


def test_frames_that_cannot_be_read():
    with pytest.raises(ValueError, match="more than one column named 'a'"):
        Table.read(pd.DataFrame([[1, 2]], columns=["a", "a"]))
    with pytest.raises(TypeError, match="collect"):
        Table.read(pl.LazyFrame(DATA))
    with pytest.raises(ValueError, match=r"limit.*'id' has 30,000 levels"):
        Table.read(pd.DataFrame({"id": pd.Categorical(range(30_000))}))


def test_arrow_chunks_may_each_have_their_own_dictionary():
    chunks = [["x", None, "y"] * 10, ["z", "y", None] * 10]
    column = pa.chunked_array([pa.array(chunk).dictionary_encode() for chunk in chunks])
    table = Table.read(pa.table({"hue": column}))
    assert table.schema.feature_names == ("hue=x", "hue=y", "hue=z")
    rows = [[1, 0, 0], [np.nan] * 3, [0, 0, 1], [0, 1, 0]]
    np.testing.assert_array_equal(table.values[[0, 1, 30, 31]], rows)
