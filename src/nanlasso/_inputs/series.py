"""One column of pandas, polars or Arrow. Importing this module imports narwhals.

Cells leave and enter through each library's own calls. By way of numpy, the nulls of an Arrow
dictionary become its last level, and one null turns whole-number levels into floats.
"""

import sys
from functools import cached_property
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np

Kind = Literal["number", "category", "time", "text", "object"]


class Series:
    """`native` may also be a pandas Index or array, or an Arrow array."""

    def __init__(self, native: Any) -> None:
        if hasattr(native, "isna") and not hasattr(native, "iloc"):
            native = sys.modules["pandas"].Series(native)
        self.native = self._data = native
        if hasattr(getattr(native, "dtype", None), "pyarrow_dtype"):
            self._data = native.array.__arrow_array__()
        elif hasattr(native, "buffers"):
            self._data = sys.modules["pyarrow"].chunked_array([native])
        self._is_arrow, self._is_pandas = hasattr(self._data, "chunks"), hasattr(self._data, "iloc")

    @cached_property
    def _series(self) -> Any:
        return nw.from_native(self._data, series_only=True)

    @cached_property
    def kind(self) -> Kind:
        dtype = self._series.dtype
        if dtype.is_numeric() or dtype == nw.Boolean:
            return "number"
        if dtype in (nw.Categorical, nw.Enum):
            return "category"
        return "time" if dtype.is_temporal() else "text" if dtype == nw.String else "object"

    @property
    def ordered(self) -> bool:
        if not (self._is_arrow or self._is_pandas):
            return self._series.dtype == nw.Enum
        return self.kind == "category" and nw.is_ordered_categorical(self._series)

    def declared_levels(self) -> list[Any]:
        """A category's levels, if their order is its own and not that of first appearance."""
        declared = self.kind == "category" and (self._is_pandas or self.ordered)
        return self._levels() if declared else []

    def cells(self) -> list[Any]:
        if self._is_pandas and self._data.dtype.name == "category":
            codes = self._data.array.codes
        elif self._is_arrow and self.kind == "category":
            codes = self._data.combine_chunks().indices.cast("int64").fill_null(-1).to_numpy()
        elif self._is_pandas:
            return self._data.to_numpy(dtype=object).tolist()
        else:
            return self._data.to_pylist() if self._is_arrow else self._data.to_list()
        return list(map([*self._levels(), None].__getitem__, codes.tolist()))

    def to_numpy(self) -> np.ndarray:
        """Numbers and times as numpy holds them, if it can, and other cells as objects."""
        dtype = self._series.dtype
        if self.kind in ("number", "time") and dtype not in (nw.Int128, nw.UInt128):
            return np.asarray(self.native)
        return np.fromiter(self.cells(), object, len(self._series))

    def holding(self, values: list[Any]) -> Any:
        """A column of this one's type, with these levels in its rows."""
        library, kind = nw.get_native_namespace(self._series), self.kind
        # A level that the model knows may be new to this column's own list of levels.
        cells = dict.fromkeys([*self._levels(), *values] if kind == "category" else [])
        levels = [cell for cell in cells if cell is not None]
        if self._is_arrow:
            return self._arrow_holding(library, values, kind, levels)
        if self._is_pandas:
            dtype = None if kind == "number" else self._data.dtype
            dtype = library.CategoricalDtype(levels, self.ordered) if levels else dtype
            return library.Series(values, index=self._data.index, dtype=dtype)
        dtype = self._data.dtype if kind in ("category", "text") else None
        dtype = library.Enum(levels) if dtype == library.Enum else dtype
        return library.Series(self._data.name, values, dtype=dtype, strict=False)

    def _arrow_holding(self, arrow: Any, values: Any, kind: Kind, levels: list[Any]) -> Any:
        dtype = self._data.type
        if kind == "category":
            code_of = {level: code for code, level in enumerate(levels)}
            codes = arrow.array(map(code_of.get, values), dtype.index_type)
            dictionary = arrow.array(levels).cast(dtype.value_type)
            column = arrow.DictionaryArray.from_arrays(codes, dictionary, ordered=dtype.ordered)
        else:
            column = arrow.array(values).cast(dtype) if kind == "text" else arrow.array(values)
        if not hasattr(self.native, "iloc"):
            return column
        pandas = sys.modules["pandas"]
        cells = values if kind == "number" else pandas.arrays.ArrowExtensionArray(column)
        return pandas.Series(cells, index=self.native.index)

    def _levels(self) -> list[Any]:
        if self._is_arrow:
            return self._data.combine_chunks().dictionary.to_pylist()
        own = self._is_pandas or self.ordered
        return self._data.dtype.categories.to_list() if own else []
