"""Any class of the package is saved from its annotations alone."""

import json
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nanlasso._saving import classes
from nanlasso._saving.codec import Decoder, encode
from nanlasso._util.types import Array, Indices


@dataclass(frozen=True)
class Part:
    kind: Literal["low", "high"]
    level: str | bool | int | float | None = None


@dataclass(frozen=True)
class Weighted(Part):
    weight: float = 1.0


@dataclass(frozen=True)
class Whole:
    parts: tuple[Part, ...]
    limits: dict[int | str, tuple[float, bool]] | None = None
    columns: Indices | None = None
    values: Array | None = None


@pytest.fixture(scope="module", autouse=True)
def _adopt_these_classes():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(classes, "_PACKAGE", __name__)
        yield


def through_json(value, change=lambda record: None):
    arrays = {}
    record = json.loads(json.dumps(encode(value, "whole", arrays)))
    change(record)
    return Decoder(arrays).decode(Whole, record, "whole")


numbers = st.floats(allow_nan=False)
levels = st.none() | st.text() | st.booleans() | st.integers() | numbers
kinds = st.sampled_from(["low", "high"])
parts = st.builds(Part, kinds, levels) | st.builds(Weighted, kinds, levels, numbers)
limits = st.dictionaries(st.integers() | st.text(), st.tuples(numbers, st.booleans()))


@given(st.builds(Whole, st.lists(parts).map(tuple), st.none() | limits))
def test_values_keep_their_types(whole):
    assert repr(through_json(whole)) == repr(whole)


def test_arrays_take_the_declared_type():
    whole = through_json(Whole((), columns=np.int32([2, 0]), values=np.float32([0.5])))
    assert (whole.columns.dtype, whole.values.dtype) == (np.intp, np.float64)
    assert (whole.columns.tolist(), whole.values.tolist()) == ([2, 0], [0.5])


def test_a_field_may_be_absent_if_it_has_a_default_and_an_unknown_one_is_ignored():
    def change(record):
        del record["parts"][0]["weight"]
        record["later"] = {"class": "Unknown"}

    assert through_json(Whole((Weighted("low", 3, 0.5),)), change) == Whole((Weighted("low", 3),))


@pytest.mark.parametrize(
    "whole",
    [
        Whole((Part("middle"),)),
        Whole((Whole(()),)),
        Whole(None),
        Whole((), limits={1: (0.5,)}),
        Whole((), columns=np.array([0.5])),
        Whole((), values=(1.0,)),
        Whole((), values=1.0),
    ],
)
def test_what_the_annotation_forbids_is_refused(whole):
    with pytest.raises(ValueError, match=r"bad whole|zip"):
        through_json(whole)
