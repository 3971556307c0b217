"""Which rows each fold of a cross-validation trains and tests on."""

import heapq
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._util import options as _options
from .._util.types import Indices
from .arrays import check_rows, read_column
from .cells import is_missing

Split = tuple[Indices, Indices]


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


def fold_splits(
    cv: Any, groups: Any, X: Any, y: Any, usable: NDArray[np.bool_], random_state: Any
) -> list[Split]:
    """The (train, test) positions of each fold, among the caller's rows that are `usable`.

    `cv` is a count, a label for each row, a scikit-learn splitter, or its splits. The last three
    speak of all the caller's rows, and a fold left with nothing to train or test on is dropped.
    """
    codes = read_groups(groups, X, len(usable))
    if isinstance(cv, Integral):
        rng = _options.generator(random_state)
        units = np.arange(usable.sum()) if codes is None else codes[usable]
        return _splits_of(_deal(int(cv), units, "rows" if codes is None else "groups", rng))
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise TypeError(f"cv must be a count, fold labels, a splitter or its splits, not {cv!r}.")

    if hasattr(cv, "split"):
        cv = cv.split(X, y, codes)
    if not hasattr(cv, "__array__"):
        cv = list(cv)
    if isinstance(cv, list) and cv and isinstance(cv[0], tuple | list) and len(cv[0]) == 2:
        splits = [_restrict(train, test, usable) for train, test in cv]
    else:
        labels = read_groups(cv, X, len(usable), "cv")
        assert labels is not None
        splits = _splits_of(labels[usable])
    kept = [(train, test) for train, test in splits if len(train) and len(test)]
    if not kept:
        raise ValueError(
            f"cv gives {len(splits)} fold(s), and none has usable rows to train and to test on."
        )
    if codes is not None:
        codes = codes[usable]
        if any(np.isin(codes[test], codes[train]).any() for train, test in kept):
            raise ValueError("cv splits a group between training and test. Pass a count as cv.")
    return kept


def check_fold_count(n_folds: int, n_units: int, what: str) -> None:
    if n_units < n_folds:
        raise ValueError(
            f"{n_folds}-fold cross-validation needs at least {n_folds} {what} with a response and "
            f"a positive weight, but there are {n_units}. Lower cv, or give alpha without debias."
        )


def _deal(count: int, units: Indices, what: str, rng: np.random.Generator) -> Indices:
    """A fold for each row, such that rows of one unit stay together and folds are of like size."""
    _, first, unit_of, sizes = np.unique(
        units, return_index=True, return_inverse=True, return_counts=True
    )
    if count < 2:
        raise ValueError(f"cv must be at least 2, not {count}.")
    check_fold_count(count, len(sizes), what)
    shuffled = rng.permutation(first.argsort())
    fold_of = np.empty(len(sizes), np.intp)
    if sizes.min() == sizes.max():
        fold_of[shuffled] = np.arange(len(sizes)) % count
    else:
        # The largest unit left goes to the smallest fold so far.
        folds = [(0, fold) for fold in range(count)]
        for unit in shuffled[np.argsort(-sizes[shuffled], kind="stable")].tolist():
            size, fold_of[unit] = folds[0]
            heapq.heapreplace(folds, (size + int(sizes[unit]), folds[0][1]))
    return fold_of[unit_of]


def _splits_of(folds: Indices) -> list[Split]:
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)]


def _restrict(train: Any, test: Any, usable: NDArray[np.bool_]) -> Split:
    """A split of all the rows, as positions among the usable ones."""
    rows = np.arange(len(usable))
    try:
        train, test = (rows[np.asarray(part)] if len(part) else rows[:0] for part in (train, test))
    except (IndexError, TypeError) as error:
        raise ValueError(f"cv must split the {len(rows)} rows of X by position: {error}") from None
    if np.isin(test, train).any():
        raise ValueError("cv has a split that tests on rows that it trains on.")
    position = np.cumsum(usable, dtype=np.intp) - 1
    return position[train[usable[train]]], position[test[usable[test]]]
