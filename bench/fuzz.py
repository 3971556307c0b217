"""Run seeded degenerate problems through the public calls, and check every answer.

    python bench/fuzz.py --count 10000
    python bench/fuzz.py --first -10000 --count 10000    likelihoods and sparse X

A failure is an unexpected error or warning, output from a library below, a value that is not
finite, an overrun of the time limit, or a convergence that a better solution refutes. A problem
that crashes or never answers ends the run with a traceback. Needs a POSIX system.
"""

import argparse
import ctypes
import faulthandler
import os
import re
import signal
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse
from solver.fuzz_likelihoods import LikelihoodOracle, likelihood_problem
from solver.fuzz_oracle import Oracle
from solver.fuzz_problems import Draw, objective_options, regression, with_gaps

import nanlasso
from nanlasso.covariates import AR1, Auto, Dense, Factor, Gaussian, Graph, Independent

TOL = 1e-6
SECONDS = 20
#: Shares of the least penalty that gives zero coefficients.
SHARES = (0, 1e-14, 1e-10, 1e-7, 1e-4, 1e-2, 0.1, 0.5, 1, 1e3)
#: From best to worst. "undecided" is a claim that the oracle could neither confirm nor refute.
#: "past precision" is a ConvergenceWarning on columns with a condition number above 1e9, or with
#: coefficients that magnify the rounding of X's entries to 1e-7 of y.
OUTCOMES = ("passed", "refused", "undecided", "past precision", "not converged", "failed")
TOO_FEW = "needs .* (rows|groups)|folds|one class|needs at least"


def verdict(oracle: Oracle, coef: np.ndarray, alpha: float, gap: float, root: bool = False) -> str:
    assert np.isfinite(coef).all(), "the coefficients are not finite"
    assert 0 <= gap < np.inf, f"the gap is {gap}"
    allowed = 1.01 * max(gap, TOL)
    low, high = oracle.excess(coef, alpha, allowed, root)
    assert low <= allowed, f"the gap is {gap:.2g}, but another solution is better by {low:.2g}"
    if gap > TOL:
        return unconverged(oracle, coef)
    return "passed" if high <= allowed else "undecided"


def unconverged(oracle: Oracle | LikelihoodOracle, coef: np.ndarray) -> str:
    return "past precision" if oracle.nearly_singular(coef) else "not converged"


def path_verdict(draw: Draw, oracle: Oracle, path: Any) -> str:
    assert np.isfinite([path.alphas, path.intercepts, path.gaps]).all(), "the path is not finite"
    picks = {int(path.gaps.argmax()), int(draw.rng.integers(len(path.gaps))), len(path.gaps) - 1}
    verdicts = (verdict(oracle, path.coefs[k], path.alphas[k], path.gaps[k]) for k in picks)
    return max(verdicts, key=OUTCOMES.index)


def complete_problem(draw: Draw) -> tuple[np.ndarray, np.ndarray, dict, Oracle]:
    X, y = regression(draw)
    options = objective_options(draw, *X.shape)
    return X, y, options, Oracle(X, y, **options)


def lasso(draw: Draw) -> str:
    X, y, options, oracle = complete_problem(draw)
    alpha = draw.one_of("share", SHARES) * oracle.alpha_max
    if draw.maybe("warm start", 0.1):
        options["coef_init"] = draw.rng.standard_normal(X.shape[1])
    found = nanlasso.lasso(X, y, alpha, **options)
    assert np.isfinite(found.intercept), "the intercept is not finite"
    return verdict(oracle, found.coef, alpha, found.gap)


def sqrt_lasso(draw: Draw) -> str:
    X, y, options, oracle = complete_problem(draw)
    share = draw.one_of("share", (None, None, *SHARES))
    alpha = share and share * oracle.alpha_max / float(oracle.size or 1)
    found = nanlasso.sqrt_lasso(X, y, alpha, **options)
    assert np.isfinite([found.intercept, found.sigma]).all(), "the result is not finite"
    return verdict(oracle, found.coef, found.alpha, found.gap, root=True)


def lasso_path(draw: Draw) -> str:
    X, y, options, oracle = complete_problem(draw)
    alphas = draw.rng.choice(SHARES, 4) * oracle.alpha_max if draw.maybe("alphas", 0.3) else None
    return path_verdict(draw, oracle, nanlasso.lasso_path(X, y, alphas, **options))


def lasso_path_gram(draw: Draw) -> str:
    X, y = regression(draw)
    options = objective_options(draw, *X.shape)
    options = {name: options[name] for name in ("penalty_factor", "l1_ratio") if name in options}
    X, y = X - X.mean(axis=0, dtype=float), y - y.mean()
    path = nanlasso.lasso_path_gram(X.T @ X, X.T @ y, y @ y, len(y), **options)
    oracle = Oracle(X, y, fit_intercept=False, **options)
    # X'X keeps half of the digits.
    oracle.rounding, oracle.weakest = np.sqrt(oracle.rounding), np.sqrt(oracle.weakest)
    return path_verdict(draw, oracle, path)


def sparse_lasso(draw: Draw) -> str:
    X, y = regression(draw)
    X = X * (draw.rng.random(X.shape) < draw.one_of("filled", (0.1, 0.5, 1)))
    options = objective_options(draw, *X.shape)
    oracle, X = Oracle(X, y, **options), sparse.csr_array(X)
    if draw.maybe("path", 0.3):
        return path_verdict(draw, oracle, nanlasso.lasso_path(X, y, **options))
    alpha = draw.one_of("share", SHARES) * oracle.alpha_max
    found = nanlasso.lasso(X, y, alpha, **options)
    return verdict(oracle, found.coef, alpha, found.gap)


def likelihood(draw: Draw) -> str:
    X, y, options = likelihood_problem(draw)
    given = sparse.csc_array(X) if draw.maybe("sparse") else X
    nanlasso.lasso(X[:, :1], y, 1e300, **options | {"penalty_factor": None, "l1_ratio": 1})
    oracle = LikelihoodOracle(X, y, **options)
    alphas = np.array([draw.one_of("share", SHARES[:1] + SHARES[4:]) * oracle.alpha_max])
    if draw.maybe("path", 0.3):
        alphas = oracle.alpha_max * np.geomspace(1, 1e-3, 40)
    try:
        path = nanlasso.lasso_path(given, y, alphas, **options)
        rival = nanlasso.lasso_path(X, y, alphas, tol=1e-12, **options)
    except ValueError as error:
        if "no optimum" not in str(error):
            raise
        return "passed" if oracle.separation(alphas[-1]) > 1e-9 else "undecided"
    assert np.isfinite(np.r_[path.coefs.ravel(), path.intercepts, path.gaps]).all(), "not finite"
    for k in {int(path.gaps.argmax()), int(draw.rng.integers(len(alphas)))}:
        other = rival.intercepts[k], rival.coefs[k]
        low = oracle.excess(path.intercepts[k], path.coefs[k], alphas[k], other)
        allowed = 1.01 * max(path.gaps[k], TOL)
        assert low <= allowed, f"the gap is {path.gaps[k]:.2g}, but one is better by {low:.2g}"
    if not path.converged:
        return unconverged(oracle, path.coefs[path.gaps.argmax()])
    return "undecided" if oracle.separation(alphas[-1]) > 1e-3 else "passed"


def covariate_model(draw: Draw, p: int) -> nanlasso.covariates.CovariateModel:
    edges = draw.rng.random((p, p)) < draw.rng.choice([0, 2 / p, 8 / p])
    chain = 0.999 ** np.abs(np.subtract.outer(np.arange(p), np.arange(p)))
    models = {
        "Auto": Auto,
        "Independent": Independent,
        "AR1": AR1,
        "AR1(-0.99)": lambda: AR1(phi=-0.99),
        "Graph()": Graph,
        "Graph(edges)": lambda: Graph(edges),
        "band": lambda: Graph(bandwidth=3),
        "plugin": lambda: Graph(edges, estimator="plugin"),
        "Gaussian": lambda: Gaussian(covariance=chain),
        "Dense": Dense,
        "Factor": Factor,
    }
    return models[draw.one_of("model", ("Auto", "Auto", *models))]()


def impute(draw: Draw) -> str:
    X = regression(draw)[0]
    Z = with_gaps(draw, X)
    model = covariate_model(draw, X.shape[1]).fit(Z)
    known = ~np.isnan(Z).all(axis=0)  # an empty column stays missing
    for table in (Z, with_gaps(draw, X)):
        filled, observed = model.impute(table), ~np.isnan(table)
        assert np.isfinite(filled[:, known]).all(), "an imputation is not finite"
        assert (filled[observed] == table[observed]).all(), "an observed entry changed"
    deviations = model.conditional_std(table[:5])[:, known]
    assert np.isfinite(deviations).all(), "a deviation is not finite"
    return "passed"


def fit(draw: Draw) -> str:
    X, y = regression(draw)
    Z, options = with_gaps(draw, X), objective_options(draw, *X.shape)
    choices = {
        "cv": {},
        "debias": {"debias": True},
        "sqrt": {"method": "sqrt"},
        "penalty": {"alpha": draw.rng.choice(SHARES) * y.std()},
    }
    choice = draw.one_of("choice", choices)
    standardize = not draw.maybe("not standardised")
    model = covariate_model(draw, X.shape[1])
    found = nanlasso.fit(
        Z, y, covariates=model, standardize=standardize, **options, **choices[choice]
    )
    results = [found.intercept, found.sigma, *found.coef, *found.predict(with_gaps(draw, X))]
    assert np.isfinite(results).all(), "the fit or its predictions are not finite"
    assert "nan" not in str(found).split(), "the summary holds NaN"
    units = found.scales if standardize else np.sign(found.scales)
    filled = np.nan_to_num(found.covariates.impute(Z)).astype(np.longdouble)
    filled /= np.where(units > 0, units, np.inf)
    oracle = Oracle(filled, y, **options)
    if not found.converged:
        return unconverged(oracle, found.coef)
    if choice == "debias" or not options["fit_intercept"] or np.any(found.missing_effects):
        return "passed"
    if standardize and np.isnan(Z).any():
        return "passed"  # a column's penalty then also depends on how often it is observed
    return verdict(oracle, found.coef * units, found.alpha, found.gap, choice == "sqrt")


def stability_selection(draw: Draw) -> str:
    X, y = regression(draw)
    model = covariate_model(draw, X.shape[1])
    found = nanlasso.stability_selection(with_gaps(draw, X), y, covariates=model, n_subsamples=4)
    assert ((found.frequencies >= 0) & (found.frequencies <= 1)).all(), "a frequency is wrong"
    return "passed"


#: Seed s goes to the call s % 20.
CALLS: list[Callable[[Draw], str]] = [
    *[lasso] * 6,
    *[sqrt_lasso] * 4,
    *[lasso_path] * 2,
    lasso_path_gram,
    *[impute] * 3,
    *[fit] * 3,
    stability_selection,
]
#: Negative seeds go to these, in the same way.
OTHER_CALLS: list[Callable[[Draw], str]] = [*[likelihood] * 3, sparse_lasso]


def call_for(seed: int) -> Callable[[Draw], str]:
    calls = CALLS if seed >= 0 else OTHER_CALLS
    return calls[seed % len(calls)]


@contextmanager
def time_limit() -> Iterator[None]:
    def overrun(*_: object) -> None:
        raise TimeoutError(f"no answer in {SECONDS} s of processor time")

    before = signal.signal(signal.SIGPROF, overrun)
    signal.setitimer(signal.ITIMER_PROF, SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


@contextmanager
def silence() -> Iterator[None]:
    """Fail if anything is written to the process's output, as BLAS does on a bad argument."""
    with tempfile.TemporaryFile() as sink:
        originals = {stream: os.dup(stream) for stream in (1, 2)}
        for stream in originals:
            os.dup2(sink.fileno(), stream)
        try:
            yield
        finally:
            ctypes.CDLL(None).fflush(None)
            for stream, original in originals.items():
                os.dup2(original, stream)
                os.close(original)
        sink.seek(0)
        assert not (text := sink.read()), f"printed {text[:200]!r}"


def run(seed: int) -> tuple[str, str]:
    """The outcome of one problem, and a line that describes it."""
    call, draw, detail = call_for(seed), Draw(np.random.default_rng(abs(seed))), ""
    try:
        with warnings.catch_warnings(), time_limit(), silence():
            warnings.simplefilter("error")
            warnings.simplefilter("ignore", nanlasso.ConvergenceWarning)
            warnings.simplefilter("ignore", nanlasso.DataWarning)
            outcome = call(draw)
    except Exception as error:
        too_few = isinstance(error, ValueError) and re.search(TOO_FEW, str(error))
        outcome, place = (
            "refused" if too_few else "failed",
            traceback.extract_tb(error.__traceback__),
        )
        detail = f"\n    {error!r} at {os.path.basename(place[-1].filename)}:{place[-1].lineno}"
    return outcome, f"{seed} {call.__name__}: {', '.join(draw.traits)}{detail}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument(
        "--only", nargs="+", choices=sorted({call.__name__ for call in CALLS + OTHER_CALLS})
    )
    options = parser.parse_args()

    terminal = os.dup(sys.stderr.fileno())
    faulthandler.enable(terminal)
    counts: dict[str, Counter[str]] = {call.__name__: Counter() for call in CALLS + OTHER_CALLS}
    for seed in range(options.first, options.first + options.count):
        name = call_for(seed).__name__
        if name not in (options.only or counts):
            continue
        faulthandler.dump_traceback_later(10 * SECONDS, exit=True, file=terminal)
        outcome, description = run(seed)
        counts[name][outcome] += 1
        if outcome not in ("passed", "refused"):
            print(f"{outcome}: {description}", flush=True)
    print(f"\n| Call | {' | '.join(OUTCOMES)} |\n{'|---' * (len(OUTCOMES) + 1)}|")
    for name, count in counts.items():
        print(f"| `{name}` | {' | '.join(str(count[outcome]) for outcome in OUTCOMES)} |")
    sys.exit(any(count["failed"] for count in counts.values()))


if __name__ == "__main__":
    main()
