"""Logistic regression, as a classifier of two classes."""

from math import prod
from typing import Self

import numpy as np
from scipy.special import logit
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.multiclass import check_classification_targets

from .._inputs.arrays import check_rows, read_column
from .._inputs.cells import is_missing
from .._inputs.sparse import is_sparse
from .._inputs.tables import check_shape
from .._util.types import Array, TableLike, VectorLike
from ._base import CrossValidated

#: A stored entry takes 12 bytes to a dense one's 8, so a table this full is smaller as an array.
#: That is quicker too, and its solver treats weights and repeated rows alike to the last digits.
FULL = 2 / 3


class ImputedLogisticCV(ClassifierMixin, CrossValidated):
    """Sparse logistic regression, with the penalty `alpha_` chosen by cross-validated deviance.

    A row's probabilities allow for the uncertainty of its imputed entries. After `fit`, `result_`
    is the whole `Fit`.
    """

    #: Tells `SelectFromModel` to keep every nonzero coefficient.
    penalty = "l1"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(
        self,
        X: TableLike,
        y: VectorLike,
        sample_weight: VectorLike | None = None,
        groups: VectorLike | None = None,
    ) -> Self:
        table = self._validate(X, min_rows=2)
        self._check_target(y)
        # As a plain array, the labels are sorted as scikit-learn's scorers expect.
        labels = read_column(y, "y")
        check_shape(table.shape, "X")
        check_rows(y, len(labels), table, table.shape[0], "y")
        seen = [label for label in dict.fromkeys(labels.tolist()) if not is_missing(label)]
        classes = np.array(seen, dtype=None if labels.dtype == object else labels.dtype)
        assert_all_finite(classes, input_name="y")
        check_classification_targets(classes[:20])  # among more, it warns that all differ
        if len(classes) > 2:
            raise ValueError(
                f"Only binary classification is supported, but y has {len(classes)} classes."
            )
        if is_sparse(table) and table.nnz > FULL * prod(table.shape) and not np.isnan(table.sum()):
            table = table.toarray()
        self._fit(table, labels, family="binomial", **self._search(sample_weight, groups))
        self.classes_, self.intercept_ = np.sort(classes), np.array([self.result_.intercept])
        return self

    def predict_proba(self, X: TableLike) -> Array:
        second = self._predict(X)
        return np.column_stack([1 - second, second])

    def decision_function(self, X: TableLike) -> Array:
        """The log odds of the second class."""
        least = np.finfo(np.float64).eps
        return logit(np.clip(self._predict(X), least, 1 - least))

    def predict(self, X: TableLike) -> np.ndarray:
        second = self._predict(X) > 0.5
        return self.classes_[second.astype(np.intp)]
