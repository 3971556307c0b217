"""Detection limits: exact moments against rejection sampling, and the search for hard limits."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, ndtr

import nanlasso
from nanlasso import simulate
from nanlasso._inputs.parsed import Table
from nanlasso.covariates import AR1, Auto, Dense, Factor, Gaussian, Graph, Independent
from nanlasso.covariates._laws.low_rank import LowRankLaw
from nanlasso.covariates._limits.detect import detect
from nanlasso.covariates._limits.truncated import Cavities, Truncated

MARGINS = {
    "normal": lambda z: z,
    "lognormal": np.exp,
    "exponential": lambda z: -np.log(ndtr(-z)),
    "shifted exponential": lambda z: 2 - np.log(ndtr(-z)),
    "uniform": lambda z: ndtr(z) - 0.5,
    "zero-inflated": lambda z: np.exp(z) * (z > -0.5),
}


def correlated(n, p, seed=0, phi=0.7):
    return simulate.ar1(p, phi).sample(n, seed) * np.sqrt(1 - phi**2)


def cut(X, share=0.3):
    return np.where(np.quantile(X, share, axis=0) > X, np.nan, X)


def rmse(filled, X, Z):
    return np.sqrt(np.mean(((filled - X) / X.std(axis=0))[np.isnan(Z)] ** 2))


@given(st.floats(-8, 5), st.floats(0.1, 3), st.sampled_from([1, -1]))
def test_a_hard_limit_gives_a_truncated_normal(limit, spread, sign):
    entry = Truncated(*np.array([[0.5], [spread], [sign], [0.5 + sign * spread * limit], [0]]))
    mean, variance, skewness = stats.truncnorm.stats(-np.inf, limit, moments="mvs")
    nodes, chances = (each[:, 0] for each in entry.nodes())
    w = sign * (nodes - 0.5) / spread
    assert np.isclose(chances @ w, mean)
    assert np.isclose(chances @ (w - mean) ** 2, variance)
    assert np.isclose(chances @ (w - mean) ** 3, skewness * variance**1.5, rtol=1e-3, atol=1e-7)
    assert (w < limit).all()


def test_a_known_gaussian_agrees_with_rejection_sampling():
    rng = np.random.default_rng(0)
    covariance = 0.8 ** np.abs(np.subtract.outer(range(5), range(5)))
    row, coef = np.array([0.7, *[np.nan] * 4]), np.array([1, 1, -2, 1, 0.5])
    samples = 0.7 * covariance[0] + rng.multivariate_normal(
        np.zeros(5), covariance - np.outer(covariance[0], covariance[0]), 400_000
    )
    samples = samples[(samples[:, 1] < 0.2) & (samples[:, 2] < 0) & (samples[:, 4] > -0.5)]
    model = Gaussian(covariance=covariance)
    model.fit(np.array([[0, 1, 1, 0, -1.0], [1, 2, 2, 1, -2]]), censored={1: 0.2, 2: 0, 4: -0.5})
    rows = model.given(Table.read(np.tile(row, (8000, 1))))
    limited = [1, 2, 4]
    assert np.allclose(rows.mean()[0], samples.mean(axis=0), atol=0.015)
    assert np.allclose(rows.std()[0, limited], samples.std(axis=0)[limited], rtol=0.04)
    own = coef * np.isin(range(5), limited)
    assert np.isclose(rows.contrast_variances(own)[0], np.var(samples @ own), rtol=0.08)
    drawn = rows.draw(rng)
    assert (drawn[:, 1] <= 0.2).all()
    assert (drawn[:, 4] >= -0.5).all()
    assert np.allclose(np.cov(drawn.T), np.cov(samples.T), atol=0.02)


def test_the_mean_field_is_close_to_propagation_under_factors():
    rng = np.random.default_rng(0)
    law = LowRankLaw.from_covariance(np.full(150, 0.4), rng.standard_normal((3, 150)) / 2)
    missing = rng.random((5, 150)) < 0.3
    inputs = missing, missing.astype(np.int8), rng.standard_normal((5, 150)), 0.2 * missing
    exact, rough = (Cavities(law, most)(*inputs) for most in (150, 0))
    assert np.allclose(rough.mean, exact.mean, atol=0.03)
    assert np.allclose(rough.std, exact.std, rtol=0.05)


@pytest.mark.parametrize("margin", ["normal", "lognormal"])
@pytest.mark.parametrize("sign", [1, -1])
def test_hard_limits_are_found_and_used_on_new_rows(margin, sign):
    X = MARGINS[margin](correlated(1000, 8))
    X, Z = sign * X, sign * cut(X)
    model = Auto().fit(Z[:600])
    assert [(limit.side, limit.source) for limit in model.limits] == [
        ("low" if sign > 0 else "high", "found")
    ] * 8
    assert "censored=False" in model.describe_limits()
    X, Z = X[600:], Z[600:]
    filled, missing = model.impute(Z), np.isnan(Z)
    assert (sign * (filled - [limit.value for limit in model.limits]) <= 0)[missing].all()
    best_constant = np.mean(X, axis=0, where=missing)
    assert rmse(filled, X, Z) < rmse(best_constant, X, Z)
    assert 0.75 < np.std(((filled - X) / (model.conditional_std(Z) + ~missing))[missing]) < 1.35
    assert not Auto().fit(Z, censored=False).limits


def test_one_limit_among_random_gaps():
    X = correlated(1500, 6)
    Z = np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)
    Z[:, 2] = cut(X)[:, 2]
    model = Auto().fit(Z)
    assert [limit.column for limit in model.limits] == ["x2"]
    assert np.abs(np.mean(model.impute(Z) - X, axis=0, where=np.isnan(Z))).max() < 0.12


def test_other_gaps_are_seldom_taken_for_limits():
    rng, found = np.random.default_rng(0), []
    for margin in MARGINS.values():
        for n, phi in (100, 0.5), (600, 0), (600, 0.5), (600, 0.9):
            latent = correlated(n, 6, len(found), phi)
            chance, kept = rng.random((n, 6)), np.arange(6) % 2 == 0
            drivers = np.roll(latent, 1, axis=1)
            for lost in chance < 0.3, ~kept & (drivers < 0), ~kept & (chance < expit(-2 * drivers)):
                found.append(detect(np.where(lost, np.nan, margin(latent)), np.ones(6, bool)).any())
    assert not any(found)


@pytest.mark.parametrize(("n", "p"), [(400, 10), (30, 600)])
@pytest.mark.parametrize("scale", [np.exp, np.asarray])
def test_soft_limits_beat_the_least_value(n, p, scale):
    rng = np.random.default_rng(0)
    logs = 0.7 * simulate.factor(p, 2, 0.7).sample(n) + rng.normal(5, 0.3, p)
    X = scale(logs)
    Z = np.where(logs + 0.4 * rng.standard_normal((n, p)) < 4.6, np.nan, X)
    filled = nanlasso.impute(Z, censored="low")
    assert rmse(filled, X, Z) < 0.85 * rmse(np.nanmin(Z, axis=0), X, Z)
    assert filled.min() > 0


@pytest.mark.parametrize("cls", [AR1, Dense, Factor, Graph, Independent])
def test_every_model_takes_limits(cls):
    X = correlated(500, 6)
    Z = cut(X)
    assert abs(np.mean((nanlasso.impute(Z, cls(), censored="low") - X)[np.isnan(Z)])) < 0.12


def test_text_gives_each_cell_its_limit_and_blanks_stay_ordinary(tmp_path):
    rng = np.random.default_rng(0)
    X = np.exp(correlated(800, 4))
    limits = rng.choice([0.4, 0.9], 800)
    below, above, blank = X[:, 1] < limits, X[:, 1] > 4, rng.random(800) < 0.1
    text = np.where(below, np.char.add("<", limits.astype(str)), X[:, 1].astype(str))
    frame = pd.DataFrame(X, columns=list("abcd"))
    frame["b"] = pd.Series(np.where(above, ">4", text), dtype=object).mask(blank)
    fit = nanlasso.fit(frame, X[:, 1] + rng.standard_normal(800))
    filled = fit.covariates.impute(frame)["b"].to_numpy()
    assert ((filled > 0) & (filled < limits))[below & ~blank].all()
    assert (filled > 4)[above & ~blank].all()
    for cells in below & ~blank, above & ~blank, blank:
        assert abs(filled[cells].mean() / X[cells, 1].mean() - 1) < 0.2
    fit.save(tmp_path / "fit.npz")
    loaded = nanlasso.load(tmp_path / "fit.npz")
    assert loaded.covariates.limits == fit.covariates.limits
    np.testing.assert_array_equal(loaded.predict(frame), fit.predict(frame))


def test_text_in_new_rows_is_obeyed_by_a_model_without_limits():
    frame = pd.DataFrame(correlated(300, 3) + 5, columns=list("abc"))
    new = pd.DataFrame({"a": [6.0, 6.0], "b": ["<4", None], "c": [6.0, 6.0]})
    filled = Auto().fit(frame).impute(new)["b"]
    assert 3.5 < filled[0] < 4 < 5.5 < filled[1]


def test_a_column_that_is_never_detected_is_imputed_below_its_limit():
    frame = pd.DataFrame(np.exp(correlated(60, 3)), columns=list("abc")).assign(d="<0.5")
    assert nanlasso.impute(frame)["d"].between(0, 0.5, inclusive="neither").all()


@pytest.mark.parametrize(
    ("censored", "message"),
    [
        ("left", "censored must be"),
        (True, "censored must be"),
        ({"z": "low"}, "does not have"),
        ({"f": "low"}, "holds levels"),
        ({"a": "under"}, "or a limit"),
        ({"a": 0.0}, "are below that"),
    ],
)
def test_a_wrong_argument_is_named(censored, message):
    frame = pd.DataFrame(correlated(50, 2), columns=list("ab")).assign(f=["u", "v"] * 25)
    with pytest.raises(ValueError, match=message):
        nanlasso.impute(frame, censored=censored)


@pytest.mark.filterwarnings("ignore::nanlasso.DataWarning")
@settings(max_examples=60)
@given(
    st.integers(1, 40),
    st.integers(1, 5),
    st.sampled_from([0.0, 0.3, 0.9]),
    st.sampled_from([np.exp, np.round, np.zeros_like, lambda z: 1e100 * z, lambda z: 1e-100 * z]),
    st.sampled_from(["low", "high"]),
    st.integers(0, 99),
)
def test_any_small_table_gets_finite_answers(n, p, share, margin, side, seed):
    rng = np.random.default_rng(seed)
    Z = np.where(rng.random((n, p)) < share, np.nan, margin(rng.standard_normal((n, p))))
    rows = Auto().fit(Z, censored=side).given(Table.read(Z))
    for table in rows.mean(), rows.draw(rng):
        assert np.isfinite(table).all()
        np.testing.assert_array_equal(table[~np.isnan(Z)], Z[~np.isnan(Z)])
    assert (rows.std() >= 0).all()
    assert (rows.contrast_variances(np.ones(p)) >= 0).all()
