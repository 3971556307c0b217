import copy
import io
import json
import os
import pickle
import stat

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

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
    model = fit.covariates
    for twin in (loaded.covariates, pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert repr(twin) == repr(model)
        assert vars(twin).keys() >= vars(model).keys()
        assert_array_equal(twin.impute(fresh), model.impute(fresh))
        assert_array_equal(twin.conditional_std(fresh), model.conditional_std(fresh))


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
        lambda header, arrays: arrays.pop("fit.scales"),
        lambda header, arrays: header["fit"].update(intercept="1"),
        lambda header, arrays: header["fit"]["schema"].update(names=["a"]),
        lambda header, arrays: header.update(format="other"),
        lambda header, arrays: header["fit"].pop("alpha"),
        lambda header, arrays: header["fit"]["path"].update({"class": "Schema"}),
        lambda header, arrays: header["fit"]["covariates"].update({"class": "Popen"}),
        lambda header, arrays: header["fit"]["covariates"].update(distribution=None),
    ],
)
def test_a_file_whose_parts_disagree_is_refused(saved, change):
    rewrite(saved, change)
    with pytest.raises(ValueError, match="damaged or is not a saved fit"):
        nanlasso.load(saved)


def test_a_newer_file_asks_for_an_upgrade(saved):
    rewrite(saved, lambda header, arrays: header.update(version=99, fit=None))
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        nanlasso.load(saved)


@pytest.mark.parametrize("wrap", [lambda S: S.astype(object), pd.DataFrame, np.ndarray.tolist])
def test_a_covariance_of_any_kind_is_saved_as_numbers(wrap, tmp_path):
    covariance = wrap(DESIGN.covariance)
    if wrap is pd.DataFrame:
        covariance = covariance.astype("Float64")
    fit = nanlasso.fit(PROBLEM.X, PROBLEM.y, covariates=covariates.Gaussian(covariance=covariance))
    fit.save(tmp_path / "fit.npz")
    loaded = nanlasso.load(tmp_path / "fit.npz")
    assert np.asarray(loaded.covariates.covariance).dtype == np.float64
    assert_array_equal(loaded.predict(PROBLEM.X), fit.predict(PROBLEM.X))


def test_a_model_of_the_users_own_is_refused_before_any_writing(saved):
    class Dense(covariates.Dense):
        pass

    before = saved.read_bytes()
    with pytest.raises(TypeError, match=r"Dense cannot be saved.*Pickle"):
        nanlasso.fit(PROBLEM.X, PROBLEM.y, covariates=Dense()).save(saved)
    assert saved.read_bytes() == before


def test_open_files_are_accepted_and_left_open(fit, saved):
    class Stream(io.BytesIO):
        def seekable(self):
            return False

    fit.save(buffer := io.BytesIO())
    buffer.seek(0)
    with saved.open("rb") as file:
        for source in (buffer, file, Stream(buffer.getvalue())):
            assert_array_equal(nanlasso.load(source).predict(PROBLEM.X), fit.predict(PROBLEM.X))
            assert not source.closed
    with saved.open() as text, pytest.raises(TypeError, match="binary mode"):
        nanlasso.load(text)


on_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@on_posix
@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_an_older_file_keeps_its_mode_and_its_links(fit, saved, mode):
    saved.chmod(mode)
    (link := saved.with_name("link")).symlink_to(saved)
    fit.save(link)
    assert link.is_symlink()
    assert stat.S_IMODE(saved.stat().st_mode) == mode


@on_posix
def test_a_file_that_is_read_only_or_not_regular_is_left_alone(fit, saved):
    saved.write_bytes(b"precious")
    saved.chmod(0o444)
    with pytest.raises(PermissionError, match=r"read-only.*fit\.npz"):
        fit.save(saved)
    assert saved.read_bytes() == b"precious"
    os.mkfifo(pipe := saved.with_name("pipe"))
    for target in (pipe, saved.parent):
        with pytest.raises(OSError, match="Not a regular file"):
            fit.save(target)
    assert pipe.is_fifo()
