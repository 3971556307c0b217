"""`fit` and `predict` for Dask arrays, with more rows than one machine holds."""

from collections.abc import Callable
from functools import partial
from math import isqrt
from numbers import Integral
from operator import add
from typing import Any, Literal, get_args

import dask.array as da
import numpy as np
from dask.base import compute
from dask.delayed import delayed

from ._inputs.arrays import check_rows, read_column
from ._inputs.findings import review
from ._inputs.magnitudes import check_magnitude, least_sizes, refuse_lost_columns
from ._inputs.parsed import Table
from ._inputs.schema import Schema
from ._inputs.splits import Split, check_fold_count, read_groups
from ._inputs.tables import check_shape, read_response
from ._missingness.diagnosis import diagnose
from ._missingness.report import Missingness
from ._regression.assemble import in_data_units
from ._regression.chunks import Chunk, Dealer, Reducer, Survey, survey
from ._regression.cv import Rule
from ._regression.folds import Folds
from ._regression.penalised import Plan, solve
from ._regression.prepare import warn_of_gaps
from ._regression.result import Fit
from ._regression.samples import GramSample, as_path
from ._regression.streaming import in_solver_units
from ._regression.units import Scaling
from ._regression.unseen import shared_training
from ._solver.families import FamilyName
from ._solver.problem import Settings, warn_unless_converged
from ._util import options as _options
from ._util.moments import Moments, column_moments
from ._util.threads import use_threads
from ._util.types import Array, Indices, PenaltyFactors, Seed, VectorLike
from .covariates._base import CovariateModel
from .covariates._limits.options import Censoring
from .covariates._resolve import as_model, fitted_model

__all__ = ["MAX_COLUMNS", "fit", "predict"]

#: With up to five folds. A task holds a p x p matrix for each fold, 1 GB in all at this size.
MAX_COLUMNS = 5000
#: A column with fewer values than this in the sample is filled with its mean over all rows.
FEWEST_VALUES = 30


def fit(
    X: da.Array | np.ndarray,
    y: da.Array | VectorLike,
    *,
    family: Literal["auto"] | FamilyName = "auto",
    alpha: float | None = None,
    covariates: Literal["auto"] | CovariateModel = "auto",
    censored: Censoring = "auto",
    standardize: bool = True,
    fit_intercept: bool = True,
    cv: int | VectorLike = 5,
    random_state: Seed = 0,
    rule: Rule = "min",
    sample_weight: VectorLike | float | None = None,
    penalty_factor: PenaltyFactors | None = None,
    l1_ratio: float = 1.0,
    tol: float = 1e-6,
    n_threads: int | None = None,
) -> Fit:
    """`nanlasso.fit` for a Dask array X of any number of rows, and at most 5,000 columns.

    One pass draws a bounded sample of rows for the covariate model. A second imputes each chunk
    and adds up a Gram matrix for each fold, on which the LASSO is solved here.

    Parameters
    ----------
    y, sample_weight
        Dask arrays, chunked in any way, or vectors in memory.
    family
        Only squared error adds up as a Gram matrix. A y of 0 and 1 needs "gaussian" to be said.
    cv
        A number of shuffled folds, or a fold label for each row. With k folds, more than five, the
        limit on the columns is 5,000 sqrt(5 / k).
    n_threads
        For the work that is done here, not in Dask's tasks.

    The other arguments are those of `nanlasso.fit`.
    """
    _options.choice(rule, "rule", get_args(Rule))
    _refuse_family(_options.choice(family, "family", ("auto", *get_args(FamilyName))))
    alpha = None if alpha is None else _options.number(alpha, "alpha")
    as_model(covariates)
    X = _whole_rows(X)
    _check_width(X.shape[1], 1)
    schema = Schema(X.shape[1])
    settings = Settings.read(schema, X.shape[1], penalty_factor, l1_ratio, tol)
    X = _with_known_rows(X)
    if 0 in X.shape:
        check_shape(X.shape, "X")
    X = X.rechunk({0: tuple(size for size in X.chunks[0] if size)})
    if not isinstance(y, da.Array):
        y = read_response(y, X, len(X), allow_missing=True)
    y = _beside(X, y, "y")
    weights = None if sample_weight is None else _beside(X, sample_weight, "sample_weight")
    dealer, labels = (Dealer(1), None) if alpha is not None else _read_cv(X, cv, random_state)
    _check_width(X.shape[1], dealer.n_folds)

    starts = np.cumsum((0, *X.chunks[0][:-1])).tolist()
    chunks = list(zip(starts, *(_pieces(a, len(starts)) for a in (X, y, weights)), strict=True))
    found, sample, sampled = _first_pass(chunks, *X.shape)
    if found.n_usable == 0:
        raise ValueError("No row has both a response and a positive weight.")
    if family == "auto" and found.has_binary_response:
        _refuse_family("binomial")
    check_fold_count(dealer.n_folds, found.n_usable, "rows")
    if not standardize:
        check_magnitude(found.observed.scale.max(), "X")
        least = least_sizes(alpha, settings.penalty_factor, found.response.scale[0])
        refuse_lost_columns(found.observed.scale, least, schema)
    table, findings = review(Table(sample.values, schema), sample.y)
    schema = table.schema
    warn_of_gaps(found.n_without_response, found.observed, schema, findings)
    learn = partial(_sampled_model, covariates, censored, everywhere=found.everywhere)
    with use_threads(n_threads):
        model = learn(sample.values)
        rows = sample.usable
        missingness = Missingness()
        if len(rows):
            missingness = diagnose(Table(sample.values[rows], schema), sample.y[rows], model)
        unseen = []
        incomplete = found.observed.count.min() < found.n_usable
        if labels is not None and incomplete and not as_model(covariates).fitted:
            codes = dealer.folds(0, len(sampled), labels[sampled].compute())
            splits = [Split(len(codes), np.flatnonzero(codes == k)) for k in range(dealer.n_folds)]
            for known, members in shared_training(splits):
                own = sample.values[known if known.any() else slice(None)]
                unseen += [learn(own)] * len(members)
    del sample
    dtype = np.dtype(np.float32 if X.dtype == np.float32 else np.float64)
    scaling = Scaling(standardize, fit_intercept, found.observed, found.n_usable, dtype)
    reducer = Reducer(model, unseen, found, dealer, fit_intercept)
    parts = _second_pass(reducer, chunks, _pieces(labels, len(chunks)))
    kept = [k for k in range(dealer.n_folds) if parts[k].n_rows]
    if alpha is None and len(kept) < 2:
        raise ValueError("Only one fold has usable rows. Change cv, or give alpha.")

    with use_threads(n_threads):
        units = in_solver_units(parts, dealer.n_folds, reducer.draft, scaling)
        trains, tests = ([parts[shift + k] for k in kept] for shift in (0, len(unseen)))
        folds = Folds.of_products(trains, tests)
        plan = Plan(settings, "lasso", alpha, rule, False, standardize, fit_intercept)
        regression = solve(folds, plan)

    warn_unless_converged(regression.worst_gap, tol)
    return Fit(
        **in_data_units(regression, units, plan, schema),
        covariates=model,
        findings=tuple(findings),
        missingness=missingness,
        missing_rates=1 - found.observed.count / found.n_usable,
        n_rows=int(X.shape[0]),
        n_rows_used=found.n_usable,
        n_rows_without_response=found.n_without_response,
        null_error=float(folds.whole.errors(as_path(np.zeros(0), 0))[0]),
        weighted=weights is not None and not np.isscalar(sample_weight),
    )


def _refuse_family(family: str) -> None:
    if family not in ("auto", "gaussian"):
        raise ValueError(
            f"y calls for the {family} family, and nanlasso.dask lacks binomial, poisson and cox. "
            'Use nanlasso.fit on rows that fit in memory, or family="gaussian" for least squares.'
        )


def predict(fit: Fit, X: da.Array | np.ndarray) -> da.Array:
    """`fit.predict(X)` as a lazy Dask array, in the row chunks of X."""
    if getattr(X, "ndim", None) == 1:
        X = X[:, None] if fit.schema.n_columns == 1 else X[None]
    X = _whole_rows(X)
    Table.read(np.full((1, X.shape[1]), np.nan), fit.schema)
    shared = delayed(fit, traverse=False)
    return da.blockwise(_predict, "i", X, "ij", fit=shared, concatenate=True, meta=np.empty(0))


def _predict(X: Any, fit: Fit) -> Array:
    return fit.predict(X, n_threads=1) if len(X) else np.empty(0)


def _whole_rows(X: Any) -> Any:
    """X as a Dask array whose chunks span all its columns."""
    if isinstance(X, np.ndarray):
        X = da.from_array(X, chunks=-1 if X.dtype == object else "auto", name=False)
    if not isinstance(X, da.Array):
        raise TypeError(
            f"X must be a Dask array, not a {type(X).__name__}. Convert a Dask frame with "
            "X.to_dask_array(lengths=True), or use nanlasso.fit for a table in memory."
        )
    if X.ndim != 2:
        raise ValueError(f"X must be a 2-D table, but it has shape {X.shape}.")
    if np.isnan(X.shape[1]):
        X = X.copy().compute_chunk_sizes()
    return X.rechunk({1: -1})


def _with_known_rows(array: Any) -> Any:
    return array.copy().compute_chunk_sizes() if np.isnan(array.size) else array


def _beside(X: Any, vector: Any, name: str) -> Any:
    """A value for each row of X, in the same chunks."""
    if name == "sample_weight" and np.isscalar(vector):
        return da.full(X.shape[0], vector, chunks=X.chunks[:1])
    if not isinstance(vector, da.Array):
        vector = da.from_array(read_column(vector, name), chunks=-1, name=False)
    vector = _with_known_rows(vector)
    if vector.ndim == 0 or vector.shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} must be one column of values, but it has shape {vector.shape}.")
    check_rows(vector, len(vector), X, len(X), name)
    return (vector if vector.ndim == 1 else vector[:, 0]).rechunk(X.chunks[:1])


def _pieces(array: Any, count: int) -> list[Any]:
    # Left unfused, a chunk of X that y is made from is computed once for both.
    return [None] * count if array is None else list(array.to_delayed(optimize_graph=False).flat)


def _read_cv(X: Any, cv: Any, random_state: Any) -> tuple[Dealer, Any]:
    if isinstance(cv, Integral):
        seed = int(_options.generator(random_state).integers(2**63))
        return Dealer(_options.count(cv, "cv", 2), seed), None
    if not hasattr(cv, "__len__") or isinstance(cv, str):
        raise TypeError(f"cv must be a count or a fold label for each row, not {cv!r}.")
    labels = _beside(X, cv if isinstance(cv, da.Array) else read_groups(cv, X, len(X), "cv"), "cv")
    levels, masked = compute(da.unique(labels), da.ma.getmaskarray(labels).any())
    if masked or (levels != levels).any():
        raise ValueError("cv is missing in some rows. Give each a label.")
    return Dealer(len(levels), levels=np.asarray(levels)), labels


def _check_width(p: int, n_folds: int) -> None:
    limit = isqrt(MAX_COLUMNS**2 * 5 // max(n_folds, 5))
    if p > limit:
        folds = f" with {n_folds:,} folds" if n_folds > 5 else ""
        raise ValueError(
            f"X has {p:,} columns, past the limit of {limit:,}{folds}: each task holds a p x p "
            "matrix for each fold. Drop columns, or use nanlasso.fit on rows that fit in memory."
        )


def _first_pass(chunks: list[Any], n: int, p: int) -> tuple[Survey, Chunk, Indices]:
    """The survey, a uniform sample of the rows of at most 20 million entries, and its places."""
    size = max(min(4_000_000 // p, 100_000), min(10 * p, 20_000_000 // p))
    rows = np.sort(np.random.default_rng(0).choice(n, min(n, size), replace=False))
    wanted = np.split(rows, np.searchsorted(rows, [chunk[0] for chunk in chunks[1:]]))
    task = delayed(survey, nout=2)
    results = [task(own - chunk[0], *chunk) for own, chunk in zip(wanted, chunks, strict=True)]
    surveys, samples = zip(*results, strict=True)
    found, *pieces = compute(_total(add, list(surveys)), *samples)
    parts = zip(*((piece.values, piece.y, piece.weights) for piece in pieces), strict=True)
    return found, Chunk(*map(np.concatenate, parts)), rows


def _second_pass(reducer: Reducer, chunks: list[Any], labels: list[Any]) -> list[GramSample]:
    task, shared = delayed(Reducer.products), delayed(reducer, traverse=False)
    results = [task(shared, *chunk, own) for chunk, own in zip(chunks, labels, strict=True)]
    return _total(_add_each, results).compute()


def _add_each(ours: list[GramSample], theirs: list[GramSample]) -> list[GramSample]:
    return list(map(add, ours, theirs))


def _total(combine: Callable[[Any, Any], Any], terms: list[Any]) -> Any:
    """A lazy sum by pairs, so that few terms are held at once and the rounding is repeatable."""
    if len(terms) == 1:
        return terms[0]
    half = len(terms) // 2
    return delayed(combine)(_total(combine, terms[:half]), _total(combine, terms[half:]))


def _sampled_model(
    covariates: Any, censored: Censoring, sample: np.ndarray, everywhere: Moments
) -> CovariateModel:
    """A model of the sample. Columns that the sample says too little of get their overall mean."""
    schema = Schema(sample.shape[1])
    if as_model(covariates).fitted:
        return fitted_model(covariates, Table(sample, schema), censored=censored)
    seen = column_moments(sample)
    thin = (seen.count < everywhere.count) & ((seen.count < FEWEST_VALUES) | (seen.scale == 0))
    sample = np.where(thin, everywhere.mean, sample) if thin.any() else sample
    return fitted_model(covariates, Table(sample, schema), censored=censored)
