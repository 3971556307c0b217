"""Ctrl-C, calls from several threads, and calls after a fork."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import nanlasso
from nanlasso import simulate
from nanlasso.covariates import Dense, Factor, Graph

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs POSIX signals and fork")

SETUP = """
import os, signal, threading, time
import numpy as np
import nanlasso
from nanlasso.covariates import *

rng = np.random.default_rng(0)

def table(n, p, missing=0.0):
    X = rng.standard_normal((n, p)) + rng.standard_normal((n, 20)) @ rng.standard_normal((20, p))
    y = X[:, :50].sum(axis=1) + rng.standard_normal(n)
    X[rng.random((n, p)) < missing] = np.nan
    return X, y
"""

# The processor time of all threads measures the wait, so that a busy machine cannot fail the test.
INTERRUPT = """
X, y = table({table})

def interrupt():
    global sent
    while time.process_time() < start + 0.5:
        time.sleep(0.01)
    sent = time.process_time()
    os.kill(os.getpid(), signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
start = time.process_time()
threading.Thread(target=interrupt).start()
try:
    while True:
        nanlasso.{call}
except KeyboardInterrupt:
    for thread in threading.enumerate():
        if thread is not threading.main_thread():
            thread.join()
    print(time.process_time() - sent)
"""

FORK = """
X, y = table(400, 100, 0.2)
before = nanlasso.fit(X, y, n_threads=2).coef
busy = threading.Thread(target=lambda: [nanlasso.fit(X, y, n_threads=2) for _ in range(3)])
busy.start()
for _ in range(3):
    if (child := os.fork()) == 0:
        signal.alarm(100)
        os._exit(int((nanlasso.fit(X, y, n_threads=2).coef != before).any()))
    print(os.waitpid(child, 0)[1])
busy.join()
"""


def output_of(script):
    command = [sys.executable, "-c", SETUP + script]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("table", "call"),
    [
        ("2000, 4000", "lasso(X, y, 1e-7)"),
        ("2000, 2500, 0.01", "fit(X, y, covariates=Independent(), n_threads=2)"),
        ("3000, 2000, 0.4", "impute(X, Dense(1e-4), n_threads=2)"),
    ],
)
def test_ctrl_c_ends_all_work_within_a_second(table, call):
    assert float(output_of(INTERRUPT.format(table=table, call=call))) < 1


def test_a_forked_child_gets_the_same_fit():
    assert output_of(FORK).split() == ["0"] * 3


def test_threads_that_share_data_and_models_get_the_same_results():
    problem = simulate.regression(200, simulate.ar1(40))
    X, y, complete = problem.X, problem.y, problem.complete
    unfitted, fitted = Graph(), nanlasso.fit(X, y)
    calls = [
        lambda: nanlasso.lasso_path(complete, y).coefs,
        lambda: nanlasso.sqrt_lasso(complete, y).coef,
        lambda: nanlasso.fit(X, y, debias=True, n_threads=2).coef,
        lambda: nanlasso.fit(X, y, covariates=unfitted).coef,
        lambda: nanlasso.impute(X, Dense()),
        lambda: nanlasso.impute(X, Factor()),
        lambda: fitted.predict(X),
        lambda: fitted.covariates.conditional_std(X),
    ]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda call: call(), np.repeat(calls, 3)))
    for index, call in enumerate(calls):
        np.testing.assert_array_equal(together[3 * index : 3 * index + 3], [call()] * 3)
