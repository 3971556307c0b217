"""Fit a CSV file with gaps, and print the summary.

python examples/fit_csv.py study.csv pressure --drop patient --na "?" --plot study.png
"""

import argparse
import re
import sys
import warnings

import pandas as pd

import nanlasso

#: The library's advice speaks of read_csv and of types. Here there are flags for those.
FLAGS = {
    r"give read_csv na_values=": "pass --na ",
    r"make (it|them) missing, as with read_csv's na_values=": r"list \1 after --na",
    r"replace it with NaN": "list it after --na",
    r"Give read_csv its decimal= or thousands=": "Set --decimal or --thousands",
    r"give it a categorical type": "list it after --category",
    r"(identifier\. Drop it|or drop it)": r"\1 with --drop",
    r'censored="low"': "--censored low",
    r'family="(\w+)"': r"--family \1",
}


def parse_arguments():
    parser = argparse.ArgumentParser(description="Fit a CSV file with gaps, and print the summary.")
    parser.add_argument("file")
    parser.add_argument("response", help="the column to predict")
    parser.add_argument("--drop", nargs="+", default=[], help="columns to leave out")
    parser.add_argument("--na", nargs="+", help="more values that mark a gap, such as ? or -999")
    parser.add_argument("--category", nargs="+", default=[], help="columns whose values are levels")
    parser.add_argument("--family", default="auto", help="gaussian, binomial or poisson")
    parser.add_argument("--censored", default="auto", help="low if gaps lie below detection limits")
    parser.add_argument("--sep", default=",", help="the character between fields")
    parser.add_argument("--decimal", default=".", help="the decimal mark")
    parser.add_argument("--thousands", help="the thousands separator")
    parser.add_argument("--encoding", default="utf-8")
    parser.add_argument("--skip", type=int, default=0, help="lines above the header")
    parser.add_argument("--plot", help="an image file for the path and the cross-validation curve")
    return parser.parse_args()


def read(options):
    table = pd.read_csv(
        options.file,
        sep=options.sep,
        decimal=options.decimal,
        thousands=options.thousands,
        encoding=options.encoding,
        skiprows=options.skip,
        na_values=options.na,
        index_col=False,
        low_memory=False,
    )
    table = table.rename(columns=str.strip).dropna(how="all")
    # A first column without a name holds the rows' labels. An empty one is a stray separator's.
    unnamed = [name for name in table if name.startswith("Unnamed: ") and name not in options.drop]
    table = table.drop(columns=[n for n in unnamed if n == "Unnamed: 0" or table[n].isna().all()])
    for name in (options.response, *options.drop, *options.category):
        if name not in table:
            raise ValueError(
                f"There is no column {name!r}. The header reads {list(table)[:8]}. "
                "If that looks wrong, set --sep or --skip."
            )
    table = table.astype(dict.fromkeys(options.category, "category"))
    return table.drop(columns=[options.response, *options.drop]), table[options.response]


def in_flags(message):
    for advice, flag in FLAGS.items():
        message = re.sub(advice, flag, message)
    return message


def main():
    options = parse_arguments()
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", nanlasso.DataWarning)
            fit = nanlasso.fit(*read(options), family=options.family, censored=options.censored)
    except pd.errors.ParserError as error:
        sys.exit(f"{options.file}: {error}Check --sep and --skip.")
    except (OSError, TypeError, ValueError) as error:
        sys.exit(f"{options.file}: {in_flags(str(error))}")
    for warning in caught:
        print(f"{options.file}: {in_flags(str(warning.message))}", file=sys.stderr)
    sys.stdout.reconfigure(errors="backslashreplace")
    print(fit)
    if options.plot:
        import matplotlib.pyplot as plt

        figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
        nanlasso.plot.path(fit, left)
        nanlasso.plot.cv(fit, right)
        figure.savefig(options.plot)


if __name__ == "__main__":
    main()
