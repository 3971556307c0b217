"""Time, and peak memory above the input, of each public call as the table grows. Linux only.

Each figure is one call in a fresh process. Arguments choose the calls whose names hold them.
"""

import re
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from common.timing import machine, markdown, timed
from scipy import sparse

import nanlasso
from nanlasso.covariates import AR1, Dense, Factor, Gaussian, Graph, Independent

Shape = tuple[int, int]
#: Bytes allowed above the input: a multiple of X, and a constant.
SOLVER_LIMIT, FIT_LIMIT = (0.25, 200e6), (3, 300e6)


def grown(n: int, p: int) -> list[Shape]:
    return [(n, p), (10 * n, p), (n, 10 * p)]


@dataclass(frozen=True)
class Case:
    #: Takes X and y, does what is not to be measured, and returns the call.
    prepare: Callable[[np.ndarray, np.ndarray], Callable[[], Any]]
    shapes: list[Shape]
    limit: tuple[float, float] | None = None
    gaps: bool = True
    dtype: str = "float64"
    mapped: bool = False


def calling(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    return lambda X, y: partial(function, X, y, **options)


def solver(prepare: Callable[..., Any], **storage: Any) -> Case:
    return Case(prepare, grown(10_000, 400), SOLVER_LIMIT, gaps=False, **storage)


def imputing(model: Callable[[int], Any]) -> Callable[..., Any]:
    return lambda X, y: partial(nanlasso.impute, X, model(X.shape[1]))


def chain(p: int) -> Any:
    return sparse.diags_array([-0.4, 1, -0.4], offsets=[-1, 0, 1], shape=(p, p), format="csr")


def gram_path(X: np.ndarray, y: np.ndarray) -> Callable[[], Any]:
    return partial(nanlasso.lasso_path_gram, X.T @ X, X.T @ y, y @ y, len(y), eps=0.01)


def dask_fit(X: np.ndarray, y: np.ndarray) -> Callable[[], Any]:
    import dask.array as da

    return partial(nanlasso.dask.fit, da.from_array(X, chunks=(2000, -1)), y)


TABLES = grown(2000, 200)
path = calling(nanlasso.lasso_path, eps=0.01)
CASES = {
    "lasso": solver(calling(nanlasso.lasso, alpha=0.02)),
    "sqrt_lasso": solver(calling(nanlasso.sqrt_lasso)),
    "lasso_path": solver(path),
    "lasso_path, float32": solver(path, dtype="float32"),
    "lasso_path, memory-mapped": solver(path, mapped=True),
    "lasso_path_gram": solver(gram_path),
    "fit": Case(calling(nanlasso.fit), TABLES, FIT_LIMIT),
    "fit, sqrt": Case(calling(nanlasso.fit, method="sqrt"), TABLES, FIT_LIMIT),
    "fit, debias": Case(calling(nanlasso.fit, debias=True), TABLES, FIT_LIMIT),
    "predict": Case(lambda X, y: partial(nanlasso.fit(X[:2000], y[:2000]).predict, X), TABLES),
    "stability_selection": Case(calling(nanlasso.stability_selection), TABLES),
    "dask.fit": Case(dask_fit, TABLES),
    "impute": Case(imputing(lambda p: "auto"), TABLES),
    "impute, Independent": Case(imputing(lambda p: Independent()), TABLES),
    "impute, AR1": Case(imputing(lambda p: AR1()), TABLES),
    "impute, sparse Gaussian": Case(imputing(lambda p: Gaussian(precision=chain(p))), TABLES),
    "impute, given Graph": Case(imputing(lambda p: Graph(chain(p))), TABLES),
    "impute, learned Graph": Case(imputing(lambda p: Graph()), TABLES),
    "impute, Factor": Case(imputing(lambda p: Factor()), TABLES),
    "impute, Dense": Case(imputing(lambda p: Dense()), TABLES),
    "fit, wide": Case(calling(nanlasso.fit), [(801, 20_531)], FIT_LIMIT),
    "fit, tall": Case(calling(nanlasso.fit), [(1_000_000, 100)], FIT_LIMIT),
    "impute, given Graph, wide": Case(imputing(lambda p: Graph(chain(p))), [(200, 100_000)]),
}


def table_file(folder: Path, shape: Shape, gaps: bool, dtype: str) -> Path:
    """Neighbouring columns are correlated, all share three factors, and ten of them make y."""
    (n, p), rng = shape, np.random.default_rng(0)
    file = folder / f"{n}-{p}-{gaps}-{dtype}.npy"
    if not file.exists():
        X = rng.standard_normal(shape, dtype=np.float32)
        X[:, 1:] += 0.6 * X[:, :-1]
        X += rng.standard_normal((n, 3), np.float32) @ rng.standard_normal((3, p), np.float32) / 3
        np.save(file.with_suffix(".y.npy"), X[:, :: p // 10].sum(axis=1) + rng.standard_normal(n))
        if gaps:
            X[rng.random(shape, np.float32) < 0.2] = np.nan
        np.save(file, X.astype(dtype))
    return file


def resident(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure(name: str, file: Path) -> tuple[float, int, int]:
    """The seconds, the peak bytes above the input, and the bytes of X."""
    X = np.load(file, mmap_mode="r" if CASES[name].mapped else None)
    X.max()  # mapped pages count as input
    call = CASES[name].prepare(X, np.load(file.with_suffix(".y.npy")))
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = resident("VmRSS")
    seconds, _ = timed(call)
    return seconds, resident("VmHWM") - before, X.nbytes


def cell(name: str, shape: Shape, folder: Path) -> str:
    case = CASES[name]
    file = table_file(folder, shape, case.gaps, case.dtype)
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        seconds, peak, size = process.submit(measure, name, file).result()
    text = f"{seconds:.3f} s, {peak / 1e6:.0f} MB"
    if case.limit is None:
        return text
    limit = case.limit[0] * size + case.limit[1]
    return f"{text} ({'' if peak <= limit else '**over** '}{limit / 1e6:.0f})"


def main() -> None:
    names = [name for name in CASES if any(word in name for word in sys.argv[1:] or [""])]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            shapes = CASES[name].shapes
            cells = [cell(name, shape, Path(folder)) for shape in shapes]
            rows.append([name, "{:,} x {:,}".format(*shapes[0]), *cells, "", ""][:5])
            print(*rows[-1], sep="  ", file=sys.stderr)
    print(markdown(["Call", "Size", "At that size", "10 x the rows", "10 x the columns"], rows))
    print(f"\nThe memory limit in MB is in brackets. {machine()}")


if __name__ == "__main__":
    main()
