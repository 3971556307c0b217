"""The imputer, as a step of a pipeline."""

from dataclasses import replace
from typing import Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._inputs.findings import report, review, review_new_rows
from .._inputs.parsed import Table
from .._inputs.schema import Schema, quote
from .._util.threads import use_threads
from .._util.types import Array, TableLike, VectorLike
from ..covariates._limits.options import Censoring
from ..covariates._resolve import fitted_model
from ._base import AcceptsGaps, Covariates


class ConditionalImputer(TransformerMixin, AcceptsGaps):
    """Replace each gap by its conditional mean. The fitted covariate model is `covariates_`.

    The output is numeric and finite: a category becomes its indicators, and an empty column 0.
    """

    def __init__(
        self,
        covariates: Covariates = "auto",
        *,
        censored: Censoring = "auto",
        n_threads: int | None = None,
    ) -> None:
        self.covariates = covariates
        self.censored = censored
        self.n_threads = n_threads

    def fit(self, X: TableLike, y: object = None) -> Self:
        self._fit(X)
        return self

    def fit_transform(self, X: TableLike, y: object = None) -> Array:
        return self._impute(self._fit(X))

    def transform(self, X: TableLike) -> Array:
        check_is_fitted(self, "covariates_")
        table = Table.read(self._validate(X, self._schema), self._schema)
        report(review_new_rows(table))
        return self._impute(table)

    def _fit(self, X: TableLike) -> Table:
        table = Table.read(self._validate(X))
        with use_threads(self.n_threads, table.values.size):
            table, findings = review(table)
            self.covariates_ = fitted_model(self.covariates, table, censored=self.censored)
        self._schema: Schema = table.schema
        censored, names = self.covariates_.censored_columns, table.schema.feature_names
        empty = [names[j] for j in table.schema.empty if not censored[j]]
        if empty and not getattr(self.covariates, "fitted", False):
            findings.append(f"These columns are empty, and are filled with 0: {quote(empty)}.")
        report(findings)
        return table

    def _impute(self, table: Table) -> Array:
        with use_threads(self.n_threads, table.values.size):
            return self.covariates_.given(table).mean()

    def get_feature_names_out(self, input_features: VectorLike | None = None) -> np.ndarray:
        check_is_fitted(self, "covariates_")
        own = getattr(self, "feature_names_in_", None)
        if input_features is None:
            names = Schema(self.n_features_in_).feature_names if own is None else tuple(own)
        elif len(names := tuple(np.asarray(input_features, dtype=object))) != self.n_features_in_:
            raise ValueError(f"input_features should have length equal to {self.n_features_in_}.")
        elif own is not None and names != tuple(own):
            raise ValueError("input_features is not equal to feature_names_in_.")
        spans = zip(self._schema.spans, names, strict=True)
        columns = [replace(column, name=name) for (column, _), name in spans]
        return np.array([name for each in columns for name in each.feature_names], dtype=object)
