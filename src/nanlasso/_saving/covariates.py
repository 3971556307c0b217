"""A fitted covariate model as a JSON description and plain arrays, and back.

The description is `{"model": class name, "attributes": {name: value}, "law": kind}`. An average
of two laws also has `"share": number` and `"partner": {"law": kind}`. The arrays are:

    mean, scale                        one value for each column
    columns, fences, bounds, spread    only those that the `Estimate` has
    law.NAME                           the law's own arrays
    partner.NAME                       all of the above, for the second law of an average
    attribute.NAME                     an attribute whose value is `{"array": "dense"}`
    attribute.NAME.PART                data, indices, indptr and shape, for `{"array": "csr"}`
"""

from dataclasses import replace
from typing import Any

import numpy as np

from .._inputs.schema import Schema
from ..covariates._ar1 import AR1
from ..covariates._auto import Auto
from ..covariates._base import CovariateModel
from ..covariates._dense import Dense
from ..covariates._factor import Factor
from ..covariates._fitted.gaussian import FittedGaussian
from ..covariates._gaussian import Gaussian
from ..covariates._graph import Graph
from ..covariates._independent import Independent, IndependentLaw
from ..covariates._laws.base import Law
from ..covariates._laws.dense import DenseLaw
from ..covariates._laws.local import LocalLaw
from ..covariates._laws.low_rank import LowRankLaw
from ..covariates._laws.plugin import PluginLaw
from ..covariates._laws.saved import saved_array
from ..covariates._laws.sparse import SparseLaw

Arrays = dict[str, np.ndarray]

#: Every model that can be saved, with the attributes that are.
MODELS: dict[type[CovariateModel], tuple[str, ...]] = {
    AR1: ("phi", "correlation"),
    Auto: ("choice", "relative_error", "adjacency"),
    Dense: ("shrinkage", "shrinkage_used"),
    Factor: ("rank", "n_factors"),
    Gaussian: ("precision", "covariance", "mean"),
    Graph: ("adjacency", "estimator", "bandwidth", "n_regularized", "_given"),
    Independent: (),
}
LAWS: tuple[type[Law], ...] = (DenseLaw, IndependentLaw, LocalLaw, LowRankLaw, PluginLaw, SparseLaw)

_ESTIMATE_PARTS = ("mean", "scale", "columns", "fences", "bounds", "spread")
_CSR_PARTS = ("data", "indices", "indptr", "shape")


def model_state(model: CovariateModel) -> tuple[dict[str, Any], Arrays]:
    """What `restore_model` needs, apart from the schema."""
    if type(model) not in MODELS:
        raise TypeError(f"A {type(model).__name__} model cannot be saved. Pickle it instead.")
    description, arrays = _estimate_state(model._fitted_distribution())
    attributes = {
        name: _encode(getattr(model, name), f"attribute.{name}", arrays)
        for name in MODELS[type(model)]
    }
    return {"model": type(model).__name__, "attributes": attributes} | description, arrays


@np.errstate(over="raise", invalid="raise")
def restore_model(description: dict[str, Any], arrays: Arrays, schema: Schema) -> CovariateModel:
    """The inverse of `model_state`. ValueError if the state could not have come from it."""
    try:
        cls = {cls.__name__: cls for cls in MODELS}[description["model"]]
        model = cls.__new__(cls)
        for name in MODELS[cls]:
            value = _decode(description["attributes"][name], f"attribute.{name}", arrays)
            setattr(model, name, value)
        model.distribution = _restore_estimate(description, arrays, schema.n_features)
        if "partner" in description:
            own = _under("partner.", arrays)
            partner = _restore_estimate(description["partner"], own, schema.n_features)
            if not 0 <= description["share"] <= 1:
                raise ValueError("The saved covariate model's share is damaged.")
            model.distribution = replace(
                model.distribution, partner=partner, share=description["share"]
            )
        model.schema = schema
        model.describe()
    except (ArithmeticError, AttributeError, LookupError, TypeError) as error:
        raise ValueError(f"The saved covariate model is damaged: {error!r}.") from error
    return model


def _estimate_state(estimate: FittedGaussian) -> tuple[dict[str, Any], Arrays]:
    description: dict[str, Any] = {"law": estimate.law.kind}
    arrays = {
        name: part for name in _ESTIMATE_PARTS if (part := getattr(estimate, name)) is not None
    }
    arrays |= {f"law.{name}": array for name, array in estimate.law.arrays().items()}
    if estimate.partner:
        description["partner"], own = _estimate_state(estimate.partner)
        description["share"] = estimate.share
        arrays |= {f"partner.{name}": array for name, array in own.items()}
    return description, arrays


def _under(prefix: str, arrays: Arrays) -> Arrays:
    return {name[len(prefix) :]: array for name, array in arrays.items() if name.startswith(prefix)}


def _restore_estimate(description: dict[str, Any], arrays: Arrays, p: int) -> FittedGaussian:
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
    law = {law.kind: law for law in LAWS}[description["law"]]
    size = p if columns is None else len(columns)
    spread = np.abs(saved_array(arrays, "spread", (size,))) if "spread" in arrays else None
    return FittedGaussian(
        mean, scale, law.from_arrays(_under("law.", arrays), size), columns, fences, bounds, spread
    )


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
