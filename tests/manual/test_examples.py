import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import nanlasso
from nanlasso import simulate

FIT_CSV = str(Path(__file__).parents[2] / "examples" / "fit_csv.py")


def test_fit_csv(tmp_path, monkeypatch, capsys):
    problem = simulate.regression(60, 3)
    X = pd.DataFrame(problem.X.round(2), columns=list("abc")).assign(site=["N", "S"] * 30)
    y = problem.y.round(2)
    monkeypatch.chdir(tmp_path)
    X.assign(y=y, id=range(60)).to_csv("t.csv", sep=";", decimal=",", na_rep="?")

    def run(arguments):
        monkeypatch.setattr(sys, "argv", [FIT_CSV, "t.csv", "y", *arguments.split()])
        runpy.run_path(FIT_CSV, run_name="__main__")

    with pytest.raises(SystemExit, match="--sep"):
        run("")
    with pytest.raises(
        SystemExit, match=r"Column 'a' .* not a number\. If it marks a gap, pass --na '\?'"
    ):
        run("--sep ; --decimal ,")
    plt.switch_backend("agg")
    run("--sep ; --decimal , --na ? --drop id --plot fit.png")
    plt.close("all")
    assert capsys.readouterr().out == f"{nanlasso.fit(X, y)}\n"
    assert plt.imread("fit.png").std() > 0


def test_house_prices_with_their_categories(data_folder):
    table = pd.read_csv(data_folder / "ames.csv.gz").sample(frac=1, random_state=0)
    X, y = table.drop(columns=["Order", "PID", "price"]), np.log(table["price"])
    fit = nanlasso.fit(X[:2200], y[:2200])
    assert "Overall.Qual" in fit.table()["column"][:3]
    assert any(name.startswith("Neighborhood=") for name in fit.selected_names)
    assert np.median(abs(fit.predict(X[2200:]) - y[2200:])) < 0.07


def test_the_crime_table_says_how_to_read_it(data_folder):
    table = pd.read_csv(data_folder / "crime_unnormalized.csv.gz")
    with pytest.raises(ValueError, match=r"(?s)'communityName'.*'countyCode'.*na_values='\?'"):
        nanlasso.fit(table.drop(columns="population"), table["population"])
