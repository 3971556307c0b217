"""The first estimate: the columns that clearly matter, fitted without a penalty.

The columns come from rounds of the LASSO on the likelihood's quadratic approximation, each column
penalised by the standard error of its own score (Belloni, Chen, Chernozhukov and Hansen, 2012).
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from .._missingness.evidence import critical_value
from .._solver.problem import Problem, Settings
from .._util.linalg import product
from .._util.moments import reciprocal
from .._util.threads import checkpoint
from .._util.types import Array, Indices
from .design import Design
from .equations import Equations
from .likelihood import TINY, Likelihood

#: Every column is fitted if each has this many rows. A nonlinear link needs more, counted in events
#: or in the rarer class, as its estimates grow biased with the number of columns.
ROWS_PER_COLUMN, EVENTS_PER_COLUMN = 10, 20
#: So are this few, which are a model that someone wrote down and not a search.
FEW_COLUMNS = 20
#: No fit has fewer rows or events than this for each of its columns.
LEAST_PER_COLUMN = 3
#: The penalty lets in about this many columns by chance in a round.
CHANCE_ENTRIES = 0.5
MOST_ROUNDS = 8
#: After a search, a normal prior of this SD on the standardised coefficients of a nonlinear link
#: keeps them finite under separation.
PRIOR_SD = 2.5
#: Newton's method stops at steps of this many standard errors: while columns may still enter, and
#: at the end. One more step always follows.
ROUGH, CLOSE, MOST_STEPS = 2.0, 0.2, 30
#: No step of a nonlinear link moves the linear predictor by more than this, in root mean square.
LONGEST_STEP = 1.0
#: A column of which the others leave less than this share of variance is a combination of them.
DEPENDENT = 1e-10


@dataclass(frozen=True)
class Pilot:
    #: Linearly independent columns, outside which `coef` is 0.
    support: Indices
    coef: Array
    equations: Equations
    #: Whether the support was selected, and is not simply every column.
    searched: bool = False

    def errors(self, design: Design) -> tuple[Array, Array]:
        """Each unit's part in the errors of the support, and the model's own variances."""
        own = self.equations.on(self.support)
        instruments = own.instruments(own.sources)
        inverse = np.asarray(np.linalg.pinv(own.jacobian(instruments)), np.float64)
        return design.by_cluster(instruments.scores) @ inverse.T, inverse.diagonal()


def fit_pilot(design: Design, likelihood: Likelihood, start: Pilot | None = None) -> Pilot:
    """On all the columns if they are few, and else on those that a search finds."""
    columns, count = np.flatnonzero(design.units.gain), _information(likelihood)
    plenty = count / (
        ROWS_PER_COLUMN if likelihood.family.name == "gaussian" else EVENTS_PER_COLUMN
    )
    if len(columns) > max(plenty, min(FEW_COLUMNS, count / LEAST_PER_COLUMN)):
        return searched_pilot(design, likelihood, start)
    pilot = _started(design, likelihood, start)
    return _refitted(design, pilot, _independent(design.X, columns), 0.0, CLOSE)


def searched_pilot(design: Design, likelihood: Likelihood, start: Pilot | None = None) -> Pilot:
    pilot = _started(design, likelihood, start)
    most = max(int(_information(likelihood) / LEAST_PER_COLUMN), 1)
    ridge = 0.0 if likelihood.family.name == "gaussian" else PRIOR_SD**-2
    for _ in range(MOST_ROUNDS):
        entering = _entering(design, pilot)[: max(most - len(pilot.support), 0)]
        if len(entering) == 0:
            break
        support = _independent(design.X, np.append(pilot.support, entering))
        pilot = _refitted(design, pilot, support, ridge, ROUGH)
    return replace(_refitted(design, pilot, pilot.support, ridge, CLOSE), searched=True)


def _started(design: Design, likelihood: Likelihood, start: Pilot | None) -> Pilot:
    coef = np.zeros(design.X.shape[1]) if start is None else start.coef
    support = np.empty(0, np.intp) if start is None else start.support
    return Pilot(support, coef, design.equations(likelihood, coef))


def _information(likelihood: Likelihood) -> float:
    """The number of rows, of events, or of members of the rarer class."""
    y, name = likelihood.y, likelihood.family.name
    if name == "gaussian":
        return len(y)
    total = float(y[:, 1].sum() if name == "cox" else y.sum())
    return min(total, len(y) - total if name == "binomial" else len(y))


def _independent(X: Array, columns: Indices) -> Indices:
    """As many of the columns as have full rank, by Cholesky's method with pivots."""
    if len(columns) == 0:
        return columns
    part = X.take(columns, axis=1)
    _, order, rank, _ = lapack.dpstrf(part.T @ part / len(X), tol=DEPENDENT)
    return np.sort(columns[order[:rank] - 1])


def _refitted(design: Design, pilot: Pilot, support: Indices, ridge: float, enough: float) -> Pilot:
    """Newton's method on the equations of these columns."""
    coef, equations = np.zeros(len(pilot.coef)), pilot.equations
    coef[support] = pilot.coef[support]
    if (coef != pilot.coef).any():
        equations = design.equations(equations.likelihood, coef)
    for _ in range(MOST_STEPS if len(support) else 0):
        checkpoint()
        own = equations.on(support)
        instruments = own.instruments(own.sources)
        gradient = instruments.scores.sum(axis=0) - ridge * coef[support]
        step = _newton_step(own.jacobian(instruments), gradient, ridge, own.likelihood.full)
        if abs(gradient @ step) <= enough**2:
            break
        if own.likelihood.family.name != "gaussian":
            step /= max(np.std(own.X @ step) / LONGEST_STEP, 1)
        coef[support] += step
        equations = design.equations(equations.likelihood, coef)
    return Pilot(support, coef, equations)


def _newton_step(jacobian: Array, gradient: Array, ridge: float, full: bool) -> Array:
    """The full likelihood need not be concave, so there the step is turned uphill."""
    if not full:
        ridge += 1e-14 * np.abs(jacobian).max() + TINY
        return np.linalg.solve(jacobian + ridge * np.eye(len(gradient)), gradient)
    values, vectors = np.linalg.eigh((jacobian + jacobian.T) / 2)
    values = np.maximum(np.abs(values), -2 * values.min()) + ridge + TINY
    return vectors @ (gradient @ vectors / values)


def partialled(equations: Equations, support: Indices) -> tuple[Array, Array, Array, Array]:
    """The columns, centred and weighted by the rows' curvatures, and their fits on the support.

    The last three are the support's inverse Gram matrix, the slopes and the residuals.
    """
    weights = equations.terms.curvature + TINY
    weights = weights / weights.sum()
    A = equations.X - weights @ equations.X
    A *= np.sqrt(weights)[:, None]
    own = A.take(support, axis=1)
    products = product(own.T, A)
    inverse = pseudo_inverse(products[:, support])
    slopes = inverse @ products
    residuals = product(own, -slopes)
    residuals += A
    residuals[:, support] = 0
    return A, inverse, slopes, residuals


def pseudo_inverse(gram: Array) -> Array:
    """Of a Gram matrix, whatever the lengths of its columns."""
    gain = reciprocal(np.sqrt(gram.diagonal()), 0.0)
    scaled = np.linalg.pinv(gram * gain * gain[:, None], 1e-14, hermitian=True)
    return np.asarray(scaled * gain * gain[:, None], np.float64)


def _entering(design: Design, pilot: Pilot) -> Indices:
    """The columns that the LASSO adds to the support, largest first."""
    equations, terms = pilot.equations, pilot.equations.terms
    _, _, slopes, A = partialled(equations, pilot.support)
    # Scaled so that A'response is each column's score, and A'A their information.
    root = np.sqrt(terms.curvature + TINY)
    A *= np.linalg.norm(root)
    response = terms.score / root
    scores = A * response[:, None]
    information = np.einsum("ij,ij->j", A, A)
    free = np.flatnonzero(information > DEPENDENT * (root @ root))
    if len(free) == 0 or not response.any():
        return free[:0]
    if len(equations.sources) > 1:
        c, size = equations.sources[1], np.sqrt(np.mean(terms.spread_score**2))
        c = c - c[:, pilot.support] @ slopes
        c -= c.mean(axis=0)
        scores += terms.spread_score[:, None] * c
        A, response = np.vstack([A, size * c]), np.append(response, terms.spread_score / size)
    # The sandwich alone is too small for a rare value whose rows happen to be fitted well.
    sums = design.by_cluster(scores - scores.mean(axis=0))
    variances = np.einsum("ij,ij->j", sums, sums)[free]
    pooled = np.median(variances / information[free]) * information[free]
    errors = np.sqrt(np.maximum(variances, pooled)) + TINY
    settings = Settings(errors / errors.mean(), tol=1e-4)
    problem = Problem.on_data(A.take(free, axis=1), response, None, False, settings)
    threshold = critical_value(CHANCE_ENTRIES, len(free))
    sizes = np.abs(problem.solve(threshold * errors.mean() / len(A)).coef) * errors
    return free[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]]
