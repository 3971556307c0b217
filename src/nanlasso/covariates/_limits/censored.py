"""A distribution whose missing entries may lie beyond detection limits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..._inputs.parsed import Table
from ..._util.threads import BLOCK_ENTRIES, even_blocks
from ..._util.types import Array, Indices
from ..._util.validation import require, require_array
from .._fitted.base import Distribution
from .._fitted.gaussian import FittedGaussian, narrowed
from .._fitted.leading import Leading
from .._fitted.staged import Staged
from .._laws.sparse import SparseLaw
from .._shape.transform import Transform
from .rules import Rules
from .truncated import Cavities, Truncated

#: Expectation propagation costs a row about m^3 for m missing entries. It serves an estimated
#: law up to the first number of columns, and a known one, whose error it would be, to the second.
MOST_ESTIMATED, MOST_KNOWN = 160, 2048
#: So it does a sparse law with this many entries a row, whose missing entries form small groups.
THIN = 7


@dataclass(frozen=True, eq=False)
class Censored(Staged):
    """`rest`, with each censored entry settled first: x = transform(z), with z from `latent`."""

    rules: Rules
    latent: FittedGaussian
    #: None is x = z.
    transform: Transform | None = None
    #: 2 x p. The censored entries are clipped to these, as well as to their limits.
    bounds: Array | None = None
    #: The relative error of each column's distances beyond its limit, as its tail is extrapolated.
    #: All the column's entries share it, so it counts in their SDs and not in a row's covariances.
    doubt: Array | None = None

    def validate(self) -> None:
        p = self.n_features
        require(len(self.rules.signs) == self.latent.n_features == p, "limits")
        require(self.transform is None or len(self.transform.values) == p, "transform")
        if self.bounds is not None:
            require_array(self.bounds, (2, p), "bounds", finite=False)
        if self.doubt is not None:
            require_array(self.doubt, (p,), "limits")

    def map_parts(self, change: Callable[[Distribution], Distribution]) -> Distribution:
        return replace(self, rest=change(self.rest))

    def within(self, bounds: Array) -> Distribution:
        return replace(self, rest=self.rest.within(bounds), bounds=narrowed(self.bounds, bounds))

    def blocks(self, n_rows: int) -> list[slice]:
        p = self.n_features
        exact = p <= self.cavities.most_columns
        return even_blocks(
            n_rows, p, min(BLOCK_ENTRIES, max(2**30 // p**2, 8 * p)) if exact else BLOCK_ENTRIES
        )

    def settled_moments(self, block: Table, coef: Array | None) -> tuple[Array, Array]:
        cells = _Cells(self, block)
        means, deviations = cells.moments()
        if coef is None and self.doubt is not None:
            deviations = np.hypot(deviations, self.doubt[cells.places[1]] * (means - cells.edges))
        seconds = cells.spread_out(deviations)
        if coef is not None:
            seconds *= cells.correlated(seconds * coef, root=False)[1]
        return cells.filled(means), seconds

    def settled_draw(self, block: Table, rng: np.random.Generator) -> Array:
        cells = _Cells(self, block)
        return cells.filled(cells.original(cells.drawn(rng)))

    def latent_draw(self, block: Table, rng: np.random.Generator, noise: float) -> Array:
        """The latent block, with each censored entry moved by `noise` from its mean to a draw."""
        cells = _Cells(self, block)
        drawn = cells.drawn(rng)  # first, as it finds the `entries` on its way
        cells.latent[cells.places] = noise * drawn + (1 - noise) * cells.entries.mean
        return cells.latent

    @cached_property
    def cavities(self) -> Cavities:
        law, known = self.latent.law, self.latent.fences is None and self.transform is None
        thin = isinstance(law, SparseLaw) and law.precision.nnz <= THIN * law.n_features
        return Cavities(law, MOST_KNOWN if known or thin else MOST_ESTIMATED)


def without_limits(model: Distribution) -> Distribution:
    """The model of entries that are missing at random."""
    if isinstance(model, Leading):
        joint = without_limits(model.joint)
        return model if joint is model.joint else Leading(joint, model.size)
    return model.rest if isinstance(model, Censored) else model


class _Cells:
    """The censored entries of a block, in row order."""

    def __init__(self, model: Censored, block: Table) -> None:
        self.model, self.block = model, block
        signs, limits, softness = model.rules.cells(block)
        self.places = np.nonzero(signs)
        #: Their limits, and the same with none in place of a soft one.
        self.edges = limits[self.places]
        self.limits = np.where(softness[self.places] > 0, signs[self.places] * np.inf, self.edges)
        self.latent = np.array(block.values, np.float64)
        if model.transform:
            self.latent, limits = (
                model.transform.latent(self.latent),
                model.transform.latent(limits),
            )
        self.rows = np.unique(self.places[0])
        gaussian, values = model.latent, self.latent[self.rows]
        self.order: Indices = gaussian.index
        # The limits are measured from the means that they would have if missing at random.
        self.centres = gaussian.completed(Table(values, block.schema)) if len(values) else values
        self.units = gaussian.units
        self.known = signs[self.rows], limits[self.rows], softness[self.rows]
        self.missing = np.isnan(values) | (self.units == 0)

    @cached_property
    def entries(self) -> Truncated:
        return self.correlated(None, root=False)[0]

    def correlated(self, X: Array | None, *, root: bool) -> tuple[Truncated, Array]:
        """The entries on the latent scale, and X times their correlations or their `root`."""
        (signs, limits, softness), order = self.known, self.order
        units = np.where(self.units > 0, self.units, np.inf)
        modelled = signs * (self.units > 0)
        parts: list[np.ndarray] = [
            self.missing,
            modelled,
            (limits - self.centres) / units,
            softness / units,
        ]
        missing, modelled, cuts, widths = (each.take(order, axis=1) for each in parts)
        out = np.zeros(self.latent.shape) if X is None else X.copy()
        product = None if X is None else X[self.rows].take(order, axis=1)
        found = self.model.cavities(missing, modelled, cuts, widths, product, root=root)
        if product is not None:
            out[np.ix_(self.rows, order)] = product
        # An entry of a column that never varied has its mean, or else its limit.
        centres, spreads = self.centres.copy(), 1e-12 * np.abs(limits - self.centres) + 1e-150
        rows, which = np.nonzero(modelled)
        columns = order[which]
        centres[rows, columns] += units[columns] * found.centre
        spreads[rows, columns] = units[columns] * found.spread
        cells = signs != 0
        return Truncated(*(each[cells] for each in (centres, spreads, *self.known))), out

    def moments(self) -> tuple[Array, Array]:
        """The entries' means and standard deviations, in the data's units."""
        nodes, chances = self.entries.nodes()
        low, high = map(self.original, nodes)
        return low + chances[1] * (high - low), np.sqrt(chances.prod(axis=0)) * (high - low)

    def drawn(self, rng: np.random.Generator) -> Array:
        """The entries on the latent scale: each with its own distribution, by a Gaussian copula."""
        self.entries, scores = self.correlated(rng.standard_normal(self.latent.shape), root=True)
        return self.entries.at(scores[self.places], rng)

    def original(self, latent: Array) -> Array:
        transform, bounds, columns = self.model.transform, self.model.bounds, self.places[1]
        values = transform.original(self.spread_out(latent))[self.places] if transform else latent
        if bounds is not None:
            values = np.clip(values, *bounds[:, columns])
        below = self.known[0][self.known[0] != 0] > 0
        return np.where(below, np.minimum(values, self.limits), np.maximum(values, self.limits))

    def spread_out(self, values: Array) -> Array:
        out = np.zeros(self.latent.shape)
        out[self.places] = values
        return out

    def filled(self, values: Array) -> Array:
        out = np.array(self.block.values, np.float64, order="C")
        out[self.places] = values
        return out
