"""The caller's penalty factors, by position or by name, become one for each feature."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._util.types import Array
from . import encoding
from .arrays import first_invalid_size, has_labels, read_vector
from .schema import Schema, quote
from .tables import read_matrix


def read_penalty_factor(penalty_factor: Any, X: Any, n_features: int) -> Array | None:
    """One finite, non-negative factor for each feature, or None.

    Factors come by position or by name, for a column of X or for one of its indicators. Those not
    named are 1. X is the caller's table, or its schema.
    """
    if penalty_factor is None:
        return None
    named_table = X.names is not None if isinstance(X, Schema) else encoding.is_frame(X)
    by_name = isinstance(penalty_factor, Mapping) or (named_table and has_labels(penalty_factor))
    factors = read_vector(
        [factor for _, factor in penalty_factor.items()] if by_name else penalty_factor,
        "penalty_factor",
    )
    if (entry := first_invalid_size(factors)) is not None:
        place = repr(list(penalty_factor.keys())[entry]) if by_name else f"column {entry}"
        raise ValueError(
            f"penalty_factor is {factors[entry]} for {place}. Factors must be finite and not "
            "negative; to leave a column out, drop it."
        )
    if not by_name and len(factors) == n_features:
        return factors
    schema = Schema(n_features)
    if named_table:
        schema = X if isinstance(X, Schema) else read_matrix(X, None, "X")[1]
    if by_name:
        return _factors_by_name(dict(zip(penalty_factor.keys(), factors, strict=True)), schema)
    widths = [span.stop - span.start for _, span in schema.spans]
    if len(factors) != len(widths):
        raise ValueError(
            f"penalty_factor has {len(factors)} values, but X has {len(widths)} columns."
        )
    return np.repeat(factors, widths)


def _factors_by_name(given: dict[Any, float], schema: Schema) -> Array:
    places = {name: slice(j, j + 1) for j, name in enumerate(schema.feature_names)}
    if schema.names is None:
        places |= {str(j): slice(j, j + 1) for j in range(schema.n_features)}
    places |= {column.name: span for column, span in schema.spans}
    if unknown := [name for name in given if str(name) not in places]:
        raise ValueError(f"penalty_factor names columns that X lacks: {quote(unknown)}.")
    factors = np.ones(schema.n_features)
    # Whole columns first, so that a factor for one indicator overrides its column's.
    for name in sorted(given, key=lambda name: places[str(name)].start - places[str(name)].stop):
        factors[places[str(name)]] = given[name]
    return factors
