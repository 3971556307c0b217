"""Fit a model to a table with censored entries, by stochastic EM (Celeux and Diebolt 1985)."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..._inputs.parsed import Table
from ..._inputs.schema import Schema
from ..._util.linalg import cross_product
from ..._util.moments import column_moments, reciprocal, standardised
from ..._util.progress import track
from ..._util.rows import random_indices
from ..._util.threads import parallel_map
from ..._util.types import Array, Indices, Mask
from .._conditional import Conditional
from .._fitted.base import Distribution
from .._fitted.gaussian import FittedGaussian
from .._laws.dense import DenseLaw
from .._laws.patterns import row_counts
from .._shape.copula import Copula
from .._shape.transform import KNOTS, Transform, towards_normal
from .censored import MOST_ESTIMATED, Censored
from .margins import SOFTNESS, Quantiles, fit_lower, latent_limits, scores
from .options import Declared
from .rules import Rules
from .truncated import Truncated

Estimator = Callable[[Array, Indices | None], Distribution]

SAMPLE_ENTRIES, FEWEST_ROWS = 2_000_000, 500
#: The first round sees draws that ignore the rest of the row, and each later one corrects that.
ROUNDS = 4
#: A round closes a share of the distance that is about the share observed of the emptiest column.
#: So with this many rows a column, quick rounds replace the second one: as many as close the
#: second number of such distances, up to the third, and as fit in so much arithmetic.
ROWS_PER_COLUMN, DISTANCES, MOST_ROUNDS, MOST_WORK = 5, 2.0, 30, 2e9
#: Their prior is worth this many rows of unrelated columns, for each column.
PRIOR_ROWS = 0.2
#: The relative error in the length of a column's tail, times the root of its number of values.
TAIL_ERROR = 2.0
#: A known model's limit is soft if its values reach this many standard errors too far.
SOFT_ERRORS = 4.0


def fit_censored(
    table: Table,
    declared: Declared,
    groups: Indices | None,
    latent_estimate: Estimator,
    estimate: Estimator,
) -> Censored:
    """The first estimator fits the latent Gaussian. The second serves any other missing entries."""
    n, p = table.values.shape
    rows = random_indices(n, max(SAMPLE_ENTRIES // p, FEWEST_ROWS))
    sample, groups = table.rows(rows), None if groups is None else groups[rows]
    transform, rules = fit_margins(sample, declared)
    rng = np.random.default_rng(0)
    # A model with few rows for its columns remembers the noise in their draws, so they get less.
    noise = np.sqrt(len(rows) / (len(rows) + p))
    missing, cells = np.isnan(sample.values), rules.cells(sample)[0] != 0
    doubt = TAIL_ERROR / np.sqrt(np.maximum(np.sum(~missing, axis=0), TAIL_ERROR**2))

    def around(latent: Distribution) -> Censored:
        gaussian = latent.gaussians()[0]
        return Censored(Copula(transform, latent), rules, gaussian, transform, doubt=doubt)

    def drawn(model: Censored | None) -> Array:
        return _latent_table(model, transform, rules, sample, rng, noise)

    model, n_quick = around(latent_estimate(drawn(None), groups)), _quick_rounds(cells, groups)
    moments = np.zeros(1)
    for k in track(range(n_quick), "censored entries"):
        Z = Conditional(model.latent, Table(drawn(model), Schema(p))).draw(rng)
        # The later rounds are averaged, which damps the noise of their draws.
        gain = 1 / max(k + 1 - 2 * n_quick // 3, 1)
        moments = (1 - gain) * moments + gain * cross_product(np.column_stack([Z, np.ones(len(Z))]))
        model = around(_gaussian(moments))
    for _ in track(range(ROUNDS - 1 - (n_quick > 0)), "censored entries"):
        model = around(latent_estimate(drawn(model), groups))
    if (missing & ~cells & ~missing.all(axis=0)).any():
        return replace(model, rest=estimate(settled(model, sample), groups))
    return model


def _quick_rounds(cells: Mask, groups: Indices | None) -> int:
    """For a table with these censored entries, or 0 if it is too wide for a dense covariance."""
    n_units, p = len(cells if groups is None else np.unique(groups)), cells.shape[1]
    if p > MOST_ESTIMATED or n_units < ROWS_PER_COLUMN * p:
        return 0
    observed = max(1 - cells.mean(axis=0).max(), DISTANCES / MOST_ROUNDS)
    work = np.sum(row_counts(cells) ** 3.0) + 300 * cells.size
    return max(int(min(DISTANCES / observed, MOST_WORK / work)) - 1, 1)


def _gaussian(moments: Array) -> FittedGaussian:
    """From the sums of squares and products of complete rows that end in a 1."""
    n, p = moments[-1, -1], len(moments) - 1
    mean = moments[-1, :p] / n
    covariance = moments[:p, :p] / n - np.outer(mean, mean)
    scale = np.sqrt(np.where(covariance.diagonal() > 1e-10, covariance.diagonal(), 0))
    gain = reciprocal(scale, 0.0)
    correlation = covariance * np.outer(gain, gain) * (n / (n + PRIOR_ROWS * p))
    np.fill_diagonal(correlation, 1)
    return FittedGaussian(mean, scale, DenseLaw.from_covariance(correlation))


def settled(model: Censored, table: Table) -> Array:
    """The table's values, with the censored entries at their means."""
    blocks = model.blocks(len(table))
    return np.vstack(
        parallel_map(lambda rows: model.settled_moments(table.rows(rows), None)[0], blocks)
    )


def _latent_table(
    model: Censored | None,
    transform: Transform,
    rules: Rules,
    sample: Table,
    rng: np.random.Generator,
    noise: float,
) -> Array:
    if model is None:
        signs, limits, softness = rules.cells(sample)
        Z, cells = transform.latent(sample.values), signs != 0
        ones = np.ones(np.count_nonzero(cells))
        entries = Truncated(
            0 * ones, ones, signs[cells], transform.latent(limits)[cells], softness[cells]
        )
        Z[cells] = entries.mean + noise * (
            entries.at(rng.standard_normal(len(ones)), rng) - entries.mean
        )
        return Z
    blocks = model.blocks(len(sample))
    tasks = zip(blocks, rng.spawn(len(blocks)), strict=True)
    return np.vstack(
        parallel_map(lambda task: model.latent_draw(sample.rows(task[0]), task[1], noise), tasks)
    )


def fit_margins(table: Table, declared: Declared) -> tuple[Transform, Rules]:
    """Each column's transform and limit, from its own values."""
    X, seen = table.values.astype(np.float64), column_moments(table.values)
    unnamed = np.where(seen.count > 0, [seen.low, seen.high], [[np.inf], [-np.inf]])
    edge = np.where(declared.signs > 0, seen.low, seen.high)
    limits = np.where(np.isnan(declared.limits), edge, declared.limits)
    known = declared.signs * ((seen.count > 0) | ~np.isnan(declared.limits))
    rules = Rules(known, limits, np.zeros(len(limits)), unnamed)
    signs, ends, _ = rules.cells(table)
    censored = np.flatnonzero(signs.any(axis=0))
    others = np.setdiff1d(np.arange(len(limits)), censored)

    values = np.empty((len(limits), len(KNOTS)))
    if len(others):
        plain = towards_normal(standardised(X, seen.mean, seen.scale, others), 1.0)
        values[others] = seen.mean[others, None] + seen.scale[others, None] * plain.values
    if not len(censored):
        return Transform(values), rules

    # Each column is turned so that most of its censored entries lie below.
    turn = np.where(signs[:, censored].sum(axis=0) < 0, -1, 1)
    X, signs, ends = (each[:, censored] * turn for each in (X, signs, ends))
    empty = np.flatnonzero(seen.count[censored] == 0)
    X[0, empty] = np.where(signs > 0, ends, -np.inf)[:, empty].max(axis=0)
    quantiles = Quantiles.of(np.sort(X.T, axis=1))
    lost, positions = _ranks(X, signs, ends, quantiles)
    may_be_soft = (declared.signs * np.isnan(declared.limits) != 0)[censored]
    softness = SOFTNESS[: -1 if may_be_soft.any() else 1]
    z = np.array([scores(positions, lost, each) for each in softness])
    own, chosen = fit_lower(quantiles, z, may_be_soft | (softness[:, None] == 0), lost)
    values[censored] = np.where(turn[:, None] > 0, own, -own[:, ::-1])

    transform, latent = Transform(values), np.zeros((1, len(limits)))
    rules.softness[censored] = softness[chosen]
    latent[0, censored] = turn * latent_limits(lost, softness[chosen])
    limits = np.where(rules.softness > 0, transform.original(latent)[0], limits)
    return transform, replace(rules, limits=limits)


def _ranks(X: Array, signs: np.ndarray, ends: Array, quantiles: Quantiles) -> tuple[Array, Array]:
    """The share of each column below its least value, and each quantile's position among the rest.

    Where limits differ between cells, some censored entries lie among the values. They are shared
    out as by Kaplan and Meier (1958).
    """
    below, above = np.sum(signs > 0, axis=0), np.sum(signs < 0, axis=0)
    count = quantiles.count
    lost = below / (below + above + count)
    positions = quantiles.positions * (count / (count + above))[:, None]
    mixed = np.any((signs > 0) & (ends > quantiles.values[:, 1]), axis=0)
    for j in np.flatnonzero(mixed):
        values = np.sort(X[~np.isnan(X[:, j]), j])
        limits = np.sort(ends[signs[:, j] > 0, j])
        at_risk = np.arange(1, count[j] + 1) + np.searchsorted(limits, values, "right")
        under = np.cumprod((1 - 1 / (at_risk + 0.25))[::-1])[::-1] * (
            1 - above[j] / (below + above + count)[j]
        )
        lost[j] = under[0]
        positions[j] = (under * (1 + 0.5 / (at_risk - 0.75)) - lost[j])[quantiles.ranks[j]] / (
            1 - lost[j]
        )
    return lost, positions


def known_rules(table: Table, declared: Declared, model: Distribution) -> Rules:
    """The limits of a table whose distribution is given, on the data's own scale."""
    from scipy.special import ndtr, ndtri

    seen = column_moments(table.values)
    signs, lost = declared.signs * (seen.count > 0), 1 - seen.count / len(table)
    edge = np.where(signs > 0, seen.low, seen.high)
    unnamed = np.where(seen.count > 0, [seen.low, seen.high], [[np.inf], [-np.inf]])
    rules = Rules(declared.signs, np.nan_to_num(declared.limits), 0 * edge, unnamed)
    if not (unknown := np.isnan(declared.limits) & (declared.signs != 0)).any():
        return rules
    blank = Table(np.full((1, len(edge)), np.nan), table.schema)
    mean, scale = model.completed(blank)[0], model.std(blank)[0] + 1e-300
    cut = ndtri(np.clip(lost, 1e-4, 1 - 1e-4))
    # Values that reach further than a hard limit allows have a soft one, which their mean sets.
    allowed = lost - SOFT_ERRORS * np.sqrt(lost * (1 - lost) / len(table))
    soft = ndtr(signs * (edge - mean) / scale) < allowed
    hard_mean = np.exp(-(cut**2) / 2) / np.sqrt(2 * np.pi) / (1 - lost + 1e-9)
    total = np.where(
        soft, np.clip(hard_mean / np.maximum(signs * (seen.mean - mean) / scale, 1e-3), 1.01, 10), 1
    )
    estimated = np.where(soft, mean + signs * scale * cut * total, edge)
    return Rules(
        np.where(unknown, signs, rules.signs),
        np.where(unknown, estimated, rules.limits),
        unknown * scale * np.sqrt(total**2 - 1),
        unnamed,
    )
