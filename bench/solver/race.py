"""Times one solver on one task, at the loosest tolerance whose answer passes each criterion."""

import multiprocessing
import signal
import warnings
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from common.timing import best_time, timed
from solver.peers import Solver
from solver.tasks import TOL, Task

CRITERIA = ("gap", "suboptimality")
#: A peer is cut off once one run takes this many times as long as the best peer's so far.
PATIENCE = 1.3


@dataclass
class Outcome:
    """Seconds and tolerance by criterion, for the criteria that were met."""

    seconds: dict[str, float] = field(default_factory=dict)
    tol: dict[str, float] = field(default_factory=dict)
    cut_off: bool = False


def _climb(
    task: Task, solver: Solver, best: dict[str, float], limit: float, loosest: float, report
) -> None:
    """Tighten the tolerance until the gap passes. SIGALRM ends the process if a run is too slow."""
    warnings.simplefilter("ignore")
    outcome, ladder = Outcome(), [tol for tol in solver.ladder if tol <= loosest]
    while ladder and "gap" not in outcome.tol:
        run = partial(task.run, solver, tol := ladder.pop(0))
        signal.setitimer(signal.ITIMER_REAL, min(PATIENCE * best["gap"] + 0.05, limit))
        seconds, answer = timed(run)
        signal.setitimer(signal.ITIMER_REAL, 0)
        errors = dict(zip(CRITERIA, task.judge(answer), strict=True))
        if met := [name for name in CRITERIA if errors[name] <= TOL and name not in outcome.tol]:
            # A first run may be slow, so a short one is repeated, and often if it could win.
            bar = min(PATIENCE * max(best[name] for name in met), 0.5)
            if seconds < bar + 0.05:
                seconds = min(seconds, best_time(run, 0.01))
            if seconds < bar:
                seconds = min(seconds, best_time(run))
            outcome.seconds |= dict.fromkeys(met, seconds)
            outcome.tol |= dict.fromkeys(met, tol)
            report.send(outcome)
        # A rung gains about one digit of the gap, and at most two of the suboptimality, so those
        # well short of the next criterion are skipped.
        error = errors["gap"] if outcome.tol else np.sqrt(errors["suboptimality"] * TOL)
        if TOL < error < np.inf:
            del ladder[: max(min(int(np.log10(error / TOL)) - 1, len(ladder) - 1), 0)]


def race(
    task: Task,
    solver: Solver,
    best: dict[str, float],
    loosest: float = np.inf,
    limit: float = np.inf,
) -> Outcome:
    """Run in a forked child, since no peer can be stopped midway."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(
        target=_climb, args=(task, solver, best, limit, loosest, sender)
    )
    child.start()
    child.join()
    outcome = Outcome()
    while receiver.poll():
        outcome = receiver.recv()
    outcome.cut_off = child.exitcode == -signal.SIGALRM
    return outcome
