"""One adapter for each solver of likelihoods or of sparse problems, all with an intercept.

An adapter maps (case, alphas, tol) to a row of coefficients and an intercept for each penalty.
"""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import adelie
import celer
import numpy as np
import skglm
from scipy import sparse
from sklearn.linear_model import Lasso
from solver.glm_cases import Case
from solver.peers import MANY, Solver, decades

import nanlasso

#: Solvers that follow paths reach a single penalty fastest through this many.
LEAD_IN = 6


def ours(case: Case, alphas, tol):
    if len(alphas) == 1:
        found = nanlasso.lasso(case.X, case.y, alphas[0], family=case.family, tol=tol)
        return found.coef[None], np.array([found.intercept])
    path = nanlasso.lasso_path(case.X, case.y, alphas, family=case.family, tol=tol)
    return path.coefs, path.intercepts


def led_in(case: Case, alphas):
    return alphas if len(alphas) > 1 else np.geomspace(case.single, 1, LEAD_IN) * alphas


def adelie_path(case: Case, alphas, tol):
    X, y = case.X, case.y
    if case.family == "cox":
        glm = adelie.glm.cox(np.zeros(len(y)), *y.T.copy(), tie_method="breslow")
    else:
        glm = getattr(adelie.glm, case.family)(y)
    state = adelie.grpnet(
        adelie.matrix.sparse(X) if sparse.issparse(X) else np.asfortranarray(X),
        glm,
        lmda_path=led_in(case, alphas),
        intercept=case.family != "cox",
        tol=tol,
        irls_tol=tol,
        early_exit=False,
        progress_bar=False,
    )
    return state.betas[-len(alphas) :], state.intercepts[-len(alphas) :]


def skglm_newton(case: Case, alphas, tol):
    kinds = {"binomial": "Logistic", "poisson": "Poisson", "cox": "Cox"}
    datafit, free = getattr(skglm.datafits, kinds[case.family])(), case.family != "cox"
    X = case.X if sparse.issparse(case.X) else np.asfortranarray(case.X)
    y = 2 * case.y - 1 if case.family == "binomial" else case.y
    solver = skglm.solvers.ProxNewton(p0=100, tol=tol, max_iter=100, fit_intercept=free)
    w, rows = np.zeros(X.shape[1] + free), []
    for alpha in alphas:
        eta = X @ w[: X.shape[1]] + free * w[-1]
        w = solver.solve(X, y, datafit, skglm.penalties.L1(alpha), w.copy(), eta)[0]
        rows.append(w)
    return np.array(rows)[:, : X.shape[1]], free * np.array(rows)[:, -1]


def warm_started(case: Case, alphas, tol, estimator):
    model, rows = estimator(tol=tol, warm_start=True), []
    for model.alpha in alphas:
        model.fit(case.X, case.y)
        rows.append((sparse.csr_matrix(model.coef_), model.intercept_))
    return sparse.vstack([row for row, _ in rows]), np.array([value for _, value in rows])


OURS = Solver("nanlasso", ours, (1e-6,))
ADELIE = Solver("adelie", adelie_path, decades(2, 18))
LIKELIHOOD_PEERS = [ADELIE, Solver("skglm", skglm_newton, decades(1, 8))]
SQUARED_PEERS = [
    Solver(name, partial(warm_started, estimator=estimator), ladder)
    for name, estimator, ladder in [
        ("celer", partial(celer.Lasso, p0=100), decades(4, 11)),
        ("skglm", partial(skglm.Lasso, p0=100), decades(4, 12)),
        ("scikit-learn", partial(Lasso, max_iter=MANY, copy_X=False), decades(4, 8, 5)),
    ]
] + [ADELIE]
GLMNET_LADDER = decades(5, 20)

#: Each line of input is a tolerance and a time limit, for the problem in the working folder. A
#: forked child fits it, since glmnet cannot be stopped midway and R takes a second to start.
#: Copying the parent's pages slows the child, so with no limit the parent fits it.
_SERVER = """
suppressMessages(library(glmnet)); glmnet.control(fdev = 0, devmax = 1)
numbers <- function(name) readBin(name, "double", file.size(name) / 8)
load_problem <- function() {
  shape <- numbers("shape"); y <<- drop(matrix(numbers("y"), shape[1]))
  kind <<- readLines("family"); alphas <<- numbers("alphas")
  if (kind == "cox") y <<- survival::Surv(y[, 1], y[, 2])
  X <<- if (file.exists("rows")) {
    sparseMatrix(numbers("rows") + 1, p = numbers("starts"), x = numbers("X"), dims = shape)
  } else matrix(numbers("X"), shape[1])
  suppressWarnings(glmnet(X[, 1:2], y, kind, lambda = 1e3 * alphas[1]))
  unlink(list.files())
}
time_fit <- function(tol) {
  best <- Inf; spent <- 0
  while (spent < 0.1) {
    start <- Sys.time()
    fit <- suppressWarnings(glmnet(X, y, kind, lambda = alphas, standardize = FALSE,
                                   thresh = tol, maxit = 1e8))
    seconds <- as.numeric(Sys.time() - start, units = "secs")
    best <- min(best, seconds); spent <- spent + seconds
  }
  for (part in c("x", "i", "p")) writeBin(as.double(slot(fit$beta, part)), part)
  writeBin(as.double(if (is.null(fit$a0)) 0 * fit$lambda else fit$a0), "a0")
  best
}
input <- file("stdin", "r")
while (length(line <- scan(input, nlines = 1, quiet = TRUE))) {
  if (file.exists("X")) load_problem()
  if (line[2] == Inf) { cat(time_fit(line[1]), "\\n"); next }
  job <- parallel::mcparallel(time_fit(line[1]))
  found <- parallel::mccollect(job, wait = FALSE, timeout = line[2])
  if (is.null(found)) {
    tools::pskill(job$pid, tools::SIGKILL); suppressWarnings(parallel::mccollect(job))
  }
  cat(if (is.null(found)) Inf else found[[1]], "\\n")
}
"""


@dataclass(frozen=True)
class Glmnet:
    """A session of R, and the folder through which the arrays pass."""

    server: subprocess.Popen
    folder: Path

    def load(self, case: Case, alphas) -> None:
        X = case.X
        arrays = {"shape": X.shape, "y": case.y, "alphas": led_in(case, alphas), "X": X}
        if sparse.issparse(X):
            arrays |= {"X": X.data, "rows": X.indices, "starts": X.indptr}
        for key, values in arrays.items():
            np.asarray(values, float).ravel("F").tofile(self.folder / key)
        (self.folder / "family").write_text(case.family + "\n")

    def solve(self, case: Case, alphas, tol: float, limit: float):
        """The seconds spent inside R and the answer, or None if that takes over `limit`."""
        print(tol, limit + 0.5, file=self.server.stdin, flush=True)
        if (seconds := float(self.server.stdout.readline())) == np.inf:
            return None
        x, i, p, intercepts = (np.fromfile(self.folder / key) for key in ("x", "i", "p", "a0"))
        coefs = sparse.csr_matrix((x, i.astype(int), p.astype(int)), (len(p) - 1, case.X.shape[1]))
        complete = len(intercepts) == len(led_in(case, alphas))
        return seconds, (coefs[-len(alphas) :], intercepts[-len(alphas) :] if complete else [])


@contextmanager
def start_glmnet() -> Iterator[Glmnet]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with tempfile.TemporaryDirectory() as name:
        script, folder = Path(name, "server.R"), Path(name, "arrays")
        script.write_text(_SERVER)
        folder.mkdir()
        with subprocess.Popen(["Rscript", script], cwd=folder, **pipes) as server:
            yield Glmnet(server, folder)
