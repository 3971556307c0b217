"""Rerun the paper's experiments: draw their figures, and print their numbers as Markdown.

    python bench/paper.py --data path/to/data

docs/paper.md says what the folder holds. Without it, only the simulations run.
"""

import argparse
from functools import partial
from pathlib import Path

from figures import claims, experiments
from figures.panels import save

SIMULATED = {
    "figure-1": experiments.independent,
    "figure-4": experiments.autoregressive,
    "figure-5": experiments.banded,
    "rate": claims.rate,
    "pivotal": claims.pivotal,
    "mnar": claims.not_at_random,
}
REAL = {"figure-6": experiments.expression, "figure-7": experiments.crime}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="the folder of real data sets")
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "docs" / "img")
    parser.add_argument("--trials", type=int, default=3, help="10 is the paper's for Figures 4-5")
    parser.add_argument("--only", nargs="+", choices=[*SIMULATED, *REAL])
    options = parser.parse_args()

    experiments = dict(SIMULATED)
    if options.data:
        experiments |= {name: partial(run, folder=options.data) for name, run in REAL.items()}
    elif set(options.only or ()) & set(REAL):
        parser.error("Figures 6 and 7 need --data.")
    options.out.mkdir(parents=True, exist_ok=True)
    for name in options.only or sorted(experiments):
        panels = experiments[name](options.trials)
        save(panels, options.out / f"paper-{name}.png")
        print(f"## {name}\n", *(panel.table() for panel in panels), sep="\n", flush=True)


if __name__ == "__main__":
    main()
