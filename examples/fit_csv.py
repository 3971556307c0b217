"""Fit a CSV file with gaps, and print the summary.

python examples/fit_csv.py study.csv pressure --drop patient --na "?" --plot study.png
"""

import argparse
import sys

import pandas as pd

import nanlasso


def parse_arguments():
    parser = argparse.ArgumentParser(description="Fit a CSV file with gaps, and print the summary.")
    parser.add_argument("file")
    parser.add_argument("response", help="the column to predict")
    parser.add_argument("--drop", nargs="+", default=[], help="columns to leave out")
    parser.add_argument("--na", nargs="+", help="more values that mark a gap, such as ? or -999")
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
    for name in (options.response, *options.drop):
        if name not in table:
            raise ValueError(
                f"There is no column {name!r}. The header reads {list(table)[:8]}. "
                "If that looks wrong, set --sep or --skip."
            )
    return table.drop(columns=[options.response, *options.drop]), table[options.response]


def main():
    options = parse_arguments()
    try:
        fit = nanlasso.fit(*read(options))
    except pd.errors.ParserError as error:
        sys.exit(f"{options.file}: {error}Check --sep and --skip.")
    except (OSError, TypeError, ValueError) as error:
        sys.exit(f"{options.file}: {error}")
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
