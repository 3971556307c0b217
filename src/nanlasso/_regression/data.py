"""The caller's data for a regression, validated."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from .._inputs.findings import review
from .._inputs.parsed import Table
from .._inputs.schema import Level, Schema
from .._inputs.sparse_table import SparseTable, read_any_table
from .._inputs.splits import Split, check_fold_count, dealt_splits, given_splits, read_groups
from .._inputs.tables import read_weights
from .._missingness.joint import with_outcome
from .._solver.families import GAUSSIAN, Family
from .._solver.outcomes import read_offset
from .._util.types import Array, Indices, Mask
from .copies import find_copies


@dataclass(frozen=True)
class RegressionData:
    """Everything here is of all the caller's rows. `usable` marks those in the regression."""

    X: Table
    #: For Cox, the columns time and event.
    y: Array
    weights: Array
    usable: Mask
    family: Family = GAUSSIAN
    classes: tuple[Level, ...] = ()
    offset: Array | None = None
    #: A code for each row's group.
    groups: Indices | None = None
    findings: tuple[str, ...] = ()

    @classmethod
    def read(
        cls,
        X: Any,
        y: Any,
        sample_weight: Any,
        family: Family = GAUSSIAN,
        offset: Any = None,
        groups: Any = None,
    ) -> "RegressionData":
        table = read_any_table(X)
        n = len(table)
        response, classes = family.read(y, X, n, allow_missing=True)
        weights = read_weights(sample_weight, X, n)
        weights = np.ones(n) if weights is None else weights / weights.max()
        usable = _has_response(response) & (weights > 0)
        if not usable.any():
            raise ValueError("No row has both a response and a positive weight.")
        family.check(response[usable])
        offset, groups = read_offset(offset, X, n), read_groups(groups, X, n)
        return cls(table, response, weights, usable, family, classes, offset, groups)

    @property
    def schema(self) -> Schema:
        return self.X.schema

    @property
    def n_without_response(self) -> int:
        return int(np.count_nonzero(~_has_response(self.y)))

    @cached_property
    def usable_rows(self) -> Table:
        return self.X if self.usable.all() else self.X.rows(self.usable)

    @property
    def usable_groups(self) -> Indices | None:
        return None if self.groups is None else self.groups[self.usable]

    def joint_table(self) -> Table:
        """X with y's columns beside it. A row that is not in the regression shows no y."""
        y = self.y if self.offset is None or self.family is not GAUSSIAN else self.y - self.offset
        return with_outcome(self.X, np.where(self.usable, y.T, np.nan).T, self.family)

    @property
    def sparse(self) -> bool:
        return isinstance(self.X, SparseTable)

    def reviewed(self) -> "RegressionData":
        """With the findings on its values, and a schema that knows their usual range."""
        if self.sparse:
            return self
        amounts = (
            None
            if self.classes
            else np.where(self.usable, self.y.T, np.nan).reshape(-1, len(self.y))[0]
        )
        table, findings = review(self.X, amounts)
        return replace(self, X=table, findings=tuple(findings))

    def splits(self, cv: Any, random_state: Any, X: Any, y: Any, groups: Any) -> list[Split]:
        """The folds of all the rows. X, y and `groups` are the caller's, for a splitter."""
        self.family.check(self.y[self.usable], least=2)
        if isinstance(cv, Integral):
            units = self._copies() if self.groups is None else self.groups
            if self.groups is None and units is not None:
                check_fold_count(int(cv), int(units.max()) + 1, "distinct rows")
            splits = dealt_splits(int(cv), units, self.usable, self._rare(), random_state)
        else:
            splits = given_splits(cv, groups, X, y, self.usable)
        if self.family is not GAUSSIAN:
            for k, split in enumerate(splits):
                try:
                    self.family.check(self.y[split.train][self.usable[split.train]])
                except ValueError as error:
                    raise ValueError(f"In the training rows of fold {k}, {error}") from None
        return splits

    def _copies(self) -> Indices | None:
        if (codes := find_copies(self.usable_rows.values, self.y[self.usable])) is None:
            return None
        units = np.zeros(len(self.y), np.intp)
        units[self.usable] = codes
        return units

    def _rare(self) -> Mask | None:
        """The rows that every fold needs its share of: the smaller class, or the events."""
        if self.family is GAUSSIAN:
            return None
        marked = (self.y[:, 1] if self.family.name == "cox" else self.y) > 0
        return marked if marked[self.usable].mean() <= 0.5 else ~marked


def _has_response(y: Array) -> Mask:
    return np.asarray(~np.isnan(y.reshape(len(y), -1)).any(axis=1))
