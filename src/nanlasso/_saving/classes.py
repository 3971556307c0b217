"""Which classes a file may name, what an object's state is, and how it is put back.

An object's state is its constructor's arguments, each kept in an attribute of the same name, as
in any dataclass. A covariate model changes when it is fitted, so its state is all its attributes.
"""

import inspect
from collections.abc import Iterable, Iterator
from dataclasses import is_dataclass
from functools import cache
from typing import Any, get_type_hints

from .._util.validation import require
from ..covariates._base import CovariateModel

_PACKAGE = __name__.removesuffix("_saving.classes")


def is_ours(kind: object) -> bool:
    return isinstance(kind, type) and kind.__module__.startswith(_PACKAGE)


def family(cls: type) -> Iterator[type]:
    """The class and its subclasses in this package."""
    yield cls
    subclasses: list[type] = cls.__subclasses__()
    for subclass in filter(is_ours, subclasses):
        yield from family(subclass)


@cache
def annotations(cls: type[Any]) -> dict[str, Any]:
    """The declared types of the state. One that is not declared may hold any plain data."""
    on_class = is_dataclass(cls) or issubclass(cls, CovariateModel | tuple)
    # scipy.sparse is slow to import, so modules name this class for type checkers alone.
    return get_type_hints(cls if on_class else cls.__init__, localns={"csr_array": Any})


def state(value: object) -> dict[str, Any]:
    if isinstance(value, CovariateModel):
        return vars(value)
    return {name: getattr(value, name) for name in _parameters(type(value))}


def known(cls: type, names: Iterable[str]) -> list[str]:
    """The names that can be part of the state. A later release may have saved more."""
    if issubclass(cls, CovariateModel):  # whose methods and properties must not be hidden
        return [name for name in names if not hasattr(getattr(cls, name, None), "__get__")]
    return list(filter(_parameters(cls).__contains__, names))


def rebuild(cls: type[Any], saved: dict[str, Any]) -> Any:
    """The object with this state. What was added after it was saved takes its default."""
    if not issubclass(cls, CovariateModel):
        return cls(**saved)
    defaults = {name: parameter.default for name, parameter in _parameters(cls).items()}
    model = cls.__new__(cls)
    vars(model).update(defaults | saved)
    require(all(value is not inspect.Parameter.empty for value in vars(model).values()), "model")
    return model


def _parameters(cls: type) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(cls).parameters)
