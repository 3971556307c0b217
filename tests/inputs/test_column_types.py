"""Arrow, polars and nullable pandas types, on the way in and on the way back."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

import nanlasso
from nanlasso._inputs.arrays import declared_levels, read_column, read_vector
from nanlasso._inputs.parsed import Table
from nanlasso._inputs.splits import read_groups
from nanlasso._inputs.tables import read_response, write_table


def dictionary(codes, levels, ordered=False):
    return pa.DictionaryArray.from_arrays(pa.array(codes, pa.int8()), levels, ordered=ordered)


def on_arrow(table):
    return table.to_pandas(types_mapper=pd.ArrowDtype)


def filled(X, value=0.0):
    table = Table.read(X)
    return write_table(np.nan_to_num(table.values, nan=value), table.schema, X)


VECTORS = {
    "array": lambda a: a,
    "chunks": lambda a: pa.chunked_array([a[:1], a[1:]]),
    "table": lambda a: pa.table({"v": a}),
    "pandas on Arrow": lambda a: on_arrow(pa.table({"v": a}))["v"],
    "pandas": lambda a: a.to_pandas(),
    "pandas array": lambda a: a.to_pandas().array,
    "polars": pl.from_arrow,
}


@pytest.mark.parametrize("make", VECTORS.values(), ids=VECTORS)
def test_nulls_of_a_dictionary_are_missing_and_its_labels_are_not_amounts(make):
    vector = make(dictionary([0, None, 2, 1], ["10", "20", "30"]))
    assert read_column(vector, "y").tolist() == ["10", None, "30", "20"]
    with pytest.raises(ValueError, match="missing in row 1"):
        read_groups(vector, None, 4)
    with pytest.raises(ValueError, match="categorical, with the 3 labels"):
        read_response(vector, None, 4)


@pytest.mark.parametrize("make", [lambda table: table, on_arrow])
@pytest.mark.parametrize("levels", [["low", "mid", "high"], [30, 10, 20]])
def test_an_ordered_dictionary_keeps_its_order(make, levels):
    column = dictionary([2, 1, None, 0], levels, ordered=True)
    X = make(pa.table({"k": pa.chunked_array([column[:2], column[2:]])}))
    (category,) = Table.read(X).schema.categories
    assert (list(category.levels), category.ordered) == (levels, True)
    assert declared_levels(X) == levels
    assert pa.table(filled(X))["k"].combine_chunks().equals(dictionary([2, 1, 0, 0], levels, True))


def test_which_categories_are_ordered():
    cells = ["b", "a"]
    for X, ordered in [
        (pd.DataFrame({"k": pd.Categorical(cells, ordered=True)}), True),
        (pd.DataFrame({"k": pd.Categorical(cells)}), False),
        (pl.DataFrame({"k": cells}, {"k": pl.Enum(cells)}), True),
        (pl.DataFrame({"k": cells}, {"k": pl.Categorical}), False),
        (pa.table({"k": dictionary([0, 1], cells)}), False),
    ]:
        assert Table.read(X).schema.categories[0].ordered == ordered


@pytest.mark.parametrize("name", [None, "patient"])
def test_an_index_stored_by_pandas_is_no_column(name):
    X = pd.DataFrame(
        {"a": pd.array([1, None, 3], "Int64"), "b": pd.array([4, 5, 6], "Int64")},
        index=pd.Index([7, 3, 5], name=name),
    )
    X.to_parquet(file := io.BytesIO())
    stored = pq.read_table(file)
    assert Table.read(stored).schema.names == ("a", "b")
    pd.testing.assert_frame_equal(filled(stored, 2.5).to_pandas(), X.assign(a=[1, 2.5, 3]))
    if name is None:
        assert Table.read(pl.from_arrow(stored)).schema.names == ("a", "b")


@pytest.mark.parametrize("dtype", ["string_view", "large_string"])
@pytest.mark.parametrize("make", [lambda table: table, on_arrow])
def test_other_types_of_text(make, dtype):
    if not hasattr(pa, dtype):
        pytest.skip(f"this pyarrow has no {dtype}")
    dtype = getattr(pa, dtype)()
    X = make(pa.table({"k": pa.array(["b", None, "a"], dtype), "x": [1.0, None, 2.0]}))
    assert_array_equal(Table.read(X).values, [[1, 1], [nan, nan], [0, 2]])
    assert pa.table(filled(X))["k"].combine_chunks().equals(pa.array(["b", "a", "a"], dtype))
    assert_array_equal(Table.read(X[2:], Table.read(X).schema).values, [[0, 2]])


def test_wide_integers():
    y = pl.Series([1, None, 2**70], dtype=pl.Int128)
    for form in (y, y.to_frame()):
        assert_array_equal(read_vector(form, "y"), [1, nan, 2.0**70])
    assert_array_equal(read_groups(pl.Series([2**60, 2**60 + 1]), None, 2), [0, 1])


@pytest.mark.parametrize("first", [[0, 1, 2], [0.5, None, 2.0]])
def test_a_polars_column_without_a_name(first):
    X = pl.DataFrame({"": first, "x": [1.0, None, 3.0]})
    assert filled(X).columns == ["", "x"]


def test_complete_nullable_columns_keep_their_type():
    X = pd.DataFrame({"a": [1.0, 2.0], "b": [1.0, None]}, dtype="Float64")
    assert filled(X).dtypes.tolist() == [pd.Float64Dtype(), np.float64]


def test_every_repeated_name_is_shown():
    with pytest.raises(ValueError, match="named 'a', 'b'"):
        Table.read(pd.DataFrame([range(5)], columns=list("abcab")))


def test_a_transposed_table_gets_a_hint():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 3)), columns=list("abc"))
    fit = nanlasso.fit(X, X["a"], alpha=0.1)
    for form in (X.T, X.T.to_numpy(), X.T.to_numpy().tolist()):
        with pytest.raises(ValueError, match="transposed"):
            nanlasso.fit(form, X["a"])
        with pytest.raises(ValueError, match="transposed"):
            fit.predict(form)
