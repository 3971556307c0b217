"""Text such as "<0.5" is a value beyond a limit, unless it is the name of a class."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy import inf, nan
from numpy.testing import assert_array_equal

from nanlasso._inputs.parsed import Table
from nanlasso._inputs.tables import read_response, write_table

BOUNDS = {
    "<0.5": (-inf, 0.5),
    " < 0.5": (-inf, 0.5),
    "<=.5": (-inf, 0.5),
    "\u22641e-3": (-inf, 0.001),
    "<-2": (-inf, -2),
    ">1000": (1000, inf),
    "\u2265 90": (90, inf),
    "<LOD": (-inf, nan),
    "< lloq": (-inf, nan),
    "BDL": (-inf, nan),
    "Below detection limit": (-inf, nan),
    "not detected": (-inf, nan),
    ">ULOQ": (nan, inf),
}
FORMS = [pd.DataFrame, pl.DataFrame, pa.table, lambda data: np.array([*data.values()], object).T]


@pytest.mark.parametrize("make", FORMS)
def test_limits_are_read_and_numbers_are_written_back(make):
    cells = ["2.5", None, *BOUNDS]
    X = make({"a": [1.0] * len(cells), "b": cells})
    table = Table.read(X)
    assert_array_equal(table.values[:, 1], [2.5] + [nan] * (len(cells) - 1))
    assert_array_equal(table.intervals.columns, [1])
    expected = [(-inf, inf), (-inf, inf), *BOUNDS.values()]
    assert_array_equal(np.hstack([table.intervals.low, table.intervals.high]), expected)
    completed = np.nan_to_num(table.values, nan=0.25)
    written = write_table(completed, table.schema, X)
    assert Table.read(written).intervals is None
    assert_array_equal(Table.read(written).values, completed)


def test_a_new_row_may_be_censored_where_training_was_not():
    schema = Table.read(pd.DataFrame({"k": ["a", "b", "c"], "x": [1, 2, 3]})).schema
    for row in (["b", "<0.5"], pd.DataFrame({"x": ["<0.5"], "k": ["b"]})):
        intervals = Table.read(row, schema).intervals
        assert (intervals.columns.tolist(), intervals.high.tolist()) == ([3], [[0.5]])


@pytest.mark.parametrize(
    "cells", [["<18", "18-65", ">65"], ["<50", ">=50"], ["<1", "1", "2-5", ">5"], ["<=50K", ">50K"]]
)
def test_classes_stay_classes(cells):
    table = Table.read(pd.DataFrame({"k": cells}))
    assert table.intervals is None
    assert set(table.schema.categories[0].levels) == set(cells)


@pytest.mark.parametrize(
    ("odd", "cause"),
    [
        ("?", r"'\?' in row 3"),
        ("ND", "not detected, replace it"),
        ("<5 mg", "no unit"),
        ("about 5", "plain number"),
        ("<0,5", "decimal"),
    ],
)
def test_the_error_names_the_cell_that_cannot_be_read(odd, cause):
    with pytest.raises(ValueError, match=cause):
        Table.read(pd.DataFrame({"k": ["<0.5", "1", "2", odd, "3"]}))


@pytest.mark.parametrize(
    ("y", "cause"), [(["1", "<0.5"], "beyond a limit"), (["ill", "well"], "binomial")]
)
def test_a_response_is_not_advised_to_become_missing(y, cause):
    with pytest.raises(ValueError, match=cause) as caught:
        read_response(y, None, 2)
    assert "na_values" not in str(caught.value)
