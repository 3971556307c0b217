"""The fitted regression that `fit` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._inputs.parsed import Table
from .._inputs.schema import Schema
from .._saving import archive
from .._solver.results import CrossValidation, Path
from .._util.threads import row_blocks, use_threads
from .._util.types import Array
from .._util.validation import require, require_array
from ..covariates._base import CovariateModel
from . import summary

#: `predict` imputes this many entries at a time, so that its memory does not grow with X.
PREDICT_ENTRIES = 1 << 22


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Fit:
    """A sparse linear model, with the covariate model that fills the gaps in its rows."""

    coef: Array
    intercept: float
    alpha: float
    sigma: float
    gap: float
    converged: bool
    covariates: CovariateModel
    #: In the units of X. None unless the penalty came from cross-validation.
    path: Path | None
    cv: CrossValidation | None
    #: "lasso" or "sqrt"
    method: str
    l1_ratio: float
    #: None without `debias`, else "plain", "relaxed" or "reweighted".
    refit: str | None
    #: Whether `debias` weighted the rows by their imputation variance.
    variance_weighted: bool
    schema: Schema
    missing_rates: Array
    #: Each completed column's standard deviation, so `coef * scales` compares across columns.
    scales: Array
    n_rows: int
    #: The rows in the regression: those with a response and a positive weight.
    n_rows_used: int
    n_rows_without_response: int

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.schema.feature_names

    @property
    def selected(self) -> NDArray[np.intp]:
        """The positions of the nonzero coefficients."""
        return np.flatnonzero(self.coef)

    @property
    def selected_names(self) -> tuple[str, ...]:
        return tuple(self.feature_names[j] for j in self.selected)

    def predict(self, X: Any, *, n_threads: int | None = None) -> Array:
        """The fitted response for each row of X, which may have gaps or be a single row."""
        table = Table.read(X, self.schema)
        values = table.values
        selected = self.selected
        fitted = np.empty(len(values))
        with use_threads(n_threads, values.size):
            for rows in row_blocks(len(values), self.schema.n_features, PREDICT_ENTRIES):
                block = values[rows]
                used = block[:, selected].astype(np.float64, copy=False)
                # Only a gap in a selected column needs its row imputed.
                gappy = np.flatnonzero(np.isnan(used).any(axis=1))
                if len(gappy):
                    used[gappy] = self.covariates.given(table.rows(rows.start + gappy)).mean()[
                        :, selected
                    ]
                fitted[rows] = used @ self.coef[selected] + self.intercept
        return fitted

    def table(self) -> dict[str, Any]:
        """The selected columns, largest effect first, in a form that `DataFrame` accepts.

        "per_sd" is the change in y for one standard deviation of the column.
        """
        effects = self.coef * self.scales
        order = self.selected[np.argsort(-np.abs(effects[self.selected]), kind="stable")]
        return {
            "column": [self.feature_names[j] for j in order],
            "coef": self.coef[order],
            "per_sd": effects[order],
            "missing": self.missing_rates[order],
        }

    def summary(self, max_rows: int | None = summary.MAX_ROWS) -> str:
        """What `print` shows. `max_rows=None` lists every selected column."""
        return summary.text(self, max_rows)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return summary.html(self)

    def validate(self) -> None:
        """Raise ValueError unless the parts agree with one another. `load` calls this."""
        p = self.schema.n_features
        for name in ("coef", "scales", "missing_rates"):
            require(getattr(self, name).shape == (p,), name)
        require(np.isfinite(self.coef).all() and np.isfinite(self.intercept), "coef")
        distribution = self.covariates.distribution
        require(distribution and distribution.n_features == p, "covariate model")
        if path := self.path:
            require(path.alphas.shape == path.intercepts.shape == path.gaps.shape, "path")
            require_array(path.coefs, (path.alphas.size, p), "path", finite=False)
        if cv := self.cv:
            require(cv.alphas.shape == cv.mean.shape == cv.se.shape, "cv")
        self.summary()

    def save(self, path: archive.File) -> None:
        """Write the fit for `load`, as one .npz file, to a path or a file open in binary mode.

        An older file is replaced only on success, and keeps its mode.
        """
        archive.write(self, path)


def load(path: archive.File) -> Fit:
    """The fit that `Fit.save` wrote. The file holds no pickle, so loading it runs no code."""
    return archive.read(Fit, path)
