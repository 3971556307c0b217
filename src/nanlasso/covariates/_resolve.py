"""The `covariates` argument of the public calls."""

import copy

from .._inputs.parsed import Table
from .._inputs.schema import Schema
from .._util.types import Indices
from ._auto import Auto
from ._base import CovariateModel
from ._limits.options import Censoring


def fitted_model(
    covariates: str | CovariateModel,
    table: Table,
    *,
    censored: Censoring = "auto",
    groups: Indices | None = None,
) -> CovariateModel:
    """A fitted model for this table, which later changes to the caller's model do not touch.

    "auto" and an unfitted model are fitted to it. A fitted one is checked against it.
    """
    model = copy.copy(as_model(covariates))
    if not model.fitted:
        return model.fit(table, censored=censored, groups=groups)
    model.given(table)
    schema = table.schema
    unnamed = Schema(schema.n_features).feature_names
    if model.schema is not None and unnamed not in (
        model.schema.feature_names,
        schema.feature_names,
    ):
        for ours, theirs in zip(model.schema.feature_names, schema.feature_names, strict=True):
            if ours != theirs:
                raise ValueError(
                    f"X has the column {theirs!r} where the fitted covariate model has {ours!r}. "
                    "Give X the model's columns, or pass an unfitted model."
                )
    model.schema = schema
    model.declare(table, censored)
    return model


def as_model(covariates: object) -> CovariateModel:
    """The caller's own model, or a new `Auto`."""
    if isinstance(covariates, CovariateModel):
        return covariates
    if isinstance(covariates, str) and covariates == "auto":
        return Auto()
    raise (ValueError if isinstance(covariates, str) else TypeError)(
        f'covariates must be "auto" or a model such as covariates.Dense(), not {covariates!r}.'
    )
