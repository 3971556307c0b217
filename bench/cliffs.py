"""Time the calls that are most apt to jump with a table's size, its gaps or an option.

    bench/run cliffs.py

The columns share many factors of falling strength, as in omics, so `Auto` needs a dense covariance.
"""

import os
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from common.cases import draw_response
from common.gaps import MECHANISMS
from common.timing import machine, markdown, timed

import nanlasso

Case = tuple[str, Callable[[], object]]
FACTORS = 300


def broad(n: int, p: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    loadings = rng.standard_normal((FACTORS, p)) * np.arange(1, FACTORS + 1)[:, None] ** -0.7
    X = rng.standard_normal((n, p)) + rng.standard_normal((n, FACTORS)) @ loadings
    return X, draw_response(rng, X, 10, 1.0)


def hidden(X: np.ndarray, share: float) -> np.ndarray:
    return np.where(np.random.default_rng(1).random(X.shape) < share, np.nan, X)


def cases() -> Iterator[Case]:
    for p in 1500, 2000, 2900, 3100, 4000:
        X, y = broad(1000, p)
        yield f"`fit`, 1000 x {p}, 50% missing", partial(nanlasso.fit, hidden(X, 0.5), y)
    X, y = broad(1000, 2000)
    for share in 0.01, 0.2:
        yield f"`fit`, 1000 x 2000, {share:.0%} missing", partial(nanlasso.fit, hidden(X, share), y)
    lost = MECHANISMS["Dropout"](X, y, np.random.default_rng(1))
    yield "`fit`, 1000 x 2000, dropout", partial(nanlasso.fit, np.where(lost, np.nan, X), y)

    Z = hidden(broad(600, 8000)[0], 0.3)
    model = nanlasso.covariates.Auto().fit(Z)
    yield "`impute` with a fitted model, 600 x 8000", partial(model.impute, Z)
    yield "`conditional_std`, the same", partial(model.conditional_std, Z)

    X, y = broad(200, 5000)
    for ratio in 1, 0.1, 0.01, 0:
        call = partial(nanlasso.fit, X, y, l1_ratio=ratio)
        yield f"`fit`, 200 x 5000, complete, `l1_ratio={ratio}`", call
    X, y = broad(15_000, 20)
    yield "`fit`, 15,000 x 20, leave-one-out", partial(nanlasso.fit, hidden(X, 0.2), y, cv=len(y))


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    warnings.simplefilter("ignore")
    nanlasso.fit(*broad(50, 20))  # which loads the rest of scipy
    print(
        markdown(["Call", "Seconds"], ([name, f"{timed(call)[0]:.2f}"] for name, call in cases()))
    )
    print(f"\n{machine()}")
