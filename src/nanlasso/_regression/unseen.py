"""Held-out rows, completed by a model that has seen neither their group nor their future.

A model that was fitted to a subject's other rows imputes that subject better than it will a new
one, and cross-validation would report that advantage as the regression's.
"""

from collections.abc import Callable

import numpy as np

from .._inputs.parsed import Table
from .._inputs.splits import Split
from .._util.progress import track
from .._util.types import Array, Indices, Mask
from ..covariates._base import CovariateModel
from .data import RegressionData
from .units import Units

#: Folds share a model while the rows that all of them train on are this share of each one's own.
#: Leave-one-out then needs no more models than five folds do.
SHARED_ROWS = 0.8

#: Fits a covariate model to some rows, given their groups.
Learner = Callable[[Table, Indices | None], CovariateModel]


def unseen_rows(
    data: RegressionData, splits: list[Split], learn: Learner, units: Units
) -> list[Array]:
    """Each fold's usable test rows, in the solver's units. The splits are of all the rows."""
    completed: list[Array] = []
    for known, members in track(shared_training(splits), "covariate model: folds"):
        model = learn(data.X.rows(known), None if data.groups is None else data.groups[known])
        tests = [split.test[data.usable[split.test]] for split in members]
        X = units.apply(model.given(data.X.rows(np.concatenate(tests))).mean())
        completed += np.split(X, np.cumsum([len(test) for test in tests[:-1]], dtype=np.intp))
    return completed


def shared_training(splits: list[Split]) -> list[tuple[Mask, list[Split]]]:
    """Runs of consecutive folds, each with the rows that all of them train on."""
    runs: list[tuple[Mask, list[Split]]] = []
    most = 0
    for split in splits:
        own = np.zeros(split.n_rows, bool)
        own[split.train] = True
        most = max(most, size := int(np.count_nonzero(own)))
        if runs and np.count_nonzero(own & runs[-1][0]) >= SHARED_ROWS * most:
            runs[-1][0][~own] = False
            runs[-1][1].append(split)
        else:
            runs.append((own, [split]))
            most = size
    return runs
