"""The steps that bring the record of an older file up to the present version.

A field that is added with a default needs no step. One that is renamed, removed or given a new
meaning does.
"""

from collections.abc import Callable
from typing import Any

from .codec import CSR_PARTS, Arrays

Record = dict[str, Any]


def _from_version_1(fit: Record, arrays: Arrays) -> Record:
    """Version 1 named no classes, and had its own forms for the schema and the covariate model."""
    schema = fit["schema"]
    schema = _record(
        "Schema",
        n_features=schema["n_features"],
        names=schema["names"],
        categories=[_record("Column", name=n, levels=ls) for n, ls in schema["levels"].items()],
    )
    return (
        _record("Fit", **fit | _members("fit", arrays))
        | {
            name: fit[name] and _record(cls, **fit[name] | _members(f"fit.{name}", arrays))
            for name, cls in (("path", "Path"), ("cv", "CrossValidation"))
        }
        | {"schema": schema, "covariates": _model(fit["covariates"], arrays) | {"schema": schema}}
    )


def _model(model: Record, arrays: Arrays) -> Record:
    attributes = model["attributes"] | _members("fit.covariates.attribute", arrays)
    for name, value in attributes.items():
        if value == {"array": "csr"}:
            key = f"fit.covariates.attribute.{name}"
            attributes[name] = _matrix(key, arrays[f"{key}.shape"].tolist())
    distribution = _gaussian(model, "fit.covariates", arrays)
    if "partner" in model:
        partner = _gaussian(model["partner"], "fit.covariates.partner", arrays)
        distribution = _record("Average", first=distribution, second=partner, share=model["share"])
    return _record(model["model"], **attributes, distribution=distribution)


def _gaussian(description: Record, key: str, arrays: Arrays) -> Record:
    size = len(arrays.get(f"{key}.columns", arrays[f"{key}.mean"]))
    if f"{key}.spread" in arrays:
        arrays[f"{key}.spread"] = abs(arrays[f"{key}.spread"])
    law = _law(description["law"], f"{key}.law", size, arrays)
    return _record("FittedGaussian", **_members(key, arrays), law=law)


def _law(kind: str, key: str, size: int, arrays: Arrays) -> Record:
    parts, matrix = _members(key, arrays), _matrix(key, [size, size])
    numbers = {
        name: arrays[f"{key}.{name}"].item()
        for name in ("pull", "tolerance", "error")
        if name in parts
    }
    laws: dict[str, tuple[str, Record]] = {
        "independent": ("IndependentLaw", {"n_features": size}),
        "dense": ("DenseLaw", {}),
        "local": ("LocalLaw", {}),
        "low_rank": ("LowRankLaw", {}),
        "sparse": ("SparseLaw", {"precision": matrix}),
        "plugin": ("PluginLaw", {"graph": matrix}),
    }
    cls, more = laws[kind]
    return _record(cls, **parts | numbers | more)


def _members(key: str, arrays: Arrays) -> Record:
    """The records of the arrays named `key.NAME`, by NAME."""
    names = (member.rpartition(".") for member in arrays)
    return {name: _array(f"{key}.{name}") for parent, _, name in names if parent == key}


def _matrix(key: str, shape: list[int]) -> Record:
    return _record(
        "csr_array", shape=shape, **{part: _array(f"{key}.{part}") for part in CSR_PARTS}
    )


def _array(member: str) -> Record:
    return _record("ndarray", member=member)


def _record(cls: str, /, **parts: Any) -> Record:
    return {"class": cls} | parts


#: Step k reads version k + 1. A step may change the arrays in place.
STEPS: tuple[Callable[[Record, Arrays], Record], ...] = (_from_version_1,)
