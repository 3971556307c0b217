"""One view of pandas, polars and Arrow frames. Importing this module imports narwhals.

Whole blocks of numbers move through each library's own calls, which are several times as fast on
wide frames as narwhals's, and often copy nothing.
"""

import json
from abc import ABC, abstractmethod
from collections import Counter
from functools import cached_property
from itertools import groupby
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .schema import quote
from .series import Kind, Series

#: How pandas names the columns in which it stores an index, in Parquet and Feather files.
INDEX_PREFIX = "__index_level_"


def wrap(native: Any, name: str) -> "Frame":
    if nw.dependencies.is_pandas_like_dataframe(native):
        return _Pandas(native, native.columns.tolist(), native.dtypes.tolist(), [], name)
    if nw.dependencies.is_polars_dataframe(native):
        return _Polars(native, native.columns, native.dtypes, [], name)
    if nw.dependencies.is_pyarrow_table(native):
        index = (native.schema.pandas_metadata or {}).get("index_columns", [])
        return _Arrow(native, native.column_names, native.schema.types, index, name)
    raise TypeError(
        f"{name} is a {type(native).__name__}. Pass a pandas or polars DataFrame or an "
        "Arrow Table, and collect a lazy frame first."
    )


class Frame(ABC):
    """A data frame's columns, by position. Those that store a pandas index are not counted."""

    #: The names of the library's plain float32 and float64 types.
    SINGLE: str
    DOUBLE: str

    def __init__(
        self, native: Any, labels: list[Any], types: list[Any], index: list[Any], name: str
    ) -> None:
        self.native, self.n_rows = native, len(native)
        self.names, self._types, self._width = list(map(str, labels)), types, len(labels)
        #: Where each column is in `native`.
        self._places = list(range(len(labels)))
        self._series: dict[int, Series] = {}
        if index or INDEX_PREFIX in "".join(self.names):
            self._places = [
                j
                for j, label in enumerate(self.names)
                if label not in index and not label.startswith(INDEX_PREFIX)
            ]
            self.names = [self.names[j] for j in self._places]
            self._types = [types[j] for j in self._places]
        if len(set(self.names)) < len(self.names):
            repeated = [label for label, count in Counter(self.names).items() if count > 1]
            raise ValueError(
                f"{name} has more than one column named {quote(repeated, 20)}. Rename them."
            )

    @abstractmethod
    def _column(self, place: int) -> Any: ...

    @abstractmethod
    def _numbers(self, places: list[int], dtype: type) -> np.ndarray: ...

    @abstractmethod
    def _of_columns(self, columns: list[Any]) -> Any:
        """`native`, with these in place of its columns. Some may be arrays of float64."""

    @abstractmethod
    def like(self, values: np.ndarray, names: list[str]) -> Any:
        """A frame of this kind, with these rows, that holds `values`."""

    @cached_property
    def _library(self) -> Any:
        return nw.get_native_namespace(self.native)

    @cached_property
    def _runs(self) -> list[tuple[Any, int]]:
        """Each run of columns of one type, and its length. Types compare faster than they hash."""
        return [(dtype, len(list(run))) for dtype, run in groupby(self._types)]

    @cached_property
    def _type_names(self) -> set[str]:
        return {str(dtype) for dtype in {dtype for dtype, _ in self._runs}}

    @property
    def is_matrix(self) -> bool:
        """Whether `like` loses nothing: the frame is float64 columns and no more."""
        return self._type_names == {self.DOUBLE} and len(self.names) == self._width

    def series(self, position: int) -> Series:
        if position not in self._series:
            self._series[position] = Series(self._column(self._places[position]))
        return self._series[position]

    def cells(self, position: int) -> list[Any]:
        return self.series(position).cells()

    def kinds(self) -> list[Kind]:
        known: dict[Any, Kind] = {}
        kinds: list[Kind] = []
        for dtype, length in self._runs:
            if dtype not in known:
                known[dtype] = self._kind(len(kinds))
            kinds += [known[dtype]] * length
        return kinds

    def _kind(self, position: int) -> Kind:
        if isinstance(dtype := self._types[position], np.dtype):
            return "number" if dtype.kind in "biuf" else "time" if dtype.kind in "mM" else "object"
        return self.series(position).kind

    def numbers(self, positions: list[int]) -> np.ndarray:
        """These numeric columns as floats, with NaN for nulls. It may be the frame's own memory."""
        dtype = np.float32 if self._type_names == {self.SINGLE} else np.float64
        return self._numbers(list(map(self._places.__getitem__, positions)), dtype)

    def replace(self, columns: dict[int, Any]) -> Any:
        """A copy with new columns at some positions. A list of levels keeps its column's type."""
        new = {
            self._places[j]: self.series(j).holding(cells) if isinstance(cells, list) else cells
            for j, cells in columns.items()
        }
        return self._of_columns(
            [new[j] if j in new else self._column(j) for j in range(self._width)]
        )


class _Pandas(Frame):
    SINGLE, DOUBLE = "float32", "float64"

    def _column(self, place: int) -> Any:
        return self.native.iloc[:, place]

    def _numbers(self, places: list[int], dtype: type) -> np.ndarray:
        whole = places == list(range(self._width))
        part = self.native if whole else self.native.take(places, axis=1)
        return part.to_numpy(dtype=dtype, na_value=np.nan)

    def _of_columns(self, columns: list[Any]) -> Any:
        frame = self._library.DataFrame(dict(enumerate(columns)), index=self.native.index)
        frame.columns = self.native.columns
        return frame

    def like(self, values: np.ndarray, names: list[str]) -> Any:
        labels = self.native.columns if list(map(str, self.native.columns)) == names else names
        return self._library.DataFrame(values, index=self.native.index, columns=labels, copy=False)

    @cached_property
    def _only_row(self) -> list[Any]:
        return self.native.iloc[0].tolist()

    def cells(self, position: int) -> list[Any]:
        # Taking one row is far quicker than taking each of its columns.
        if self.n_rows == 1 and self._types[position].name in ("object", "str", "string"):
            return [self._only_row[self._places[position]]]
        return super().cells(position)


class _Polars(Frame):
    SINGLE, DOUBLE = "Float32", "Float64"

    def _column(self, place: int) -> Any:
        return self.native.to_series(place)

    def _numbers(self, places: list[int], dtype: type) -> np.ndarray:
        part = self.native if places == list(range(self._width)) else self.native[:, places]
        floats = self._type_names in ({self.SINGLE}, {self.DOUBLE})
        return (part if floats else part.cast(self._library.Float64)).to_numpy()

    def _of_columns(self, columns: list[Any]) -> Any:
        return self._library.DataFrame(dict(zip(self.native.columns, columns, strict=True)))

    def like(self, values: np.ndarray, names: list[str]) -> Any:
        frame = self._library.DataFrame(values, orient="row")
        frame.columns = names  # the constructor would rename a column called ""
        return frame


class _Arrow(Frame):
    SINGLE, DOUBLE = "float", "double"

    def _column(self, place: int) -> Any:
        return self.native.column(place)

    def _numbers(self, places: list[int], dtype: type) -> np.ndarray:
        out: np.ndarray = np.empty((len(places), self.n_rows), dtype)
        for row, place in zip(out, places, strict=True):
            row[:] = self._column(place).to_numpy()
        return out.T

    def _of_columns(self, columns: list[Any]) -> Any:
        old, arrow = self.native.schema, self._library
        columns = [arrow.array(new) if isinstance(new, np.ndarray) else new for new in columns]
        fields = [field.with_type(new.type) for field, new in zip(old, columns, strict=True)]
        metadata = old.metadata
        if described := old.pandas_metadata:
            # to_pandas would cast a column that now holds floats back to the type noted here.
            retyped = {a.name for a, b in zip(old, fields, strict=True) if a.type != b.type}
            for entry in described["columns"]:
                if entry.get("field_name") in retyped:
                    entry.update(pandas_type="float64", numpy_type="float64", metadata=None)
            metadata = metadata | {b"pandas": json.dumps(described)}
        return arrow.table(columns, schema=arrow.schema(fields, metadata))

    def like(self, values: np.ndarray, names: list[str]) -> Any:
        same = self.is_matrix and names == self.names
        labels = {"schema": self.native.schema} if same else {"names": names}
        return self._library.table(list(np.ascontiguousarray(values.T)), **labels)
