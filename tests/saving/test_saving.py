import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nanlasso
from nanlasso import covariates, simulate

DESIGN = simulate.ar1(8)
PROBLEM = simulate.regression(80, DESIGN)
MODELS = {
    "auto": lambda: "auto",
    "independent": lambda: covariates.Independent(),
    "ar1": lambda: covariates.AR1(),
    "known graph": lambda: covariates.Graph(DESIGN.adjacency),
    "plug-in": lambda: covariates.Graph(DESIGN.adjacency, estimator="plugin"),
    "learned graph": lambda: covariates.Graph(),
    "precision": lambda: covariates.Gaussian(precision=DESIGN.precision),
    "covariance": lambda: covariates.Gaussian(covariance=DESIGN.covariance),
    "dense": lambda: covariates.Dense(),
    "factor": lambda: covariates.Factor(),
}


@pytest.fixture(scope="module")
def fit():
    return nanlasso.fit(PROBLEM.X, PROBLEM.y)


@pytest.fixture
def saved(fit, tmp_path):
    fit.save(tmp_path / "fit.npz")
    return tmp_path / "fit.npz"


def rewrite(path, change):
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["header"].tobytes())
    change(header, arrays)
    np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_every_model_predicts_identically_after_loading(model, tmp_path):
    fit = nanlasso.fit(PROBLEM.X, PROBLEM.y, covariates=model())
    fit.save(tmp_path / "fit")
    loaded = nanlasso.load(tmp_path / "fit")
    fresh = simulate.regression(30, DESIGN, observed_fraction=0.5, random_state=1).X
    assert_array_equal(loaded.predict(fresh), fit.predict(fresh))
    assert_array_equal(loaded.path.coefs, fit.path.coefs)
    assert str(loaded) == str(fit)


def test_names_and_levels_survive(tmp_path):
    X = pd.DataFrame(PROBLEM.X[:, :2], columns=["größe", 7])
    X["hue"], X["k"] = ["r", "g", "b", None] * 20, pd.Categorical([1.5, 2] * 40)
    fit = nanlasso.fit(X, PROBLEM.y, alpha=0.001)
    fit.save(str(tmp_path / "fit.npz"))
    loaded = nanlasso.load(str(tmp_path / "fit.npz"))
    assert loaded.schema == fit.schema
    assert_array_equal(loaded.predict(X.iloc[:, ::-1]), fit.predict(X))


def test_a_failed_save_keeps_the_older_file(fit, saved, monkeypatch):
    def fill_the_disk(file, **arrays):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match=r"No space.*fit\.npz"):
        fit.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_damage_is_refused_or_harmless(fit, saved):
    whole = saved.read_bytes()
    rng = np.random.default_rng(0)
    for size in (0, 10, len(whole) // 2, len(whole) - 1):
        saved.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="damaged"):
            nanlasso.load(saved)
    refusals = []
    for position in rng.choice(len(whole), 150):
        damaged = bytearray(whole)
        damaged[position] ^= 1 << rng.integers(8)
        saved.write_bytes(damaged)
        try:
            loaded = nanlasso.load(saved)
        except ValueError as error:
            refusals.append(str(error))
        else:
            assert_array_equal(loaded.predict(PROBLEM.X), fit.predict(PROBLEM.X))
    assert len(refusals) > 100
    assert all("damaged" in refusal for refusal in refusals)


@pytest.mark.parametrize(
    "change",
    [
        lambda header, arrays: arrays.update({"fit.coef": np.zeros(3)}),
        lambda header, arrays: arrays.update({"fit.coef": np.full(8, np.nan)}),
        lambda header, arrays: arrays.update({"fit.coef": np.full(8, None)}),
        lambda header, arrays: arrays.pop("fit.covariates.mean"),
        lambda header, arrays: header["fit"].update(intercept="1"),
        lambda header, arrays: header["fit"]["schema"].update(names=["a"]),
        lambda header, arrays: header.update(format="other"),
    ],
)
def test_a_file_whose_parts_disagree_is_refused(saved, change):
    rewrite(saved, change)
    with pytest.raises(ValueError, match="damaged or is not a saved fit"):
        nanlasso.load(saved)


def test_a_newer_file_asks_for_an_upgrade(saved):
    rewrite(saved, lambda header, arrays: header.update(version=2, fit=None))
    with pytest.raises(ValueError, match=r"version 2.*Upgrade"):
        nanlasso.load(saved)


def test_a_version_1_file_still_predicts_as_it_did():
    folder = Path(__file__).parents[1] / "fixtures"
    rows = pd.read_csv(folder / "fit_v1.csv")
    predicted = nanlasso.load(folder / "fit_v1.npz").predict(rows)
    assert_allclose(predicted, rows["predicted"], rtol=1e-6)
