"""Files that users have saved. Never write them again: every release must load them whole."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nanlasso

FIXTURES = Path(__file__).parents[1] / "fixtures"
each_file = pytest.mark.parametrize("path", sorted(FIXTURES.glob("v1/*.npz")), ids=lambda p: p.stem)


def saved_again(fit):
    fit.save(buffer := io.BytesIO())
    return nanlasso.load(io.BytesIO(buffer.getvalue()))


@each_file
def test_it_predicts_as_recorded_also_when_saved_again(path):
    recorded, fit = json.loads(path.with_suffix(".json").read_text()), nanlasso.load(path)
    names = fit.schema.names
    rows = (
        pd.DataFrame(recorded["rows"], columns=names)
        if names
        else np.array(recorded["rows"], float)
    )
    for each in (fit, saved_again(fit)):
        assert_allclose(each.predict(rows), recorded["predictions"], rtol=1e-6, atol=1e-6)
        assert_array_equal(each.coef, recorded["coef"])
        assert each.alpha == recorded["alpha"]
        assert np.isfinite(np.asarray(each.covariates.conditional_std(rows), float)).all()
        assert each.covariates.describe() in " ".join(str(each).split())


@each_file
def test_every_field_and_attribute_arrives(path):
    fit = nanlasso.load(path)
    with np.load(path) as archive:
        arrays, record = dict(archive), json.loads(archive["header"].tobytes())["fit"]

    def compare(owner, record, key):
        for name, value in record.items():
            found = getattr(owner, name)
            if value in ("array", {"array": "dense"}):
                assert_array_equal(found, arrays[f"{key}.{name}"])
            elif value == {"array": "csr"}:
                assert_array_equal(found.indices, arrays[f"{key}.{name}.indices"])
            elif not isinstance(value, dict):
                assert found == value
            elif name in ("path", "cv"):
                compare(found, value, f"{key}.{name}")

    compare(fit, record, "fit")
    compare(fit.covariates, record["covariates"]["attributes"], "fit.covariates.attribute")
    assert type(fit.covariates).__name__ == record["covariates"]["model"]


@each_file
def test_damage_to_any_array_of_the_model_is_refused(path):
    with np.load(path) as archive:
        arrays = dict(archive)
    for name, array in arrays.items():
        if name.startswith("fit.covariates.") and ".attribute." not in name:
            for damaged in (np.stack([array, array]), array * np.nan, array.ravel()[:0]):
                np.savez(buffer := io.BytesIO(), **arrays | {name: damaged})
                with pytest.raises(ValueError, match="damaged"):
                    nanlasso.load(io.BytesIO(buffer.getvalue()))


def test_a_fit_of_a_frame_predicts_as_it_did():
    rows = pd.read_csv(FIXTURES / "fit_v1.csv")
    predicted = nanlasso.load(FIXTURES / "fit_v1.npz").predict(rows)
    assert_allclose(predicted, rows["predicted"], rtol=1e-6)
