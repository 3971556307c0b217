"""A training sample's hidden errors, column by column."""

from ..._util.types import Array
from .._report import by_column
from .sample import Training


def column_errors(training: Training, imputed: Array) -> Array:
    """The root mean square error of these hidden values in each column of X, or NaN."""
    columns = training.columns[training.hidden[1]]
    return by_column(training.errors(imputed), columns, len(training.moments.mean))
