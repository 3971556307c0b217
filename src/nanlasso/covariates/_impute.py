"""Imputation in one call."""

import copy
from typing import Any

import numpy as np

from .._inputs.findings import report, review
from .._inputs.parsed import Table
from .._inputs.splits import read_groups
from .._inputs.tables import write_table
from .._util.progress import show_progress
from .._util.threads import use_threads
from .._util.types import TableLike, VectorLike
from ._auto import Auto
from ._base import CovariateModel
from ._limits.options import Censoring, declared_limits
from ._report import without_empty
from ._resolve import as_model, fitted_model


def impute(
    X: TableLike,
    covariates: str | CovariateModel = "auto",
    *,
    censored: Censoring = "auto",
    groups: VectorLike | None = None,
    progress: bool = False,
    n_threads: int | None = None,
) -> Any:
    """A copy of X with each missing entry replaced by its conditional mean.

    Observed entries come back bit for bit, and a data frame comes back as the same kind of frame.
    `covariates` is "auto" or a model from `nanlasso.covariates`. A fitted model is used as it is.
    An unfitted one is copied, and the copy is fitted to X, with `censored` and `groups` as in
    `CovariateModel.fit`. `progress` shows bars, through tqdm.
    """
    model = as_model(covariates)
    if model.fitted:
        if not (censored is False or censored == "auto"):
            model = copy.copy(model)
            model.declare(Table.read(X, model.schema), censored)
        with show_progress(progress):
            return model.impute(X, n_threads=n_threads)
    table = Table.read(X)
    values, codes = table.values, read_groups(groups, X, len(table))
    with use_threads(n_threads, values.size), show_progress(progress):
        table, findings = review(table)
        if isinstance(model, Auto) and not np.isnan(values.min()):
            declared_limits(censored, table, search=False)  # which checks it
            completed = np.array(values, dtype=np.float64, order="C")
        else:
            model = fitted_model(model, table, censored=censored, groups=codes)
            completed = model.given(table).mean("imputation")
            findings += without_empty(completed, table, model.censored_columns)
    report(findings)
    return write_table(completed, table.schema, X)
