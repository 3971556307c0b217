"""Which coefficients are reported: named columns, and a factor's levels against its reference."""

from collections.abc import Iterable, Mapping
from numbers import Integral

import numpy as np

from .._inputs.parsed import Table
from .._inputs.schema import Level, Schema, label, quote
from .._util.types import Array, Indices
from .result import JointTest

#: Contrasts whose correlation matrix has a smaller eigenvalue than this are one contrast.
SINGULAR = 1e-9


def reference_levels(table: Table, given: Mapping[str, Level] | None) -> dict[str, int]:
    """For each factor, the position of its reference level: by default the first that occurs."""
    given = {str(name): level for name, level in (given or {}).items()}
    factors = {column.name: (column, span) for column, span in table.schema.spans if column.levels}
    if unknown := [name for name in given if name not in factors]:
        raise ValueError(f"reference names columns that are not factors of X: {quote(unknown)}.")
    references = {}
    for name, (column, span) in factors.items():
        values = table.values[:, span] == 1
        two = len(column.codes) == 2
        occurs = (
            np.append((table.values[:, span] == 0).any(), values.any()) if two else values.any(0)
        )
        references[name] = 0 if two else int(occurs.argmax())
        if name in given:
            references[name] = code = column.codes.get(label(given[name]), -1)
            if code < 0 or not occurs[code]:
                raise ValueError(f"The reference {given[name]!r} does not occur in {name!r}.")
    return references


def read_columns(columns: Iterable[str | int] | str | int | None, schema: Schema) -> Indices:
    """The features that `columns` names: a column by its name or position, or one level."""
    if columns is None:
        return np.arange(schema.n_features)
    asked = [columns] if isinstance(columns, str | int | np.integer) else list(columns)
    places = {name: slice(j, j + 1) for j, name in enumerate(schema.feature_names)}
    places |= {column.name: span for column, span in schema.spans}
    if asked and all(isinstance(each, bool | np.bool_) for each in asked):
        if len(asked) != schema.n_columns:
            raise ValueError(f"columns is a mask of {len(asked)}, but X has {schema.n_columns}.")
        asked = [column.name for column, _ in np.array(schema.spans, object)[np.array(asked)]]
    features: list[int] = []
    for each in asked:
        span = places.get(str(each))
        if (
            span is None
            and isinstance(each, Integral)
            and -schema.n_columns <= int(each) < schema.n_columns
        ):
            span = schema.spans[int(each)][1]
        if span is None:
            raise ValueError(f"columns holds {each!r}, which is not among X's {schema.n_columns}.")
        features += range(span.start, span.stop)
    if not features:
        raise ValueError("columns is empty. Leave it out to get every column.")
    return np.array(list(dict.fromkeys(features)))


def joint_test(estimate: Array, influence: Array, freedom: Array) -> JointTest:
    """Of the identified contrasts, scaled as Hotelling's T^2 (Tipton and Pustejovsky, 2015)."""
    from scipy.special import fdtrc

    sizes = np.linalg.norm(influence, axis=0)
    known = (freedom > 0) & (sizes > 0)
    if not known.any():
        return JointTest(0.0, 0, 0.0, 1.0)
    unit = influence[:, known] / sizes[known]
    values, vectors = np.linalg.eigh(unit.T @ unit)
    kept = values > SINGULAR
    wald = float(((estimate[known] / sizes[known] @ vectors[:, kept]) ** 2 / values[kept]).sum())
    k = int(kept.sum())
    # Each contrast has its own few rows, so their degrees of freedom add up, as in Welch's ANOVA.
    total = min((k + 1) / 2 / np.mean(1 / freedom[known]), len(influence) - 1)
    denominator = max(float(total) - k + 1, 1.0)
    statistic = wald / k * denominator / (denominator + k - 1)
    return JointTest(statistic, k, denominator, float(fdtrc(k, denominator, statistic)))
