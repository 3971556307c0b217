"""One view of pandas, polars and Arrow frames. Importing this module imports narwhals.

narwhals says what a column holds and builds new columns. Whole blocks of numbers move through each
library's own calls, which are several times as fast on wide frames and often copy nothing.
"""

from collections import Counter
from functools import cached_property
from itertools import groupby
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np


class Frame:
    """A data frame's columns, by position."""

    def __init__(self, native: Any, name: str) -> None:
        self.native = native
        self.is_pandas = nw.dependencies.is_pandas_like_dataframe(native)
        self.is_arrow = nw.dependencies.is_pyarrow_table(native)
        if self.is_pandas:
            labels, self._types = native.columns.tolist(), native.dtypes.tolist()
        elif self.is_arrow:
            labels, self._types = native.column_names, native.schema.types
        elif nw.dependencies.is_polars_dataframe(native):
            labels, self._types = native.columns, native.dtypes
        else:
            raise TypeError(
                f"{name} is a {type(native).__name__}. Pass a pandas or polars DataFrame or an "
                "Arrow Table, and collect a lazy frame first."
            )
        self.n_rows = len(native)
        self.names = list(map(str, labels))
        if len(set(self.names)) < len(labels):
            repeated = Counter(self.names).most_common(1)[0][0]
            raise ValueError(f"{name} has more than one column named {repeated!r}. Rename one.")

    def _column(self, position: int) -> Any:
        if self.is_pandas:
            return self.native.iloc[:, position]
        return self.native.column(position) if self.is_arrow else self.native.to_series(position)

    def _series(self, position: int) -> Any:
        return nw.from_native(self._column(position), series_only=True)

    @cached_property
    def _runs(self) -> list[tuple[Any, int]]:
        """Each run of columns of one type, and its length. Types compare faster than they hash."""
        return [(dtype, len(list(run))) for dtype, run in groupby(self._types)]

    @cached_property
    def dtype_names(self) -> set[str]:
        return {str(dtype).lower() for dtype in {dtype for dtype, _ in self._runs}}

    def kinds(self) -> list[str]:
        """For each column: "number", "category", "time", "text" or "object"."""
        known: dict[Any, str] = {}
        kinds: list[str] = []
        for dtype, length in self._runs:
            if dtype not in known:
                known[dtype] = self._kind(len(kinds))
            kinds += [known[dtype]] * length
        return kinds

    def _kind(self, position: int) -> str:
        if isinstance(self._types[position], np.dtype):
            code = self._types[position].kind
            return "number" if code in "biuf" else "time" if code in "mM" else "object"
        dtype = self._series(position).dtype
        if dtype.is_numeric() or dtype == nw.Boolean:
            return "number"
        if dtype in (nw.Categorical, nw.Enum):
            return "category"
        return "time" if dtype.is_temporal() else "text" if dtype == nw.String else "object"

    def numbers(self, positions: list[int]) -> np.ndarray:
        """These numeric columns as floats, with NaN for nulls. It may be the frame's own memory."""
        whole = positions == list(range(len(self.names)))
        single = self.dtype_names <= {"float32", "float"}
        floats = single or self.dtype_names <= {"float64", "double"}
        if self.is_pandas:
            part = self.native if whole else self.native.take(positions, axis=1)
            return part.to_numpy(dtype=np.float32 if single else np.float64, na_value=np.nan)
        if not self.is_arrow:
            part = self.native if whole else self.native[:, positions]
            return (part if floats else part.cast(nw.get_native_namespace(part).Float64)).to_numpy()
        if floats and whole and len(batches := self.native.to_batches()) == 1:
            return batches[0].to_tensor(null_to_nan=True, row_major=False).to_numpy()
        out = np.empty((len(positions), self.n_rows), np.float32 if single else np.float64)
        for row, position in zip(out, positions, strict=True):
            row[:] = self.native.column(position).to_numpy()
        return out.T

    @cached_property
    def _only_row(self) -> list[Any]:
        return self.native.iloc[0].tolist()

    def cells(self, position: int) -> list[Any]:
        if not self.is_pandas:
            column = self._column(position)
            return column.to_pylist() if self.is_arrow else column.to_list()
        if levels := self.level_order(position):
            # By way of numpy, one gap would turn whole-number levels and intervals into floats.
            return list(
                map([*levels, None].__getitem__, self._column(position).array.codes.tolist())
            )
        if self.n_rows == 1:
            return [self._only_row[position]]
        return self._column(position).to_numpy(dtype=object).tolist()

    def level_order(self, position: int) -> list[Any]:
        """The order that a categorical column declares for its levels, if any."""
        declared = self.is_pandas or self._series(position).dtype == nw.Enum
        return list(getattr(self._types[position], "categories", ())) if declared else []

    def is_ordered(self, position: int) -> bool:
        return self._kind(position) == "category" and nw.is_ordered_categorical(
            self._series(position)
        )

    def like(self, values: np.ndarray, names: list[str]) -> Any:
        """A frame of this kind, with these rows, that holds `values`."""
        library = nw.get_native_namespace(self.native)
        if self.is_pandas:
            labels = self.native.columns if names == self.names else names
            return library.DataFrame(values, index=self.native.index, columns=labels, copy=False)
        if self.is_arrow:
            return library.table(list(np.ascontiguousarray(values.T)), names=names)
        return library.DataFrame(values, schema=names, orient="row")

    def replace(self, columns: dict[int, Any]) -> Any:
        """A copy with new columns at some positions. A list of levels keeps its column's type."""
        library = nw.get_native_namespace(self.native)
        new = [
            self._new_column(library, j, columns[j]) if j in columns else self._column(j)
            for j in range(len(self.names))
        ]
        if self.is_arrow:
            return library.table(new, names=self.names)
        if not self.is_pandas:
            return library.DataFrame(new)
        return library.concat(new, axis=1).set_axis(self.native.columns, axis=1)

    def _new_column(self, library: Any, position: int, values: Any) -> Any:
        dtype = self._types[position]
        kind = self._kind(position) if isinstance(values, list) else "number"
        declared = self.level_order(position) if kind == "category" else []
        # A level that the model knows may be new to this frame's own list of levels.
        levels = list(dict.fromkeys([*declared, *values])) if declared else []
        if kind not in ("category", "text") and not (self.is_pandas and kind == "object"):
            dtype = None
        if self.is_arrow:
            column = library.array(values)
            return column if dtype is None else column.cast(dtype)
        if not self.is_pandas:
            dtype = library.Enum(levels) if levels else dtype
            return library.Series(self.names[position], values, dtype=dtype, strict=False)
        if levels:
            dtype = library.CategoricalDtype(levels, dtype.ordered)
        return library.Series(values, index=self.native.index, dtype=dtype)
