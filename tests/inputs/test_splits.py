import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, PredefinedSplit

from nanlasso._inputs.splits import dealt_splits, given_splits, read_groups

X = pd.DataFrame({"a": range(8)})
ALL = np.ones(8, bool)


def folds(cv, groups=None, usable=ALL, seed=0, table=X):
    if isinstance(cv, int):
        splits = dealt_splits(cv, read_groups(groups, table, len(usable)), usable, None, seed)
    else:
        splits = given_splits(cv, groups, table, None, usable)
    splits = [split.among(usable) for split in splits]
    return [(split.train.tolist(), split.test.tolist()) for split in splits]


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


@given(st.lists(st.tuples(st.integers(0, 19), st.booleans()), min_size=30, max_size=90))
def test_rare_rows_are_spread_over_the_folds(rows):
    units, rare = map(np.array, zip(*rows, strict=True))
    assume(len(set(units)) >= 3)
    usable = np.ones(len(rows), bool)
    for own, slack in ((None, 1), (units, np.bincount(units, rare).max())):
        counts = [rare[split.test].sum() for split in dealt_splits(3, own, usable, rare, 0)]
        assert sum(counts) == rare.sum()
        assert max(counts) - min(counts) <= slack


def test_a_splitter_gets_the_callers_own_labels():
    class Forward:
        def split(self, X, y, groups):
            for year in np.unique(groups)[1:]:
                yield np.flatnonzero(groups < year), np.flatnonzero(groups == year)

    years = [2022, 2022, 2020, 2020, 2021, 2021, 2020, 2022]
    assert folds(Forward(), years) == [([2, 3, 6], [4, 5]), ([2, 3, 4, 5, 6], [0, 1, 7])]
    expected = [(a.tolist(), b.tolist()) for a, b in GroupKFold(3).split(X, None, years)]
    assert folds(GroupKFold(3), pd.Series(years)) == expected


def test_leave_one_out_lists_no_training_rows():
    splits = given_splits(LeaveOneOut(), None, X, None, ALL)
    assert [split.listed_train for split in splits] == [None] * 8
    assert splits[2].train.tolist() == [0, 1, 3, 4, 5, 6, 7]
