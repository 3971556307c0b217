"""What all covariate models share: reading tables, the guard, and work over row blocks."""

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from .._inputs.findings import report, review_new_rows, reviewed
from .._inputs.parsed import Table
from .._inputs.schema import Schema
from .._inputs.splits import read_groups
from .._inputs.tables import write_features, write_table
from .._util.threads import use_threads
from .._util.types import Array, Indices, Mask, TableLike, VectorLike
from ._conditional import Conditional
from ._constraints import Constraints, listed, with_limits
from ._fitted.base import Distribution
from ._fitted.gaussian import FittedGaussian
from ._fitted.leading import Leading
from ._limits.censored import without_limits
from ._limits.fit import fit_censored, known_rules
from ._limits.options import Censoring, Declared, declared_limits
from ._limits.rules import Limit, Rules, in_words
from ._outliers.screen import screen
from ._report import hidden_errors, missing_rates, without_empty

__all__ = ["CovariateModel", "FittedGaussian"]


class CovariateModel(ABC):
    """A Gaussian model of the rows of X. It never sees y.

    A subclass keeps each argument of its constructor in an attribute of the same name.
    """

    schema: Schema | None = None
    distribution: Distribution | None = None
    #: The detection limits that were found, given or read from text.
    limits: tuple[Limit, ...] = ()
    missing_rate: Array | None = None
    #: Each column's root mean square error on hidden entries, in its standard deviations.
    hidden_error: Array | None = None
    #: False for a model whose parameters are given.
    _learns = True

    @abstractmethod
    def _estimate(self, X: np.ndarray) -> FittedGaussian:
        """Estimate the parameters from a validated array with NaN, which must not be changed."""

    @property
    def _guarded(self) -> bool:
        """Whether outliers are kept out of `_estimate` and of other columns' imputations.

        False for a model that promises the textbook formula.
        """
        return True

    @property
    def fitted(self) -> bool:
        """Whether the model can impute."""
        return self.distribution is not None

    def describe(self) -> str:
        """One line for a summary: the family and its setting."""
        return type(self).__name__

    def __repr__(self) -> str:
        arguments = [
            f"{name}={_brief(getattr(self, name))}"
            for name, parameter in inspect.signature(type(self)).parameters.items()
            if _brief(getattr(self, name, parameter.default)) != _brief(parameter.default)
        ]
        call = f"{type(self).__name__}({', '.join(arguments)})"
        return f"<{call}, fitted: {self.describe()}>" if self.fitted else call

    def fit(
        self,
        X: TableLike | Table,
        *,
        censored: Censoring = "auto",
        groups: VectorLike | None = None,
        n_threads: int | None = None,
    ) -> Self:
        """Estimate the model from a table with missing entries, or from a parsed `Table`.

        `censored` says which missing entries lie beyond detection limits: "auto" finds hard
        limits, "low" or "high" holds for all columns of numbers, a dict gives one of those or a
        limit by column, and False is none. Rows with one label in `groups`, such as a subject's
        replicates, are held out together.
        """
        table = X if isinstance(X, Table) else reviewed(Table.read(X))
        codes = read_groups(groups, X, len(table))
        with use_threads(n_threads, table.values.size):
            declared = declared_limits(censored, table, search=self._guarded)
            # The work is done on a copy, so that a fit that fails leaves this model as it was.
            model = copy.copy(self)
            model.schema, model.limits = table.schema, ()
            model.distribution = model._constrained_estimate(table, declared, codes)
            model.missing_rate = missing_rates(table.values)
            if not self._learns:
                model.declare(table, censored)
        vars(self).update(vars(model))
        return self

    def declare(self, table: Table, censored: Censoring) -> None:
        """Cut a fitted model off at the limits that `censored` gives, unless it has its own."""
        distribution = self._fitted_distribution()
        declared = declared_limits(censored, table, search=False)
        if declared.signs.any() and not self.limits:
            rules = known_rules(table, declared, distribution)
            self.distribution = with_limits(distribution, rules)
            self.limits = listed(table, rules, "given")

    @property
    def censored_columns(self) -> Mask:
        """Whether each column has a detection limit."""
        schema = self.schema or Schema(self._fitted_distribution().n_features)
        if not self.limits:
            return np.zeros(schema.n_features, bool)
        return np.isin(schema.feature_names, [limit.column for limit in self.limits])

    def describe_limits(self) -> str:
        """The detection limits in words, or "" if there are none."""
        return in_words(self.limits)

    def table(self, X: TableLike | None = None) -> dict[str, np.ndarray]:
        """Each column's share of missing entries, and its error on entries that were hidden.

        The error is a root mean square in the column's standard deviations, so mean fill has
        about 1, and it is NaN where none were hidden. The entries are those that the model hid
        from itself in `fit`, or else entries of X, which should be new rows.
        """
        schema = self.schema or Schema(self._fitted_distribution().n_features)
        rate, error = self.missing_rate, self.hidden_error
        if X is not None:
            table = Table.read(X, schema)
            with use_threads(None, table.values.size):
                rate, error = missing_rates(table.values), hidden_errors(self.given(table))
        unknown = np.full(schema.n_features, np.nan)
        limits = {limit.column: limit.value for limit in reversed(self.limits)}
        return {
            "column": np.array(schema.feature_names),
            "missing": (unknown if rate is None else rate)[: schema.n_features],
            "error": (unknown if error is None else error)[: schema.n_features],
            "limit": np.array([limits.get(name, np.nan) for name in schema.feature_names]),
        }

    def leading(self, schema: Schema) -> Self:
        """The model of the first columns, which `schema` names, with the rest integrated out."""
        model = copy.copy(self)
        model.distribution = Leading(self._fitted_distribution(), schema.n_features)
        model.schema = schema
        return model

    def impute(self, X: TableLike, *, n_threads: int | None = None) -> Any:
        """A copy of X with each missing entry replaced by its conditional mean."""
        return self._on_table(_completed, write_table, X, n_threads)

    def conditional_std(self, X: TableLike, *, n_threads: int | None = None) -> Any:
        """A table like X of conditional standard deviations, with 0 at the observed entries."""
        return self._on_table(Conditional.std, write_features, X, n_threads)

    def given(self, table: Table) -> Conditional:
        """The rows of a parsed table under this model, for the rest of the package."""
        distribution = self._fitted_distribution()
        if table.intervals and not self.limits:
            distribution = with_limits(distribution, Rules.none(distribution.n_features))
        return Conditional(distribution, table)

    def _on_table(
        self,
        method: Callable[[Conditional], Array],
        write: Callable[..., Any],
        X: Any,
        n_threads: int | None,
    ) -> Any:
        n_features = self._fitted_distribution().n_features
        is_row = self.schema is None and np.ndim(X) == 1
        table = Table.read(X, Schema(n_features) if is_row else self.schema)
        with use_threads(n_threads, table.values.size):
            findings, out = review_new_rows(table), method(self.given(table))
            if method is _completed and self._learns:
                findings += without_empty(out, table, self.censored_columns)
        report(findings)
        return write(out, table.schema, X)

    def _constrained_estimate(
        self, table: Table, declared: Declared, groups: Indices | None
    ) -> Distribution:
        """`_screened_estimate`, with the table's limits, and if guarded its bounds and levels."""
        model: Distribution
        if self._learns and (declared.signs.any() or table.intervals):
            estimators = self._latent_estimate, self._screened_estimate
            model = censored = fit_censored(table, declared, groups, *estimators)
            self.limits = listed(table, censored.rules, declared.source)
        else:
            model = self._screened_estimate(table.values, groups)
            model = model if self._learns else without_limits(model)
        return Constraints.beside(table, model).around(model) if self._guarded else model

    def _latent_estimate(self, values: np.ndarray, groups: Indices | None) -> Distribution:
        """`_screened_estimate` for normal scores, which gives only Gaussians."""
        return self._screened_estimate(values, groups)

    def _screened_estimate(self, values: np.ndarray, groups: Indices | None) -> Distribution:
        """`_estimate`, without the outliers if the model is guarded."""
        if not self._guarded:
            return self._estimate(values)
        screened, fences = screen(values)
        return self._estimate(screened).with_fences(fences)

    def _fitted_distribution(self) -> Any:
        if self.distribution is None:
            raise ValueError(f"This {type(self).__name__} model is not fitted: call fit(X) first.")
        return self.distribution


def _completed(rows: Conditional) -> Array:
    return rows.mean("imputation")


def _brief(value: Any) -> str:
    """An argument's repr, or the shape of an array."""
    shape = (len(value),) if isinstance(value, list) else getattr(value, "shape", ())
    return f"<{' x '.join(map(str, shape))} array>" if shape else repr(value)
