"""The folds of a cross-validation: what each one solves, and how it is scored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from .._inputs.sparse import is_sparse
from .._inputs.splits import Split
from .._solver.families import GAUSSIAN
from .._solver.problem import Problem, Settings, SparsePath
from .._util.threads import parallel_map, thread_budget
from .._util.types import Array, Indices
from .samples import GramSample, RowSample, risk_set_errors


@dataclass(frozen=True)
class Fold:
    train: Callable[[Settings], Problem]
    #: The held-out mean deviance of each solution, and the weight of the rows behind it.
    errors: Callable[[SparsePath], Array]
    weight: float


@dataclass(frozen=True)
class Folds:
    whole: RowSample | GramSample
    folds: list[Fold]
    #: Whether each fold's problem holds a large table of its own.
    copies: bool = False

    def errors(self, paths: Sequence[SparsePath]) -> Array:
        """The held-out mean deviance over all the folds, from a path for each."""
        errors = [fold.errors(path) for fold, path in zip(self.folds, paths, strict=True)]
        return np.average(errors, 0, [fold.weight for fold in self.folds])

    @classmethod
    def of_products(
        cls, parts: Sequence[GramSample], tests: Sequence[RowSample | GramSample] | None = None
    ) -> "Folds":
        """From the cross-products of the parts of a partition, each held out in turn."""
        whole = GramSample.total(parts)

        def train(held_out: GramSample, settings: Settings) -> Problem:
            if held_out.weight < 0.999 * whole.weight:  # or else the difference would be rounding
                return whole.problem(settings, without=held_out)
            return GramSample.total([p for p in parts if p is not held_out]).problem(settings)

        pairs = zip(parts, tests or parts, strict=True)
        return cls(whole, [Fold(partial(train, p), test.errors, test.weight) for p, test in pairs])


@dataclass(frozen=True)
class Validation:
    """The splits of the usable rows, for a sample of those under any weights."""

    splits: list[Split]
    #: Each fold's test rows as a model that never saw them completes them, if that differs.
    unseen: list[Array] | None = None

    def tests(self, sample: RowSample) -> list[RowSample]:
        if self.unseen is None:
            return [sample.subset(split.test) for split in self.splits]
        pairs = zip(self.splits, self.unseen, strict=True)
        return [sample.with_rows(split.test, X) for split, X in pairs]

    def folds(self, sample: RowSample) -> Folds:
        """Folds that share one Gram matrix, if that is quicker."""
        (n, p), count = sample.X.shape, len(self.splits)
        if sample.family is not GAUSSIAN or is_sparse(sample.X) or not self.shares_gram(n, p):
            return self.apart(sample)
        parts = parallel_map(lambda split: sample.subset(split.test).products(), self.splits)
        by_rows = n < p * count or self.unseen is not None
        return Folds.of_products(parts, self.tests(sample) if by_rows else None)

    def shares_gram(self, n: int, p: int) -> bool:
        """Whether it is quicker for squared error on a dense table of this size."""
        return _one_gram_pays(n, p, len(self.splits)) and self._is_partition

    def labels(self) -> Indices:
        """The fold that tests each row, of a partition."""
        labels = np.empty(self.splits[0].n_rows, np.intp)
        for k, split in enumerate(self.splits):
            labels[split.test] = k
        return labels

    def apart(self, sample: RowSample) -> Folds:
        """Each fold works on its own rows, as nearly dependent columns need."""
        pairs = zip(self.splits, self.tests(sample), strict=True)
        return Folds(sample, [_fold(sample, split, test) for split, test in pairs])

    @cached_property
    def _is_partition(self) -> bool:
        tested = np.concatenate([split.test for split in self.splits])
        once = np.bincount(tested, minlength=self.splits[0].n_rows) == 1
        return all(split.listed_train is None for split in self.splits) and bool(once.all())


def _fold(sample: RowSample, split: Split, test: RowSample) -> Fold:
    def train(settings: Settings) -> Problem:
        return sample.subset(split.train).problem(settings)

    def added_deviance(path: SparsePath) -> Array:
        """What the test rows add to Cox's deviance (Verweij and van Houwelingen, 1993)."""
        known = sample.subset(split.train)
        both = (known.weight + test.weight) * risk_set_errors([known, test], path)
        return (both - known.weight * known.errors(path)) / test.weight

    return Fold(train, added_deviance if sample.family.name == "cox" else test.errors, test.weight)


def _one_gram_pays(n: int, p: int, n_folds: int) -> bool:
    """Whether all folds should share one Gram matrix, in place of a working set each.

    The costs are in operations of a matrix product. The memory is within X + 200 MB.
    """
    shared = (n + 200 * n_folds) * p * p
    apart = (n_folds + 1) * n * (300 * p + min(p, 1.3 * n) ** 2 / 2)
    matrices = n_folds + 2 + 1.5 * min(thread_budget(), n_folds + 1)
    return shared <= apart and matrices * p * p <= n * p + 25e6
