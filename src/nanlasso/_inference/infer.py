"""Confidence intervals and p-values for the coefficients of a regression with gaps."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Literal

import numpy as np

from .._inputs.schema import Level, label
from .._missingness.report import Missingness
from .._regression.data import RegressionData
from .._regression.prepare import warn_of_gaps
from .._solver.families import FamilyName, Ties, read_family
from .._util import options as _options
from .._util.progress import show_progress
from .._util.report import percent
from .._util.threads import use_threads
from .._util.types import Indices, Seed, TableLike, VectorLike
from ..covariates._base import CovariateModel
from ..covariates._limits.options import Censoring
from ..covariates._resolve import as_model
from .design import Design, made_dense, require_units
from .desparsify import desparsify
from .factors import joint_test, read_columns, reference_levels
from .first_fit import first_fit
from .pilot import Pilot
from .result import Inference, read_level

_MODELS = {"gaussian": "Linear", "binomial": "Logistic", "poisson": "Poisson", "cox": "Cox"}


def infer(
    X: TableLike,
    y: TableLike,
    *,
    family: FamilyName | Literal["auto"] = "auto",
    level: float = 0.95,
    columns: Iterable[str | int] | str | int | None = None,
    reference: Mapping[str, Level] | None = None,
    covariates: Literal["auto"] | CovariateModel = "auto",
    censored: Censoring = "auto",
    groups: VectorLike | None = None,
    sample_weight: VectorLike | None = None,
    offset: VectorLike | None = None,
    ties: Ties = "efron",
    random_state: Seed = 0,
    progress: bool = False,
    n_threads: int | None = None,
) -> Inference:
    """Estimate each column's effect given all the others, with an interval and a p-value.

    This is the desparsified LASSO, so there may be more columns than rows if few of them matter.
    The errors are robust ones. They allow for the noise of imputation, for the covariate model's
    own error, and for gaps that depend on y. Where `fit(debias=True)` shrinks a sparse model less
    to predict better, `infer` removes the shrinkage from every coefficient to test it.

    Parameters
    ----------
    X, y, family, covariates, censored, offset, ties, progress, n_threads
        As in `fit`.
    level
        The intervals' coverage.
    columns
        The names or positions of the columns to report, in that order. All of X is adjusted for.
    reference
        For any factor, the level that the others are compared with. By default it is the first.
    groups
        A label for each row. The errors allow for any dependence among rows with one label.
    sample_weight
        Sampling weights: their scale does not matter, and a weight of 2 is not two rows.
    random_state
        Seeds the draws that are used where the gaps depend on y.
    """
    level, rng = read_level(level), _options.generator(random_state)
    data = RegressionData.read(X, y, sample_weight, read_family(family, ties, y), offset, groups)
    data = replace(data, X=made_dense(data.X)).reviewed()
    wanted = read_columns(columns, data.schema)
    references = reference_levels(data.usable_rows, reference)
    require_units(data, 2, "A standard error")

    with use_threads(n_threads, data.X.values.size), show_progress(progress):
        design, pilot, found = first_fit(data, as_model(covariates), censored, references, rng)
        result = _result(data, design, pilot, wanted, references, found, level)
    warn_of_gaps(data.n_without_response, design.observed, data.schema, data.findings)
    return result


def _result(
    data: RegressionData,
    design: Design,
    pilot: Pilot,
    wanted: Indices,
    references: dict[str, int],
    found: Missingness,
    level: float,
) -> Inference:
    schema, scale = data.schema, design.units.gain * design.y_scale
    names, levels, contrasts = list(schema.feature_names), {}, {}
    for column, span in schema.spans:
        features = np.arange(span.start, span.stop)
        if column.levels is None or len(column.levels) < 2 or not np.isin(features, wanted).any():
            continue
        code = references[column.name]
        levels[column.name] = label(column.levels[code])
        if len(column.levels) > 2:
            wanted = wanted[wanted != features[code]]
            contrasts[column.name] = np.delete(features, code)
        elif code == 1:
            names[span.start] = f"{column.name}={label(column.levels[0])}"
            scale[span.start] *= -1
    if len(wanted) == 0:
        raise ValueError("columns names only a reference level. Choose another with `reference`.")
    targets = np.unique(np.concatenate([wanted, *contrasts.values()]))
    fitted = desparsify(design, pilot, targets)
    tests = {}
    for name, features in contrasts.items():
        at = np.searchsorted(targets, features)
        tests[name] = joint_test(fitted.estimate[at], fitted.influence[:, at], fitted.freedom[at])
    at = np.searchsorted(targets, wanted)
    known = fitted.freedom[at] > 0
    return Inference(
        feature_names=tuple(names[j] for j in wanted),
        estimate=np.where(known, fitted.estimate[at] * scale[wanted], 0),
        se=fitted.errors[at] * np.where(known, np.abs(scale[wanted]), 1),
        df=fitted.freedom[at],
        level=level,
        missing_rates=1 - design.observed.count[wanted] / len(design.X),
        family=data.family.name,
        references=levels,
        joint_tests=tests,
        missingness=found,
        title=f"{_MODELS[data.family.name]} regression: each effect given the other columns",
        facts=tuple(_facts(data, design, pilot, found)),
    )


def _facts(
    data: RegressionData, design: Design, pilot: Pilot, found: Missingness
) -> Iterator[tuple[str, str]]:
    if data.classes:
        other, modelled = map(label, data.classes)
        yield "Outcome", f"the probability of {modelled}, against {other}"
    used, given = len(design.X), len(data.y)
    yield "Rows", f"{used:,} used" + f" of {given:,}" * (used < given)
    if found.cause != "none":
        yield "Missing", f"{percent(design.missing.mean())} of entries"
        yield from (("Gaps", each) for each in (found.finding, found.treatment, found.assumption))
        yield "Covariates", design.model.describe()
    method = "all columns fitted together, with no penalty"
    if pilot.searched:
        method = f"desparsified LASSO, from {len(pilot.support):,} selected columns. It assumes "
        method += "that few columns matter"
    yield "Method", method
    clusters = design.clusters
    yield "Errors", "robust" + ("" if clusters is None else f", over {clusters.max() + 1:,} groups")
