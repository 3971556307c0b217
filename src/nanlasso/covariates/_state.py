"""A fitted covariate model as a JSON description and plain arrays, and back.

The description is `{"model": class name, "law": kind, "attributes": {name: value}}`. The arrays:

    mean, scale                 one value for each column
    columns, fences, bounds     only if the estimate has them
    law.NAME                    the law's own arrays
    attribute.NAME              an attribute whose value is described as {"array": "dense"}
    attribute.NAME.PART         data, indices, indptr and shape, for {"array": "csr"}
"""

from typing import Any

import numpy as np

from .._inputs import Schema
from ._auto import Auto
from ._base import CovariateModel, Estimate
from ._dense_law import DenseLaw
from ._independent import Independent, IndependentLaw
from ._law import Law, saved_array

Arrays = dict[str, np.ndarray]

#: Every model that can be saved, with the attributes that are.
MODELS: dict[type[CovariateModel], tuple[str, ...]] = {
    Auto: ("choice", "relative_error"),
    Independent: (),
}
LAWS: tuple[type[Law], ...] = (DenseLaw, IndependentLaw)

_CSR_PARTS = ("data", "indices", "indptr", "shape")


def model_state(model: CovariateModel) -> tuple[dict[str, Any], Arrays]:
    """What `restore_model` needs, apart from the schema."""
    if type(model) not in MODELS:
        raise TypeError(f"A {type(model).__name__} model cannot be saved. Pickle it instead.")
    estimate = model._fitted_estimate()
    arrays = {
        name: value
        for name in ("mean", "scale", "columns", "fences", "bounds")
        if (value := getattr(estimate, name)) is not None
    }
    arrays |= {f"law.{name}": value for name, value in estimate.law.arrays().items()}
    attributes = {
        name: _encode(getattr(model, name), f"attribute.{name}", arrays)
        for name in MODELS[type(model)]
    }
    description = {"model": type(model).__name__, "law": estimate.law.kind}
    return description | {"attributes": attributes}, arrays


def restore_model(description: dict[str, Any], arrays: Arrays, schema: Schema) -> CovariateModel:
    """The inverse of `model_state`. ValueError if the state could not have come from it."""
    try:
        cls = {cls.__name__: cls for cls in MODELS}[description["model"]]
        model = cls.__new__(cls)
        for name in MODELS[cls]:
            value = _decode(description["attributes"][name], f"attribute.{name}", arrays)
            setattr(model, name, value)
        model.estimate = _restore_estimate(description["law"], arrays, schema.n_features)
        model.schema = schema
        model.describe()
    except (AttributeError, LookupError, OverflowError, TypeError) as error:
        raise ValueError(f"The saved covariate model is damaged: {error!r}.") from error
    return model


def _restore_estimate(kind: str, arrays: Arrays, p: int) -> Estimate:
    mean, scale = (saved_array(arrays, name, (p,)) for name in ("mean", "scale"))
    if (scale < 0).any():
        raise ValueError("The saved covariate model has a negative scale.")
    fences, bounds = (
        saved_array(arrays, name, (2, p), finite=False) if name in arrays else None
        for name in ("fences", "bounds")
    )
    columns = arrays.get("columns")
    if columns is not None:
        valid = columns.ndim == 1 and columns.dtype.kind in "iu"
        if not (valid and 0 < len(columns) == len(np.intersect1d(columns, np.arange(p)))):
            raise ValueError("The saved covariate model's columns are damaged.")
        columns = columns.astype(np.intp)
    own = {name[4:]: value for name, value in arrays.items() if name.startswith("law.")}
    law = {law.kind: law for law in LAWS}[kind]
    size = p if columns is None else len(columns)
    return Estimate(mean, scale, law.from_arrays(own, size), columns, fences, bounds)


def _encode(value: Any, key: str, arrays: Arrays) -> Any:
    """A scalar as itself. An array goes into `arrays`, and leaves a note of its form."""
    if value is None or np.isscalar(value):
        return value.item() if isinstance(value, np.generic) else value
    if hasattr(value, "tocsr"):
        matrix = value.tocsr()
        arrays |= {f"{key}.{part}": np.asarray(getattr(matrix, part)) for part in _CSR_PARTS}
        return {"array": "csr"}
    arrays[key] = np.asarray(value)
    return {"array": "dense"}


def _decode(value: Any, key: str, arrays: Arrays) -> Any:
    if value == {"array": "dense"}:
        return np.array(arrays[key])
    if value == {"array": "csr"}:
        from scipy.sparse import csr_array

        data, indices, indptr, shape = (arrays[f"{key}.{part}"] for part in _CSR_PARTS)
        matrix = csr_array((data, indices, indptr), shape=tuple(shape.tolist()), copy=True)
        matrix.check_format(full_check=True)
        return matrix
    if isinstance(value, dict | list):
        raise TypeError(f"{key} is not a scalar")
    return value
