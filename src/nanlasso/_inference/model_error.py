"""The covariate model's own error, measured where it can be seen and taken out of the equations.

Only the imputations of columns with an effect can bias an equation. So each such column is hidden
and imputed again, in the rows that have it. Their errors, weighted to stand for the rows that lack
it, are subtracted, as in augmented inverse probability weighting (Robins, Rotnitzky and Zhao,
1994). That removes the model's bias to first order, and puts its variance in the sandwich.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._util.linalg import cross_product, product
from .._util.progress import track
from .._util.types import Array, Indices, Mask
from .design import Design
from .directions import Directions
from .pilot import Pilot

#: Columns are left alone if together they have less than this share of the noise in the equations.
NEGLIGIBLE = 0.01
#: The table is imputed at most this many more times. Beyond that, columns are hidden in bundles.
MOST_PASSES = 12
#: A column is hidden with another if it is missing in this share of the rows that lack the other,
#: and not in as many of the rest.
TOGETHER = 0.9
#: The weights reproduce the missing rows' sums of at most one column for this many observed rows.
ROWS_PER_BALANCED = 20


class Correction(NamedTuple):
    """What one column adds to each row's term in each equation."""

    scores: Array
    #: Under the full likelihood, a pair whose product left' right joins the Jacobian.
    slopes: tuple[Array, Array] | None


def corrections(
    design: Design, pilot: Pilot, directions: Directions, Z: Array
) -> Iterator[Correction]:
    """One for each column that matters. Z holds the instruments that multiply the rows' scores."""
    terms, likelihood = pilot.equations.terms, pilot.equations.likelihood
    weights = likelihood.weights
    pulls = terms.curvature[:, None]
    for groups in track(_passes(design, pilot), "covariate model's error"):
        hidden = np.concatenate([hidden for _, hidden in groups])
        blind = design.without(hidden)
        stand_ins = directions.of_observed(blind)
        seen = blind.equations(likelihood, pilot.coef, refit=False) if likelihood.full else None
        for k in np.concatenate([effects for effects, _ in groups]):
            lacks = design.missing[:, k]
            errors, basis = design.X[:, k] - blind.X[:, k], _basis(blind, lacks, hidden)
            if seen is not None and seen.covariances is not None:
                # Where y causes the missing entries, an error has mean 0 only given y too.
                link = seen.covariances[:, k] / weights
                errors -= link * seen.terms.score
                basis = np.column_stack([basis, seen.terms.score / weights])
            shares = weights * ~lacks / (weights @ ~lacks)
            G = stand_ins - shares @ stand_ins
            G *= (pilot.coef[k] * pulls[lacks].sum() * shares)[:, None]
            totals = pilot.coef[k] * product((basis[lacks] * pulls[lacks]).T, Z[lacks])
            _balance(G, basis * ~lacks[:, None], totals)
            slopes = None if seen is None else (link[:, None] * G, seen.slopes[0])
            yield Correction(np.multiply(G, -errors[:, None], out=G), slopes)


def _basis(blind: Design, lacks: Mask, hidden: Indices) -> Array:
    """A constant, and the columns that differ most between the rows that lack one and the rest."""
    imbalance = np.abs((lacks - lacks.mean()) @ blind.X)
    imbalance[hidden] = 0
    count = min(np.count_nonzero(~lacks) // ROWS_PER_BALANCED, np.count_nonzero(imbalance))
    chosen = np.argsort(-imbalance, kind="stable")[:count]
    return np.column_stack([np.ones(len(lacks)), blind.X[:, chosen]])


def _passes(design: Design, pilot: Pilot) -> list[list[tuple[Indices, Indices]]]:
    """Groups of columns with an effect, each with all the columns that go missing with it."""
    c, terms, missing = pilot.equations.covariances, pilot.equations.terms, design.missing
    if c is None:
        return []
    # An entry beyond a limit has no like among the observed ones, so its error cannot be seen.
    limited = design.model.censored_columns
    support, rates = pilot.support[~limited[pilot.support]], missing.mean(axis=0)
    sizes = np.abs(pilot.coef * (terms.curvature**2 @ c))[support] / (1 - rates[support])
    order = np.argsort(sizes, kind="stable")
    floor = NEGLIGIBLE * float(terms.score @ terms.score)
    waiting = support[order[np.cumsum(sizes[order]) > floor]][::-1].tolist()
    groups = []
    while waiting:
        lacks = missing[:, waiting[0]]
        along = (missing[lacks].mean(axis=0) >= TOGETHER) & ~limited
        hidden = np.flatnonzero(along & (missing[~lacks].mean(axis=0) < TOGETHER))
        same = [k for k in waiting if along[k] and lacks[missing[:, k]].mean() >= TOGETHER]
        groups.append((np.array(same), np.union1d(hidden, same)))
        waiting = [k for k in waiting if k not in same]
    return [groups[k::MOST_PASSES] for k in range(min(len(groups), MOST_PASSES))]


def _balance(weights: Array, basis: Array, totals: Array) -> None:
    """Move the weights least, so that the basis sums to `totals` (Deville and Saerndal, 1992).

    Where no row like the missing ones has the column, they extrapolate, and grow.
    """
    gram = cross_product(basis)
    gram[np.diag_indices(len(gram))] *= 1 + 1e-6
    inverse = np.linalg.pinv(gram, 1e-12, hermitian=True)
    weights += product(basis, inverse @ (totals - product(basis.T, weights)))
