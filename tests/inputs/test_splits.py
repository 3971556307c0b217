import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit

from nanlasso._inputs.splits import fold_splits

X = pd.DataFrame({"a": range(8)})
ALL = np.ones(8, bool)


def folds(cv, groups=None, usable=ALL, seed=0, table=X):
    splits = fold_splits(cv, groups, table, None, usable, seed)
    return [(train.tolist(), test.tolist()) for train, test in splits]


@given(
    rows=st.lists(st.tuples(st.integers(0, 9), st.booleans()), min_size=8, max_size=60),
    count=st.integers(2, 4),
    grouped=st.booleans(),
)
def test_a_count_gives_balanced_whole_groups_whatever_is_unusable(rows, count, grouped):
    labels, usable = map(np.array, zip(*rows, strict=True))
    labels = labels if grouped else np.arange(len(rows))
    units = labels[usable]
    assume(len(set(units)) >= count)
    splits = folds(count, labels if grouped else None, usable)
    assert splits == folds(count, units if grouped else None, usable[usable])
    assert sorted(row for _, test in splits for row in test) == list(range(len(units)))
    for train, test in splits:
        assert sorted(train + test) == list(range(len(units)))
        assert not set(units[train]) & set(units[test])
    sizes = [len(test) for _, test in splits]
    assert max(sizes) - min(sizes) <= np.bincount(units).max()


def test_a_count_shuffles_by_the_seed():
    assert folds(4) == folds(4) != folds(4, seed=1)
    assert folds(2)[0][1] not in ([0, 1, 2, 3], [0, 2, 4, 6])


def test_labels_splitters_and_splits_speak_of_the_callers_rows():
    usable = np.array([1, 0, 0, 0, 1, 1, 1, 1], bool)
    labels = np.arange(8) // 2
    expected = [([1, 2, 3, 4], [0]), ([0, 3, 4], [1, 2]), ([0, 1, 2], [3, 4])]
    masks = [(labels != k, labels == k) for k in range(4)]
    for cv in (
        labels,
        list("aabbccdd"),
        KFold(4),
        PredefinedSplit(labels),
        KFold(4).split(X),
        masks,
    ):
        assert folds(cv, usable=usable) == expected
    assert sorted(folds(GroupKFold(4), labels, usable)) == sorted(expected)


@pytest.mark.parametrize(
    ("cv", "groups", "cause"),
    [
        (9, None, "9 rows .* there are 8"),
        (3, list("aaaabbbb"), "3 groups .* there are 2"),
        (1, None, "at least 2"),
        (2, [*"aaabbbb", None], "groups is missing in row 7"),
        (2, pd.Series(range(8), index=range(1, 9)), "different pandas indexes"),
        ([0, 1], None, "cv has 2 values, but X has 8"),
        ([0] * 8, None, "1 fold"),
        ([([0, 1], [8])], None, "8 rows"),
        ([([0, 1], [1])], None, "trains on"),
        ([0, 1] * 4, list("aaaabbbb"), "splits a group"),
    ],
)
def test_unusable_folds_are_refused_with_the_cause(cv, groups, cause):
    with pytest.raises(ValueError, match=cause):
        folds(cv, groups)
