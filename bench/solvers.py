"""Time the solvers against their peers at equal, certified accuracy, on one thread.

bench/run solvers.py [--plot FILE]          the table of named designs
bench/run solvers.py --random 30 --seed 1   designs drawn at random
"""

import argparse
import sys
import warnings
from dataclasses import dataclass

import numpy as np
from common.cases import Case, random_cases, table_cases
from common.timing import best_time, geometric_mean, machine, markdown, milliseconds
from solver.peers import PEERS, SQRT_PEERS
from solver.race import CRITERIA, Outcome, race
from solver.tasks import OTHER_FITS, TOL, WIDE_PATHS, Task, tasks

#: Cross-validation is left out above this many entries, where it takes the peers many minutes.
MAX_CV_ENTRIES = 2e6
#: Peers get this many times our time, or this many seconds if that is more. Where none finishes,
#: the limit stands in for their time, and the ratio is a lower bound.
LIMIT_RATIO, LIMIT_SECONDS = 8, 5


@dataclass(frozen=True)
class Result:
    case: str
    task: str
    group: str
    one_pass: float
    limit: float
    ours: dict[str, float]
    peers: list[tuple[str, Outcome]]

    def best(self, criterion: str) -> tuple[float, str]:
        found = [(o.seconds[criterion], name) for name, o in self.peers if criterion in o.seconds]
        return min(found, default=(self.limit, ""))

    def ratio(self, criterion: str = "gap") -> float:
        return self.best(criterion)[0] / self.ours[criterion]

    @property
    def unconverged(self) -> list[str]:
        """The peers that ran to their tightest tolerance, with any options, and never passed."""
        excused = {name for name, o in self.peers if o.cut_off or "gap" in o.seconds}
        return sorted({name for name, _ in self.peers} - excused)


def warm_up() -> None:
    """Compile the peers' numba code before any child is forked."""
    X = np.random.default_rng(0).standard_normal((30, 20))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for order in "CF":
            for peer in PEERS:
                for alphas in ([0.1], [0.2, 0.1]):
                    peer.solve(np.asarray(X, order=order), X[:, 0].copy(), np.array(alphas), 1e-4)
            for peer in SQRT_PEERS:
                peer.solve(np.asarray(X, order=order), X[:, 0] + X[::-1, 1], 0.2, 1e-4)


def time_ours(task: Task) -> dict[str, float]:
    """The default tolerance must pass. For suboptimality we too may take the loosest that does."""
    if not task.judge(task.run(task.ours, TOL))[0] <= TOL:
        sys.exit(f"nanlasso failed its certificate: {task.name}")
    loosest = next(t for t in task.ours.ladder if task.judge(task.run(task.ours, t))[1] <= TOL)
    seconds = {tol: best_time(lambda tol=tol: task.run(task.ours, tol)) for tol in {TOL, loosest}}
    return dict(zip(CRITERIA, (seconds[TOL], seconds[loosest]), strict=True))


def measure(case: Case, longest: float) -> list[Result]:
    one_pass, results = best_time(lambda: case.y @ case.X, 0.02), []
    on_path: dict[int, Outcome] = {}
    last: dict[int, float] = {}
    for task in tasks(case, case.X.size <= MAX_CV_ENTRIES):
        ours = time_ours(task)
        most = min(max(LIMIT_RATIO * ours["gap"], LIMIT_SECONDS), longest)
        best, outcomes = dict.fromkeys(CRITERIA, most), {}
        entries = [
            (i, np.inf) for i, p in enumerate(task.peers) if case.X.shape[1] <= p.max_columns
        ]
        if task.peers is PEERS and "path" not in task.name:  # the last fit's fastest go first
            entries.sort(key=lambda entry: last.get(entry[0], np.inf))
        if "CV" in task.name:  # for the two best on the path, from where they passed there
            ranked = sorted((o.seconds["gap"], i) for i, o in on_path.items() if "gap" in o.tol)
            entries = [(i, on_path[i].tol["suboptimality"]) for _, i in ranked[:2]]
        for i, loosest in entries:
            outcomes[i] = race(task, task.peers[i], best, loosest, most)
            best = {name: min(best[name], outcomes[i].seconds.get(name, np.inf)) for name in best}
        last = {i: outcome.seconds.get("gap", np.inf) for i, outcome in outcomes.items()}
        if "path" in task.name:
            on_path = outcomes
        peers = [(task.peers[i].name, outcome) for i, outcome in outcomes.items()]
        results.append(Result(case.name, task.name, task.group, one_pass, most, ours, peers))
        print(*row(results[-1]), sep=" | ", file=sys.stderr, flush=True)
    return results


def row(result: Result) -> list[str]:
    seconds, peer = result.best("gap")
    return [
        result.case,
        result.task,
        milliseconds(result.ours["gap"]),
        f"{result.ours['gap'] / result.one_pass:.0f}",
        f"{milliseconds(seconds)} ({peer})" if peer else f"over {milliseconds(seconds)}",
        f"{result.ratio():.1f}" if peer else f"over {result.ratio():.0f}",
        f"{result.ratio('suboptimality'):.1f}",
        ", ".join(result.unconverged),
    ]


def summary(results: list[Result]) -> str:
    groups = {
        group: [result.ratio() for result in results if result.group == group]
        for group in (WIDE_PATHS, "Square-root LASSO", OTHER_FITS)
    }
    groups["All LASSO cases, at equal true suboptimality"] = [
        result.ratio("suboptimality") for result in results if result.task != "square-root"
    ]
    rows = [
        [group, len(ratios), f"{geometric_mean(ratios):.1f}", f"{min(ratios):.1f}"]
        for group, ratios in groups.items()
        if ratios
    ]
    return markdown(["Work", "Cases", "Geometric mean", "Worst"], rows)


def plot(results: list[Result], file: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4.2), layout="constrained")
    ax = figure.subplots()
    cases = list(dict.fromkeys(result.case for result in results))
    for task, marker in zip(dict.fromkeys(r.task for r in results), "ovs^D", strict=False):
        shown = [result for result in results if result.task == task]
        ratios, heights = [r.ratio() for r in shown], [cases.index(r.case) for r in shown]
        ax.plot(ratios, heights, marker, label=task, alpha=0.85)
    ax.axvline(1, color="black", linewidth=1)
    ax.set(xscale="log", xlabel="Fastest peer's time over ours, at a certified gap of 1e-6")
    ax.set_xticks(ticks := [1, 2, 5, 10, 20, 50], [f"{tick}x" for tick in ticks])
    ax.set_yticks(range(len(cases)), cases)
    ax.invert_yaxis()
    ax.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    figure.savefig(file, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--random", type=int, metavar="COUNT")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="run the cases whose name holds this")
    parser.add_argument(
        "--longest", type=float, default=np.inf, metavar="SECONDS", help="of any run of a peer"
    )
    parser.add_argument("--plot", metavar="FILE")
    args = parser.parse_args()
    warm_up()
    cases = random_cases(args.random, args.seed) if args.random else table_cases()
    cases = (case for case in cases if args.only in case.name)
    results = [result for case in cases for result in measure(case, args.longest)]
    header = ["Data", "Task", "Ours, ms", "Passes over X", "Fastest peer, ms", "Ratio"]
    print(summary(results), end="\n\n")
    print(markdown([*header, "At equal suboptimality", "Not converged"], map(row, results)))
    print("\n" + machine("scikit-learn", "celer", "skglm", "adelie"))
    if args.plot:
        plot(results, args.plot)


if __name__ == "__main__":
    main()
