"""How the benchmarks time a call and report their figures."""

import platform
import time
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

clock = time.perf_counter


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = clock()
    result = call()
    return clock() - start, result


def best_time(call: Callable[[], Any], budget: float = 0.15, most: int = 200) -> float:
    """The least of as many runs as fit in `budget` seconds; of two, if a run is under a second."""
    times = [timed(call)[0]]
    while len(times) < most and (sum(times) < budget or (len(times) < 2 and times[0] < 1)):
        times.append(timed(call)[0])
    return min(times)


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(values)))))


def milliseconds(seconds: float) -> str:
    return np.format_float_positional(1e3 * seconds, 3, fractional=False, trim="-")


def markdown(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def machine(*packages: str) -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", *packages))
    cpu = f"{names[0]}, {len(names)} cores" if names else platform.processor()
    return f"{cpu}; Python {platform.python_version()}, {versions}."
