from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from nanlasso._inputs.parsed import Table
from nanlasso._inputs.penalty_factors import read_penalty_factor
from nanlasso._inputs.tables import (
    read_complete,
    read_response,
    read_weights,
    refuse_nonfinite,
    write_table,
)

WHOLE = np.arange(12.0).reshape(4, 3)
GAPS = np.isin(WHOLE, [1, 8])
GAPPY = np.where(GAPS, np.nan, WHOLE)


def misaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)


def with_marker(marker):
    cells = WHOLE.tolist()
    cells[0][1] = cells[2][2] = marker
    return cells


FORMS = {
    "float32": GAPPY.astype(np.float32),
    "float16": GAPPY.astype(np.float16),
    "long double": GAPPY.astype(np.longdouble),
    "fortran": np.asfortranarray(GAPPY),
    "strided": GAPPY.repeat(2, axis=1)[:, ::2],
    "reversed": GAPPY[::-1].copy()[::-1],
    "swapped": GAPPY.astype(">f8"),
    "misaligned": misaligned(GAPPY),
    "masked": np.ma.array(np.where(GAPS, np.inf, WHOLE), mask=GAPS),
    "masked integers": np.ma.array(WHOLE.astype(np.int8), mask=GAPS),
    "masked rows": list(np.ma.array(WHOLE, mask=GAPS)),
    "sparse": sparse.csr_array(GAPPY),
    "None": with_marker(None),
    "pd.NA": with_marker(pd.NA),
    "Decimal": with_marker(Decimal("NaN")),
    "text": np.where(GAPS, "", WHOLE.astype(str)),
}


@pytest.mark.parametrize("X", FORMS.values(), ids=FORMS)
def test_every_form_reads_as_the_clean_array(X):
    for values in (Table.read(X).values, read_complete(X)):
        assert type(values) is np.ndarray
        assert values.dtype in (np.float32, np.float64)
        assert values.flags.forc
        assert values.flags.aligned
        assert_array_equal(values, GAPPY)
    assert_array_equal(write_table(WHOLE, Table.read(X).schema, X), WHOLE)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", "CF")
def test_floats_are_read_in_place(tmp_path, dtype, order):
    np.save(tmp_path / "X.npy", np.array(WHOLE, dtype, order=order))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    for X in (mapped, np.array(mapped), np.ma.array(mapped)):
        assert np.shares_memory(read_complete(X), X)
        assert np.shares_memory(Table.read(X).values, X)


@pytest.mark.parametrize("read", [Table.read, read_complete])
@pytest.mark.parametrize(
    ("X", "error", "cause"),
    [
        (WHOLE + 1j, TypeError, "complex"),
        ([[1, None], [2j, 3]], TypeError, "2j in row 1"),
        (sparse.coo_array((2**15, 2**15)), ValueError, "needs it dense"),
        (WHOLE[:0], ValueError, "0 rows"),
        (WHOLE[:, :0], ValueError, "0 columns"),
        (pd.DataFrame(), ValueError, "0 rows"),
        (WHOLE[0], ValueError, "reshape"),
        (None, ValueError, "2-D"),
        ([[1, 2], [3]], ValueError, "equal length"),
        ([[1, 2], [3, "?"]], ValueError, r"'x1' of X holds '\?' in row 1"),
        (WHOLE.astype("M8[D]"), TypeError, "dates"),
        (np.broadcast_to(1.0, (2**31, 2)), ValueError, "2,147,483,647"),
    ],
)
def test_unusable_tables_are_refused_with_the_cause(read, X, error, cause):
    with pytest.raises(error, match=cause):
        read(X)


def test_nonfinite_values_are_located():
    X = np.zeros((70_000, 3), order="F")
    refuse_nonfinite(X)
    X[69_999, 1] = -np.inf
    for refuse in (Table.read, refuse_nonfinite):
        with pytest.raises(ValueError, match="infinity in row 69999, column 1"):
            refuse(X)
    with pytest.raises(ValueError, match=r"row 0, column 'b'.*nanlasso\.fit"):
        refuse_nonfinite(pd.DataFrame(GAPPY, columns=list("abc")))
    with pytest.raises(ValueError, match=r"y holds NaN .* row 1\. .*nanlasso\.fit"):
        refuse_nonfinite([1, None], "y")


def test_a_vector_is_one_row_to_a_fitted_model():
    schema = Table.read(WHOLE).schema
    assert_array_equal(Table.read(GAPPY[0], schema).values, GAPPY[:1])
    assert_array_equal(write_table(WHOLE[:1], schema, GAPPY[0]), WHOLE[0])
    assert_array_equal(
        Table.read(WHOLE[:, 0], Table.read(WHOLE[:, :1]).schema).values, WHOLE[:, :1]
    )
    with pytest.raises(ValueError, match="2 columns, but the model was fitted on 3"):
        Table.read(WHOLE[:, :2], schema)


@pytest.mark.parametrize(
    "y",
    [
        [1, None, 0],
        np.array([[1], [np.nan], [0]], dtype=">f4"),
        np.ma.array([1, 7, 0], mask=[0, 1, 0]),
        pd.Series([1, None, 0], dtype="Int64"),
        pd.Series([True, None, False], dtype="boolean"),
        pd.DataFrame({"y": [1, None, 0]}, dtype="Int8"),
        pl.Series([1, None, 0]),
        pl.DataFrame({"y": [True, None, False]}),
        pa.array([1, None, 0]),
        pa.chunked_array([[1], [None, 0]]),
        pa.table({"y": [1, None, 0]}),
    ],
    ids=lambda y: type(y).__name__,
)
def test_every_form_of_response(y):
    values = read_response(y, None, 3, allow_missing=True)
    assert values.dtype == np.float64
    assert_array_equal(values, [1, np.nan, 0])


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        (np.ones(3), "3 values, but X has 4 rows"),
        (np.ones((2, 2)), r"shape \(2, 2\)"),
        (None, "it is None"),
        ([1, 2, np.inf, 4], "infinity in row 2"),
        ([None] * 4, "missing in all 4 rows"),
        (["1", "2", "?", "4"], r"'\?' in row 2"),
        (pd.Series(range(4), index=[3, 2, 1, 0]), "different pandas indexes"),
    ],
)
def test_unusable_responses(y, cause):
    with pytest.raises(ValueError, match=cause):
        read_response(y, pd.DataFrame(WHOLE), 4, allow_missing=True)


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([1, -1, 1, 1], "-1.0 in row 1"),
        ([1, 1, None, 1], "nan in row 2"),
        (np.zeros(4), "zero in every row"),
        (pd.Series(1, index=range(1, 5)), "different pandas indexes"),
    ],
)
def test_unusable_weights(weights, cause):
    with pytest.raises(ValueError, match=cause):
        read_weights(weights, pd.DataFrame(WHOLE), 4)


def test_penalty_factors_by_position_and_by_name():
    X = pd.DataFrame({"a": [1, 2, 3], "hue": ["r", "g", "b"], "z": [0.5, 1, 2]})
    for table in (X, Table.read(X).schema):
        for given, expected in [
            ([5, 4, 3, 2, 1], [5, 4, 3, 2, 1]),
            ([0, 2, 3], [0, 2, 2, 2, 3]),
            ({"hue=g": 7, "hue": 2, "z": 0}, [1, 2, 7, 2, 0]),
            (pd.Series({"z": 3, "hue": 2, "a": 0}), [0, 2, 2, 2, 3]),
        ]:
            assert_array_equal(read_penalty_factor(given, table, 5), expected)
    assert_array_equal(read_penalty_factor({0: 0, "x2": 4}, WHOLE, 3), [0, 1, 4])
    for given, cause in [({"q": 0}, "lacks: 'q'"), ([1, 1], "2 values"), ({"a": -1}, "for 'a'")]:
        with pytest.raises(ValueError, match=cause):
            read_penalty_factor(given, X, 5)
