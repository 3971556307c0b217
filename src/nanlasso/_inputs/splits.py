"""Which rows each fold of a cross-validation trains and tests on."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from .._util import options as _options
from .._util.types import Indices, Mask
from .arrays import check_rows, read_column
from .cells import is_missing


@dataclass(frozen=True)
class Split:
    """One fold, as positions among `n_rows`.

    Most folds train on all the rows that they do not test, and do not list them, so that
    leave-one-out takes no more memory than five folds do.
    """

    n_rows: int
    test: Indices
    listed_train: Indices | None = None

    @property
    def train(self) -> Indices:
        if self.listed_train is not None:
            return self.listed_train
        return np.delete(np.arange(self.n_rows), self.test)

    def among(self, kept: Mask) -> "Split":
        """The fold without the other rows, as positions among those that are `kept`."""
        if kept.all():
            return self
        position, train = np.cumsum(kept, dtype=np.intp) - 1, self.listed_train
        train = None if train is None else position[train[kept[train]]]
        return Split(int(position[-1]) + 1, position[self.test[kept[self.test]]], train)


def read_groups(groups: Any, X: Any, n_rows: int, name: str = "groups") -> Indices | None:
    """A code for each row's label, counted from 0 in order of first appearance, or None."""
    if groups is None:
        return None
    labels = read_column(groups, name, times=True).tolist()
    check_rows(groups, len(labels), X, n_rows, name)
    code_of = {label: code for code, label in enumerate(dict.fromkeys(labels))}
    codes = np.fromiter(map(code_of.__getitem__, labels), np.intp, n_rows)
    for label, code in code_of.items():
        if is_missing(label):
            raise ValueError(
                f"{name} is missing in row {(codes == code).argmax()}. Give it a label."
            )
    return codes


def dealt_splits(
    count: int, units: Indices | None, usable: Mask, rare: Mask | None, random_state: Any
) -> list[Split]:
    """Shuffled folds of all the rows, with like shares of the usable ones and of the `rare` ones.

    Rows of one unit stay together. A unit with no usable row is never held out.
    """
    if count < 2:
        raise ValueError(f"cv must be at least 2, not {count}.")
    rng, rows = _options.generator(random_state), np.flatnonzero(usable)
    rare = np.zeros(len(rows), bool) if rare is None else rare[rows]
    if units is None:
        check_fold_count(count, len(rows), "rows")
        folds = np.full(len(usable), -1)
        folds[rows] = _deal(count, rng.permutation(len(rows)), np.ones(len(rows), np.intp), rare)
    else:
        present, first, unit_of = np.unique(units[rows], return_index=True, return_inverse=True)
        check_fold_count(count, len(present), "groups")
        sizes, n_rare = np.bincount(unit_of), np.bincount(unit_of, rare).astype(np.intp)
        fold_of = np.full(units.max() + 1, -1)
        fold_of[present] = _deal(count, rng.permutation(first.argsort()), sizes, n_rare)
        folds = fold_of[units]
    return _by_label(folds)[-count:]


def _deal(count: int, shuffled: Indices, sizes: Indices, n_rare: np.ndarray) -> Indices:
    """A fold for each unit. Those with rare rows go first, and then the largest."""
    fold_of = np.empty(len(sizes), np.intp)
    if sizes.min() == sizes.max() and n_rare.max() <= 1:
        order = shuffled[np.argsort(~n_rare.astype(bool)[shuffled], kind="stable")]
        fold_of[order] = np.arange(len(sizes)) % count
        return fold_of
    order = shuffled[np.lexsort((-sizes[shuffled], -n_rare[shuffled].astype(np.intp)))]
    # Each unit goes to the fold that has the fewest rare rows so far, or else the fewest rows.
    folds = [(0, 0, fold) for fold in range(count)]
    for units in np.split(order, [np.count_nonzero(n_rare)]):
        folds = sorted((0, size, fold) for _, size, fold in folds)
        for unit in units.tolist():
            rare, size, fold = folds[0]
            heapq.heapreplace(folds, (rare + int(n_rare[unit]), size + int(sizes[unit]), fold))
            fold_of[unit] = fold
    return fold_of


def given_splits(cv: Any, groups: Any, X: Any, y: Any, usable: Mask) -> list[Split]:
    """The folds of all the rows, from a label for each, a scikit-learn splitter or its splits.

    A fold with no usable row to train or to test on is dropped.
    """
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise TypeError(f"cv must be a count, fold labels, a splitter or its splits, not {cv!r}.")
    n, codes = len(usable), read_groups(groups, X, len(usable))
    if hasattr(cv, "split"):
        cv = cv.split(X, y, None if groups is None else read_column(groups, "groups", times=True))
    first = None
    if not hasattr(cv, "__array__"):
        rest = iter(cv)
        cv = chain([first], rest) if (first := next(rest, None)) is not None else []
    if isinstance(first, tuple | list) and len(first) == 2:
        splits = [_read_split(train, test, n) for train, test in cv]
    else:
        labels = read_groups(list(cv) if isinstance(cv, chain) else cv, X, n, "cv")
        assert labels is not None
        splits = _by_label(labels)

    kept = [split for split in splits if usable[split.test].any() and usable[split.train].any()]
    if not kept:
        raise ValueError(
            f"cv gives {len(splits)} fold(s), and none has usable rows to train and to test on."
        )
    if codes is not None:
        for split in (split.among(usable) for split in kept):
            if np.isin(codes[usable][split.test], codes[usable][split.train]).any():
                raise ValueError(
                    "cv splits a group between training and test. To predict new groups, pass a "
                    "count as cv. To predict the future of these groups, leave groups out."
                )
    return kept


def check_fold_count(n_folds: int, n_units: int, what: str) -> None:
    if n_units < n_folds:
        raise ValueError(
            f"{n_folds}-fold cross-validation needs at least {n_folds} {what} with a response and "
            f"a positive weight, but there are {n_units}. Lower cv, or give alpha without debias."
        )


def _by_label(labels: Indices) -> list[Split]:
    order = np.argsort(labels.astype(np.min_scalar_type(-labels.max() - 1)), kind="stable")
    tests = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    return [Split(len(labels), test) for test in tests]


def _read_split(train: Any, test: Any, n: int) -> Split:
    rows = np.arange(n)
    try:
        train, test = (
            rows[np.asarray(part)] if len(part) else np.arange(0) for part in (train, test)
        )
    except (IndexError, TypeError) as error:
        raise ValueError(f"cv must split the {n} rows of X by position: {error}") from None
    uses = np.bincount(train, minlength=n)
    if uses[test].any():
        raise ValueError("cv has a split that tests on rows that it trains on.")
    np.add.at(uses, test, 1)
    return Split(n, test, None if (uses == 1).all() else train)
