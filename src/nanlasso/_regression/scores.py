"""What is said of a model beside its deviance: a baseline, its ranking, and whether it gains."""

from dataclasses import replace

import numpy as np

from .._solver.problem import SparsePath
from .._solver.results import CrossValidation
from .._util.types import Array
from .folds import Validation
from .samples import RowSample, as_path


def null_error(sample: RowSample, validation: Validation | None) -> float:
    """The mean deviance with no column: with the intercept and the offset alone."""
    best = sample.family.null_intercept(sample.y, sample.weights, sample.offset)
    null = as_path(np.zeros(0), best * sample.fit_intercept)
    if validation is None or sample.family.name != "cox":
        return float(sample.errors(null)[0])
    # Cox's deviance grows with the risk sets, so it is comparable only through the same folds.
    return float(validation.apart(sample).errors([null] * len(validation.splits))[0])


def gain_and_se(
    tests: list[RowSample], before: list[SparsePath], after: list[SparsePath]
) -> tuple[float, float]:
    """How far the held-out mean deviance falls from one fit of each fold to another.

    Cox's deviance is no sum over rows. There a row's part is its score at the midpoint, times
    twice its move.
    """
    family, (y, weights) = tests[0].family, _pooled(tests)
    old, new = (np.concatenate(_predictors(tests, fits)) for fits in (before, after))
    if family.name == "cox":
        gains = 2 * family.score(y, (old + new) / 2, weights) * (new - old)
    else:
        gains = family.row_deviance(y, old) - family.row_deviance(y, new)
    gains *= weights / weights.sum()
    return float(gains.sum()), float(np.hypot.reduce(gains - gains.mean()))


def held_out_predictors(tests: list[RowSample], fits: list[SparsePath]) -> list[Array]:
    """Each fold's, less its intercept, which would rank a left-out row against its own y."""
    pairs = zip(_predictors(tests, fits), fits, strict=True)
    return [eta - fit.intercepts[0] for eta, fit in pairs]


def with_ranking(cv: CrossValidation, tests: list[RowSample], etas: list[Array]) -> CrossValidation:
    """With the held-out AUC of a binary y, or Harrell's concordance for survival times."""
    name = tests[0].family.name
    if name not in ("binomial", "cox"):
        return cv

    def pairs(y: Array, weights: Array, eta: Array) -> Array:
        time, event = y.T if name == "cox" else (-y, y)
        return concordant_pairs(time, event > 0, eta, weights)

    # Rows are compared within a fold, where one model ranks them, unless no fold has a pair.
    counts = np.sum([pairs(*_pooled([t]), eta) for t, eta in zip(tests, etas, strict=True)], axis=0)
    right, total = counts if np.any(counts) else pairs(*_pooled(tests), np.concatenate(etas))
    share = float(right / total) if total else None
    return replace(cv, concordance=share) if name == "cox" else replace(cv, auc=share)


def concordant_pairs(time: Array, event: np.ndarray, risk: Array, weights: Array) -> Array:
    """The weight of the pairs whose earlier event has the higher risk, and of all with an order.

    A tie in risk counts half. Each pair is met once, at the highest bit in which its ranks differ.
    """
    n, counts = len(time), np.zeros(2)
    order = 2 * np.unique(time, return_inverse=True)[1] + ~event  # the censored outlast a tie
    order, ranks = (np.unique(each, return_inverse=True)[1] for each in (order, risk))
    for bit in range(int(order.max()).bit_length()):
        later, start = (order >> bit) % 2 == 1, (order >> bit + 1) * n
        keys, first = start + ranks, event & ~later
        by_key = np.argsort(keys[later])
        totals = np.append(0, np.cumsum(weights[later][by_key]))
        edges = np.array([start, keys, keys + 1, start + n])[:, first]
        none, below, up_to, every = totals[np.searchsorted(keys[later][by_key], edges)]
        counts += np.array([(below + up_to) / 2 - none, every - none]) @ weights[first]
    return counts


def _pooled(tests: list[RowSample]) -> tuple[Array, Array]:
    y = np.concatenate([test.y[test.index] for test in tests])
    return y, np.concatenate([test.weights[test.index] for test in tests])


def _predictors(tests: list[RowSample], fits: list[SparsePath]) -> list[Array]:
    return [test.predictors(fit)[:, 0] for test, fit in zip(tests, fits, strict=True)]
