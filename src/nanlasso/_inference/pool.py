"""Rubin's (1987) rules, with the degrees of freedom of Barnard and Rubin (1999)."""

from collections.abc import Sequence
from math import inf

import numpy as np

from .._inputs.arrays import pandas_index
from .._util import options as _options
from .._util.types import Array, TableLike
from .result import Inference, read_level


def pool(
    estimates: TableLike,
    standard_errors: TableLike,
    *,
    level: float = 0.95,
    df: float | None = None,
    names: Sequence[str] | None = None,
) -> Inference:
    """Combine the results of one analysis of each table from `draw`.

    Parameters
    ----------
    estimates, standard_errors
        Each is n_draws x k: an array, a frame, or a list of arrays or Series. A list of numbers is
        one quantity. Pool on a scale where the estimate is about normal, such as log odds.
    level
        The intervals' coverage.
    df
        The residual degrees of freedom that the analysis would have with no gaps, such as n - k.
        By default they are infinite.
    names
        The k quantities. By default they take the labels of the frame or Series.
    """
    level = read_level(level)
    complete_df = inf if df is None or df == inf else _options.number(df, "df", 1e-9)
    Q, labels = _read(estimates, "estimates", None)
    errors, _ = _read(standard_errors, "standard_errors", labels)
    m, k = Q.shape
    if errors.shape != Q.shape:
        raise ValueError(f"estimates has shape {Q.shape}, but standard_errors has {errors.shape}.")
    if m < 2:
        raise ValueError(f"pool needs a row for each of 2 draws or more, but estimates has {m}.")
    _refuse(~np.isfinite(Q), Q, "estimates", "finite")
    _refuse(~(errors >= 0), errors, "standard_errors", "0 or more")
    names = labels if names is None else list(map(str, names))
    if names is not None and len(names) != k:
        raise ValueError(f"names has {len(names)} entries, but estimates has {k} columns.")

    estimate = Q[0] + (Q - Q[0]).mean(axis=0)
    between = np.hypot.reduce(Q - estimate, initial=0) * np.sqrt((1 + 1 / m) / (m - 1))
    se = np.hypot(np.hypot.reduce(errors) / np.sqrt(m), between)
    # The share of the variance that the missing entries cause.
    share = np.divide(between, se, out=np.zeros(k), where=se > 0) ** 2
    observed = np.maximum((1 - share) * (1 - 2 / (complete_df + 3)), 1e-9) * complete_df
    with np.errstate(divide="ignore", over="ignore"):
        freedom = 1 / (share**2 / (m - 1) + 1 / observed)
    freedom = np.where(share == 0, complete_df, freedom)
    return Inference(
        feature_names=tuple(names or (f"x{j}" for j in range(k))),
        estimate=estimate,
        se=se,
        df=freedom,
        level=level,
        fmi=np.where(share == 0, 0, share + (1 - share) * 2 / (freedom + 3)),
        title=f"Pooled by Rubin's rules over {m:,} draws",
    )


def _read(values: TableLike, name: str, order: list[str] | None) -> tuple[Array, list[str] | None]:
    """An n_draws x k array, and its labels. Labelled rows are all put in one `order`."""
    if hasattr(values, "columns"):
        labels = list(map(str, getattr(values, "column_names", values.columns)))
        rows = [(labels, row) for row in _numbers(values, name)]
    elif isinstance(values, Sequence) and values and pandas_index(values[0]) is not None:
        rows = [(list(map(str, pandas_index(row))), _numbers(row, name)) for row in values]
    else:
        array = _numbers(values, name)
        if array.ndim not in (1, 2) or array.size == 0:
            raise ValueError(f"{name} must be n_draws x k, but it has shape {array.shape}.")
        return array.reshape(len(array), -1), None
    order = order or rows[0][0]
    for draw, (labels, _) in enumerate(rows):
        if sorted(labels) != sorted(order):
            odd = sorted(set(labels) ^ set(order)) or labels
            raise ValueError(f"In {name}, draw {draw} has other labels than the first: {odd[0]!r}.")
    lined_up = [
        row if labels == order else row[[labels.index(label) for label in order]]
        for labels, row in rows
    ]
    return np.array(lined_up), order


def _numbers(values: object, name: str) -> Array:
    try:
        return np.ma.filled(np.ma.asarray(values, dtype=np.float64), np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must hold the same count of numbers for each draw: {error}"
        ) from None


def _refuse(wrong: np.ndarray, values: Array, name: str, rule: str) -> None:
    for draw, column in np.argwhere(wrong)[:1]:
        value = values[draw, column]
        raise ValueError(f"{name} is {value} in draw {draw}, column {column}: it must be {rule}.")
