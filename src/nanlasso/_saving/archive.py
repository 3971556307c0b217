"""A fit as one versioned .npz file: a JSON header and plain arrays. See docs/saving.md."""

import json
import os
from dataclasses import fields
from typing import TYPE_CHECKING, Any, get_args, get_type_hints

import numpy as np

from .._inputs.schema import Column, Level, Schema
from .._solver.results import CrossValidation, Path
from .._util.types import Array
from ..covariates._base import CovariateModel
from .covariates import model_state, restore_model

if TYPE_CHECKING:
    from .._regression.result import Fit

FORMAT = "imputed-lasso-fit"
VERSION = 1

Arrays = dict[str, np.ndarray]


def write(fit: "Fit", path: str | os.PathLike[str]) -> None:
    arrays: dict[str, Any] = {}
    record = _encode(fit, "fit", arrays)
    header = {"format": FORMAT, "version": VERSION, "arrays": sorted(arrays), "fit": record}
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)

    target = os.path.realpath(path)
    scratch = os.path.join(os.path.dirname(target), f".{os.urandom(8).hex()}.tmp")
    try:
        with open(scratch, "xb") as file:
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        os.replace(scratch, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None
    finally:
        if os.path.exists(scratch):
            os.remove(scratch)


def read(cls: "type[Fit]", path: str | os.PathLike[str]) -> "Fit":
    with open(path, "rb") as file:
        try:
            archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
            header = json.loads(archive["header"].tobytes())
            _require(header["format"] == FORMAT and header["version"] >= 1, "header")
            if header["version"] <= VERSION:
                _require(archive.zip is not None and archive.zip.testzip() is None, "checksum")
                arrays = {name: archive[name] for name in header["arrays"]}
                schema = _decode_schema(header["fit"]["schema"])
                return _checked(_decode(cls, header["fit"], "fit", arrays, schema))
        # zipfile and numpy report damage through a dozen unrelated exception types.
        except Exception as error:
            raise ValueError(
                f"{os.fspath(path)} is damaged or is not a saved fit: {error}"
            ) from error
    raise ValueError(
        f"{os.fspath(path)} has format version {header['version']}, which is newer than the "
        f"version {VERSION} that this nanlasso reads. Upgrade nanlasso."
    )


def _encode(value: Any, key: str, arrays: Arrays) -> Any:
    """The value's JSON. Its arrays go into `arrays`, under names that start with `key`."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray):
        arrays[key] = value
        return "array"
    if isinstance(value, Schema):
        levels = {column.name: column.levels for column in value.categories}
        return {"n_features": value.n_features, "names": value.names, "levels": levels}
    if isinstance(value, CovariateModel):
        description, own = model_state(value)
        arrays |= {f"{key}.{name}": array for name, array in own.items()}
        return description
    return {
        field.name: _encode(getattr(value, field.name), f"{key}.{field.name}", arrays)
        for field in fields(value)
    }


def _decode(kind: Any, record: Any, key: str, arrays: Arrays, schema: Schema) -> Any:
    """The inverse of `_encode`, for a field whose annotation is `kind`."""
    if type(None) in get_args(kind):
        return None if record is None else _decode(get_args(kind)[0], record, key, arrays, schema)
    if kind in (str, bool, int, float):
        _require(isinstance(record, int | float if kind is float else kind), key)
        return record
    if kind == Array:
        _require(arrays[key].dtype.kind == "f", key)
        return arrays[key].astype(np.float64, copy=False)
    if kind is Schema:
        return schema
    if kind is CovariateModel:
        prefix = f"{key}."
        own = {name[len(prefix) :]: a for name, a in arrays.items() if name.startswith(prefix)}
        return restore_model(record, own, schema)
    hints = get_type_hints(kind)
    return kind(
        **{
            name: _decode(hints[name], record[name], f"{key}.{name}", arrays, schema)
            for name in (field.name for field in fields(kind))
        }
    )


def _decode_schema(record: dict[str, Any]) -> Schema:
    n_features, names, levels = record["n_features"], record["names"], record["levels"]
    _require(isinstance(n_features, int) and n_features > 0, "schema")
    if names is None:
        return Schema(n_features)
    _require(all(isinstance(name, str) for name in names), "column names")
    _require(len(set(names)) == len(names) and set(levels) <= set(names), "column names")
    _require(all(isinstance(level, Level) for each in levels.values() for level in each), "levels")
    schema = Schema.of(names, [Column(name, tuple(each)) for name, each in levels.items()])
    _require(schema.n_features == n_features, "schema")
    return schema


def _checked(fit: "Fit") -> "Fit":
    """The fit, if its parts agree with one another."""
    p = fit.schema.n_features
    _require(fit.coef.shape == fit.scales.shape == fit.missing_rates.shape == (p,), "coef")
    _require(bool(np.isfinite(fit.coef).all() and np.isfinite(fit.intercept)), "coef")
    if isinstance(path := fit.path, Path):
        _require(path.alphas.shape == path.intercepts.shape == path.gaps.shape, "path")
        _require(path.coefs.shape == (*path.alphas.shape, p) and path.alphas.ndim == 1, "path")
    if isinstance(cv := fit.cv, CrossValidation):
        _require(cv.alphas.shape == cv.mean.shape == cv.se.shape, "cv")
    fit.summary()
    return fit


def _require(holds: bool, part: str) -> None:
    if not holds:
        raise ValueError(f"bad {part}.")
