"""BLAS runs on one thread inside a call, and is left as it was found."""

import os
import subprocess
import sys

import pytest

SETUP = """
import threading, time
import numpy as np
import nanlasso
from nanlasso._util.threads import parallel_map, use_threads
from threadpoolctl import threadpool_info, threadpool_limits

def counts():
    return {lib["num_threads"] for lib in threadpool_info() if lib["user_api"] == "blas"}

def on_a_thread(job):
    thread = threading.Thread(target=job)
    thread.start()
    return thread

X = np.random.default_rng(0).standard_normal((400, 400))
before = counts()
"""

SCRIPTS = {
    "every thread of a call is limited": """
together = threading.Barrier(2)
with use_threads(2):
    assert parallel_map(lambda _: (together.wait(), counts())[1], "ab") == [{1}, {1}]
""",
    "calls overlap": """
inside, left = threading.Event(), threading.Event()
def other():
    with use_threads(1):
        inside.set(), left.wait()
        seen.append(counts())
seen = []
with use_threads(1):
    thread = on_a_thread(other)
    inside.wait()
left.set(), thread.join()
assert seen == [{1}]
""",
    # An OpenMP OpenBLAS once waited here for threads that it had been told not to start.
    "a product under a later limit ends": """
nanlasso.lasso(X, X[0], 0.1)
with threadpool_limits(1):
    X @ X
""",
    "another thread may set a limit afterwards": """
nanlasso.lasso(X, X[0], 0.1)
def other():
    with threadpool_limits(1):
        seen.append(counts())
seen = []
on_a_thread(other).join()
assert seen == [{1}]
""",
    "another thread's limit outlasts the call": """
inside, left = threading.Event(), threading.Event()
def other():
    with threadpool_limits(1):
        inside.set(), left.wait()
        seen.append(counts())
seen = []
with use_threads(1):
    thread = on_a_thread(other)
    inside.wait()
left.set(), thread.join()
assert seen == [{1}]
while counts() != before:
    time.sleep(0.01)
""",
    "a call outlives the script": """
def late():
    threading.main_thread().join()
    X[::7, ::5] = np.nan
    nanlasso.fit(X[:, :20], X[:, 1], n_threads=2)
on_a_thread(late)
""",
}


@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
def test_blas_is_left_as_it_was_found(script):
    command = [sys.executable, "-c", f"{SETUP}{script}assert counts() == before"]
    environment = os.environ | {"OMP_NUM_THREADS": "2"}
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, env=environment)
    assert (done.returncode, done.stderr) == (0, "")
