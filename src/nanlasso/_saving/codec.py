"""Objects as JSON records and plain arrays, and back.

A record says what it is. The annotation of the field that receives it says what it may be, so a
file can name only the classes that belong there.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np

from .._util.types import Array, Indices, Mask
from .._util.validation import require
from . import classes

Arrays = dict[str, np.ndarray]

CSR_PARTS = ("data", "indices", "indptr")
_DTYPES: dict[Any, type] = {Array: np.float64, Indices: np.intp, Mask: np.bool_}
_PLAIN = (type(None), bool, int, float, str, tuple, list, dict, Literal)


def encode(value: Any, key: str, arrays: Arrays) -> Any:
    """The value's record. Its arrays go into `arrays`, under names that start with `key`."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if classes.is_ours(type(value)):
        parts = classes.state(value).items()
        record = {name: encode(part, f"{key}.{name}", arrays) for name, part in parts}
        return {"class": type(value).__name__} | record
    if isinstance(value, tuple | list):
        return [encode(part, f"{key}.{k}", arrays) for k, part in enumerate(value)]
    if isinstance(value, Mapping):
        return {"class": "dict", "items": encode(list(value.items()), key, arrays)}
    if hasattr(value, "tocsr"):
        matrix = value.tocsr()
        record = {
            name: encode(getattr(matrix, name), f"{key}.{name}", arrays) for name in CSR_PARTS
        }
        return {"class": "csr_array", "shape": encode(matrix.shape, key, arrays)} | record
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        arrays[key] = array.astype(np.float64) if array.dtype.hasobject else array
        return {"class": "ndarray", "member": key}
    raise TypeError(f"A {type(value).__name__} cannot be saved. Pickle the fit instead.")


@dataclass
class Decoder:
    """The inverse of `encode`."""

    arrays: Arrays
    #: The objects rebuilt so far, each after its parts.
    objects: list[Any] = field(default_factory=list)

    def decode(self, kind: Any, record: Any, key: str) -> Any:
        """The value of a record, for a field whose annotation is `kind`."""
        options = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
        if isinstance(record, list):
            return self._sequence(_first(options, (tuple, list), key), record, key)
        if not isinstance(record, dict):
            require(any(_admits(option, record) for option in options), key)
            return record
        if record["class"] == "ndarray":
            return self._array(_first(options, (), key), record, key)
        if record["class"] == "csr_array":
            _first(options, (), key)
            return self._matrix(record, key)
        if record["class"] == "dict":
            types = get_args(_first(options, (dict,), key)) or (Any, Any)
            return dict(self._sequence(tuple[types], item, key) for item in record["items"])  # type: ignore[valid-type]
        return self._object(options, record, key)

    def _sequence(self, kind: Any, record: list[Any], key: str) -> Any:
        kinds, is_tuple = get_args(kind) or (Any, ...), tuple in (kind, get_origin(kind))
        if not is_tuple or kinds[-1] is ...:
            kinds = kinds[:1] * len(record)
        parts = [self.decode(*pair, key) for pair in zip(kinds, record, strict=True)]
        return tuple(parts) if is_tuple else parts

    def _array(self, kind: Any, record: dict[str, Any], key: str) -> np.ndarray:
        array = self.arrays[record["member"]]
        dtype = _DTYPES.get(kind, array.dtype.newbyteorder("="))
        require(np.can_cast(array.dtype, dtype, "same_kind"), key)
        return array.astype(dtype, copy=False)

    def _matrix(self, record: dict[str, Any], key: str) -> Any:
        from scipy.sparse import csr_array

        data, indices, indptr = (self._array(Any, record[name], key) for name in CSR_PARTS)
        matrix = csr_array((data, indices, indptr), shape=tuple(record["shape"]))
        matrix.check_format(full_check=True)
        require((np.diff(matrix.indptr) >= 0).all(), key)  # which that misses if the last is 0
        return matrix

    def _object(self, options: tuple[Any, ...], record: dict[str, Any], key: str) -> Any:
        known = {c.__name__: c for o in filter(classes.is_ours, options) for c in classes.family(o)}
        require(record["class"] in known, f"{key}: it cannot be a {record['class']}")
        cls = known[record["class"]]
        kinds = classes.annotations(cls)
        saved = {
            name: self.decode(kinds.get(name, Any), record[name], f"{key}.{name}")
            for name in classes.known(cls, record)
            if name != "class"
        }
        self.objects.append(classes.rebuild(cls, saved))
        return self.objects[-1]


def _is_open(kind: Any) -> bool:
    """Whether this is `Any`, or a type from another library, such as an array's."""
    return (get_origin(kind) or kind) not in _PLAIN and not classes.is_ours(kind)


def _first(options: tuple[Any, ...], containers: tuple[type, ...], key: str) -> Any:
    """The first option that is one of the containers, or else the first that is open."""
    found = [kind for kind in options if (get_origin(kind) or kind) in containers]
    found += [kind for kind in options if _is_open(kind) and not (containers and kind in _DTYPES)]
    require(found, key)
    return found[0]


def _admits(kind: Any, scalar: object) -> bool:
    if get_origin(kind) is Literal:
        return scalar in get_args(kind)
    if kind in _PLAIN:
        return isinstance(scalar, int | float if kind is float else kind)
    return _is_open(kind) and kind not in (*_DTYPES, np.ndarray)
