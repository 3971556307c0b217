import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from inference_cases import chain, hide, outcome
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.stats.multitest import multipletests

import nanlasso
from nanlasso._inference import directions
from nanlasso._inference.likelihood import Likelihood
from nanlasso._solver.families import read_family
from nanlasso.covariates import Independent

FAMILIES = ["gaussian", "binomial", "poisson", "cox"]
GLMS = {"binomial": sm.families.Binomial(), "poisson": sm.families.Poisson()}
TRUTH = np.array([0.6, 0, -0.5, 0, 0.4, 0])


def problem(family="gaussian", n=600, seed=0, p=6):
    rng = np.random.default_rng(seed)
    X = chain(rng, n, p, 0.5)
    return rng, X, outcome(rng, family, X[:, :6] @ TRUTH)


def z_scores(result, truth=TRUTH):
    return (result.estimate - truth) / result.se


def test_least_squares_has_statsmodels_robust_errors():
    rng, X, y = problem()
    X, y = X * [1, 10, 1e-3, 1, 1e4, 1] + 5, y + X[:, 0] * rng.standard_normal(600)
    weights = rng.uniform(0.2, 3, 600)
    for w in (np.ones(600), weights):
        theirs = sm.WLS(y, sm.add_constant(X), w).fit(cov_type="HC2")
        ours = nanlasso.infer(X, y, sample_weight=w, level=0.9)
        assert_allclose(ours.estimate, theirs.params[1:], rtol=1e-7)
        assert_allclose(ours.se, theirs.bse[1:], rtol=1e-4)
        assert_allclose(ours.upper - ours.lower, np.diff(theirs.conf_int(0.1))[1:, 0], rtol=0.02)


@pytest.mark.parametrize("family", GLMS)
@pytest.mark.parametrize("clustered", [False, True])
def test_glms_have_statsmodels_robust_errors(family, clustered):
    rng, X, y = problem(family)
    offset, groups = rng.normal(0, 0.3, 600), np.arange(600) // 4 if clustered else None
    errors = {"cov_type": "cluster", "cov_kwds": {"groups": groups}} if clustered else {}
    model = sm.GLM(y, sm.add_constant(X), GLMS[family], offset=offset)
    theirs = model.fit(**(errors or {"cov_type": "HC0"}))
    ours = nanlasso.infer(X, y, family=family, offset=offset, groups=groups)
    assert np.abs(z_scores(ours, theirs.params[1:])).max() < 0.005
    assert_allclose(ours.se, theirs.bse[1:], rtol=0.04)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cox_agrees_with_statsmodels(ties):
    _, X, y = problem("cox")
    tied = np.column_stack([np.ceil(y[:, 0] * 10), y[:, 1]])
    theirs = sm.PHReg(tied[:, 0], X, tied[:, 1], ties=ties).fit()
    ours = nanlasso.infer(X, tied, family="cox", ties=ties)
    assert np.abs(z_scores(ours, theirs.params)).max() < 0.005
    robust = sm.PHReg(y[:, 0], X, y[:, 1]).fit(groups=np.arange(600))
    assert_allclose(nanlasso.infer(X, y, family="cox", ties=ties).se, robust.bse, rtol=0.04)


def test_clustered_errors_allow_for_a_shared_shock():
    rng, X, y = problem()
    groups = rng.integers(60, size=600)
    X[:, 1] += 2 * rng.standard_normal(60)[groups]
    y += rng.standard_normal(60)[groups]
    theirs = sm.OLS(y, sm.add_constant(X)).fit(cov_type="cluster", cov_kwds={"groups": groups})
    ours = nanlasso.infer(X, y, groups=[f"subject {g}" for g in groups])
    assert_allclose(ours.se, theirs.bse[1:], rtol=0.06)
    assert ours.se[1] > 1.5 * nanlasso.infer(X, y).se[1]
    assert ours.df.max() < 60


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_the_likelihood_has_the_derivatives_of_its_integral(family):
    y, m, q, h = np.array([0.0, 1.0]), np.array([0.4, -0.8]), np.array([0.7, 1.2]), 1e-3
    loss, grid = read_family(family), np.linspace(-8, 8, 4001)[:, None]

    def at(dm, dq):
        eta = m + dm * h + np.sqrt(q + dq * h) * grid
        return np.log(np.exp(-(loss.row_deviance(y, eta) + grid**2) / 2).sum(axis=0))

    terms = Likelihood(loss, y, np.ones(2), 0.0, full=True).terms(m, q)
    slopes = {
        "score": (at(1, 0) - at(-1, 0)) / (2 * h),
        "spread_score": (at(0, 1) - at(0, -1)) / h,
        "curvature": (2 * at(0, 0) - at(1, 0) - at(-1, 0)) / h**2,
        "cross": (at(1, -1) + at(-1, 1) - at(1, 1) - at(-1, -1)) / (2 * h**2),
        "spread_curvature": 4 * (2 * at(0, 0) - at(0, 1) - at(0, -1)) / h**2,
    }
    for name, slope in slopes.items():
        assert_allclose(
            getattr(terms, name), slope, atol=0.02 if name == "spread_curvature" else 0.005
        )


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("cause", ["random", "columns", "y"])
def test_estimates_are_consistent(family, cause):
    """With this many rows, a bias of a tenth of an effect would show."""
    rng, X, y = problem(family, n=6000)
    severity = -np.log(y[:, 0]) if family == "cox" else y
    driver = {"random": 0 * X[:, 1], "columns": X[:, 1], "y": severity}[cause]
    chance = 0.2 + 0.45 * (driver > driver.mean())
    X[(rng.random(X.shape) < chance[:, None]) & (TRUTH != 0)] = np.nan
    result = nanlasso.infer(X, y, family=family)
    assert result.missingness.likelihood == (cause == "y")
    assert np.abs(z_scores(result)).max() < 3.3
    assert result.se.max() < 0.06


def test_a_wrong_covariate_model_is_corrected():
    rng, X, y = problem(n=20000)
    X[:, 0] = hide(rng, X[:, 0], 0.5)
    mean_fill = sm.OLS(y, sm.add_constant(np.nan_to_num(X))).fit()
    assert mean_fill.tvalues[2] > 10
    assert np.abs(z_scores(nanlasso.infer(X, y, covariates=Independent()))).max() < 3


def test_intervals_cover_with_more_columns_than_rows():
    truth, covered, false = np.append(2 * TRUTH, np.zeros(144)), [], []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = chain(rng, 120, 150, 0.5)
        result = nanlasso.infer(hide(rng, X, 0.2), outcome(rng, "gaussian", X @ truth))
        covered.append((result.lower <= truth) & (truth <= result.upper))
        false.append(np.count_nonzero(truth[result.selected()] == 0))
    rates = np.mean(covered, axis=0)
    assert rates[truth != 0].mean() >= 0.87
    assert 0.935 <= rates[truth == 0].mean() <= 0.97
    assert np.mean(false) <= 0.4


def test_named_columns_threads_and_units_change_nothing(monkeypatch):
    rng, X, y = problem(n=150, p=200)
    X = hide(rng, X, 0.1)
    whole = nanlasso.infer(X, y, n_threads=2)
    assert_array_equal(whole.estimate, nanlasso.infer(X, y, n_threads=1).estimate)
    some = nanlasso.infer(X, y, columns=["x40", 0, -1])
    assert some.feature_names == ("x40", "x0", "x199")
    assert np.abs(z_scores(some, whole.estimate[[40, 0, -1]])).max() < 0.02
    scaled = nanlasso.infer(X * 2.0**-30, y * 2.0**30 + 2.0**40)
    assert_allclose(scaled.se, whole.se * 2.0**60, rtol=1e-3)
    monkeypatch.setattr(directions, "MOST_SHARED", 10)
    monkeypatch.setattr(directions, "CANDIDATES", 100)
    assert np.abs(z_scores(nanlasso.infer(X, y), whole.estimate)).mean() < 0.1


def test_a_factor_has_contrasts_and_a_joint_test():
    rng, X, y = problem()
    frame = pd.DataFrame({"a": X[:, 0], "sex": pd.Categorical(rng.choice(["f", "m"], 600))})
    frame["site"] = pd.Categorical(rng.choice(list("pqrs"), 600))
    y = y + 0.4 * (frame["site"] == "r").to_numpy()
    theirs = smf.ols("y ~ a + C(sex, Treatment('m')) + C(site, Treatment('q'))", frame.assign(y=y))
    theirs = theirs.fit(cov_type="HC2")
    ours = nanlasso.infer(frame, y, reference={"site": "q", "sex": "m"})
    assert ours.feature_names == ("a", "sex=f", "site=p", "site=r", "site=s")
    assert_allclose(ours.estimate, theirs.params.iloc[[5, 1, 2, 3, 4]])
    assert_allclose(ours.se, theirs.bse.iloc[[5, 1, 2, 3, 4]], rtol=1e-4)
    test = ours.joint_tests["site"]
    assert test.df == 3
    assert test.statistic == pytest.approx(theirs.f_test(np.eye(6)[2:5]).fvalue, rel=0.01)
    default = nanlasso.infer(frame, y, columns="site")
    assert default.references == {"site": "p"}
    assert default.joint_tests["site"].statistic == pytest.approx(test.statistic, rel=1e-3)
    assert "site: each level against p; as a whole, F(3" in str(default)


@pytest.mark.parametrize("p", [10, 150])
@pytest.mark.parametrize("rate", [0, 0.2])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_what_cannot_be_identified_has_an_infinite_interval(p, rate):
    rng, X, y = problem(n=130, p=p)
    X[:, 6], X[:, 7], X[:, 8] = 2 * X[:, 0] + 1, 0.1, np.nan
    X[:, 9] = np.arange(130) == 0
    X[:, :7] = hide(rng, X[:, :7], rate)
    result = nanlasso.infer(X, y)
    lost = np.isinf(result.se)
    assert_array_equal(np.flatnonzero(lost), [0, 6, 7, 8, 9])
    assert (result.lower[lost] == -np.inf).all()
    assert (result.upper[lost] == np.inf).all()
    assert (result.p_value[lost] == 1).all()
    assert np.isfinite(result.estimate).all()
    assert np.abs(z_scores(result, np.append(TRUTH, np.zeros(p - 6)))[:6]).max() < 3


def test_a_column_never_seen_beside_an_effect_is_not_identified():
    _, X, y = problem()
    X[:300, 0] = X[300:, 1] = np.nan
    assert_array_equal(np.isinf(nanlasso.infer(X, y).se), np.arange(6) == 1)


def test_separation_gives_an_infinite_interval():
    _, X, y = problem("binomial")
    X[:, 1] = (y == 1) & (np.arange(600) < 30)
    result = nanlasso.infer(X, y)
    assert_array_equal(np.isinf(result.se), np.arange(6) == 1)
    assert np.isinf(nanlasso.infer(X, X[:, 0] > 0).se[0])


def test_degenerate_responses():
    _, X, _ = problem(n=100)
    constant, exact = nanlasso.infer(X, np.full(100, 0.1)), nanlasso.infer(X, X @ TRUTH)
    assert not constant.estimate.any()
    assert (constant.p_value == 1).all()
    assert_allclose(exact.estimate, TRUTH, atol=1e-12)
    assert exact.se.max() < 1e-12


def test_rows_without_weight_or_response_are_left_out():
    _, X, y = problem()
    kept = nanlasso.infer(X[100:], y[100:])
    assert_allclose(nanlasso.infer(X, y, sample_weight=np.arange(600) >= 100).se, kept.se)
    y[:100] = np.nan
    with pytest.warns(UserWarning, match="100 rows"):
        assert_allclose(nanlasso.infer(X, y).se, kept.se)


def test_selection_table_and_summary():
    _, X, y = problem("binomial", p=40)
    frame = pd.DataFrame(X).rename(columns={0: "<b>$a_1"}).rename(columns=str)
    result = nanlasso.infer(frame, np.where(y, "ill", "well"))
    reject, adjusted, _, _ = multipletests(result.p_value, 0.2, "fdr_bh")
    assert_allclose(result.q_value, adjusted)
    assert_array_equal(result.selected(fdr=0.2), np.flatnonzero(reject))
    table = pd.DataFrame(result.table())
    assert_allclose(table["odds_ratio_lower"], np.exp(result.lower))
    for part in ("Odds ratio", "the probability of well", "<b>$a_1", "and 10 with larger"):
        assert part in str(result)
    assert "&lt;b&gt;$a_1" in result._repr_html_()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": 95}, "level must lie between"),
        ({"columns": ["age"]}, "'age'"),
        ({"columns": [6]}, "columns holds 6"),
        ({"columns": []}, "empty"),
        ({"reference": {"x0": 1}}, "not factors"),
        ({"groups": np.zeros(600)}, "2 groups"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        nanlasso.infer(*problem()[1:], **options)


def test_the_y_of_a_row_without_weight_does_not_reach_the_joint_law():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((800, 5)) + rng.standard_normal((800, 1))
    y = X[:, 0] - X[:, 1] + X[:, 2] + rng.standard_normal(800)
    X[rng.random(X.shape) < 1 / (1 + np.exp(1 + y))[:, None]] = np.nan
    weights, other = np.arange(800) >= 200, np.r_[y[199::-1], y[200:]]
    first, second = (nanlasso.infer(X, each, sample_weight=weights) for each in (y, other))
    assert first.missingness.likelihood
    np.testing.assert_array_equal(first.estimate, second.estimate)
