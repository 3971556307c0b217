"""What `diagnose` puts the missing entries down to, where the cause is known."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from nanlasso import simulate
from nanlasso._inputs.parsed import Table
from nanlasso._missingness.diagnosis import diagnose
from nanlasso._missingness.outcome import outcome_columns
from nanlasso._missingness.report import Missingness
from nanlasso._solver.families import Binomial, Cox, Poisson
from nanlasso.covariates import AR1, Dense, Independent


def problem(n, p, seed):
    rng = np.random.default_rng(seed)
    X = simulate.ar1(p).sample(n, seed)
    return rng, X, X[:, 1] - X[:, 4] + X[:, 7] + rng.standard_normal(n)


def found(X, hidden, y, model=None, **options):
    table = Table.read(simulate.hide(X, hidden))
    return diagnose(table, y, (model or AR1()).fit(table), **options)


def chance(score):
    return 1 / (1 + np.exp(-score))


def test_a_complete_table_has_nothing_to_explain():
    _, X, y = problem(50, 10, 0)
    assert str(found(X, np.zeros(X.shape, bool), y)) == "No entry is missing."


@pytest.mark.parametrize(("n", "p", "rate"), [(200, 10, 0.3), (40, 150, 0.3), (300, 20, 0.005)])
def test_random_gaps_are_seldom_given_a_cause(n, p, rate):
    causes = Counter()
    for seed in range(100):
        rng, X, y = problem(n, p, seed)
        hidden = rng.random((n, p)) < rate
        causes[found(np.exp(X), hidden, np.exp(y), Independent()).cause] += 1
    assert causes["y"] <= 2
    assert causes["columns"] <= 2


def test_a_driver_is_named_and_y_is_cleared_although_it_follows_the_driver():
    for seed in range(10):
        _, X, y = problem(2000, 10, seed)
        hidden = np.zeros(X.shape, bool)
        hidden[:, [0, 7]] = X[:, [1]] < 0.5
        result = found(X, hidden, y + X[:, 1] ** 2, Dense())
        assert (result.cause, result.drivers, result.affected) == ("columns", ("x1",), ("x0", "x7"))


def test_a_question_for_adults_only_is_put_down_to_age():
    rng = np.random.default_rng(0)
    age = rng.uniform(2, 80, 4000)
    height, y = np.minimum(age, 16) + rng.normal(size=4000), np.log(age) + rng.normal(0, 0.2, 4000)
    X = np.column_stack([age, height, rng.normal(size=4000)])
    result = found(X, (age < 20)[:, None] & [False, False, True], y, Dense())
    assert result.cause == "columns"


@pytest.mark.parametrize(("n", "p"), [(400, 12), (200, 400)])
@pytest.mark.parametrize("pattern", ["low", "high", "middling", "extreme"])
def test_dependence_on_y_is_found_with_its_direction(n, p, pattern):
    rng, X, y = problem(n, p, 1)
    z = y / y.std()
    score = {"low": -z, "high": z, "middling": 1 - 2 * abs(z), "extreme": 2 * abs(z) - 2}[pattern]
    result = found(X, rng.random((n, p)) < chance(1.5 * score - 0.5)[:, None], y)
    assert (result.cause, result.pattern) == ("y", pattern)


def test_one_column_that_depends_on_y_is_found_among_many_random_ones():
    rng, X, y = problem(600, 200, 2)
    hidden = rng.random(X.shape) < 0.2
    hidden[:, 90] = rng.random(600) < chance(1.5 * y)
    result = found(X, hidden, y)
    assert (result.cause, result.affected) == ("y", ("x90",))


@pytest.mark.parametrize("shift", [1.5, 4])
@pytest.mark.parametrize("by_column", [0, 1.5])
def test_a_gap_that_moves_y_is_told_from_one_that_y_causes(shift, by_column):
    for seed in range(3):
        rng, X, y = problem(2000, 10, seed)
        lost = rng.random(2000) < chance(by_column * X[:, 9] - 1)
        result = found(X, lost[:, None] & (np.arange(10) == 4), y + shift * lost)
        assert (result.cause, result.affected, result.pattern) == ("shift", ("x4",), "high")
        assert not result.depends_on_y


def test_gaps_that_follow_an_offset_are_not_put_down_to_y():
    for seed in range(5):
        rng, X, y = problem(1500, 10, seed)
        offset = rng.normal(0, 1.5, 1500)
        y = 1.0 * (rng.random(1500) < chance(y / 2 + offset))
        hidden = (offset < 0)[:, None] & (np.arange(10) == 1)
        assert found(X, hidden, y, family=Binomial()).cause != "random"
        assert found(X, hidden, y, family=Binomial(), offset=offset).cause == "random"


def test_other_outcomes():
    rng, X, y = problem(800, 10, 3)
    time, cut = rng.exponential(np.exp(-y / 2)), rng.exponential(2, 800)
    survival = np.column_stack([np.minimum(time, cut), time < cut])
    counts = rng.poisson(np.exp(y / 3)).astype(float)
    for family, outcome, cause, pattern in [
        (Binomial(), 1.0 * (y > 0), y > 0, "high"),
        (Poisson(), counts, counts == 0, "low"),
        (Cox(), survival, (time < cut) & (time < 0.5), "early"),
    ]:
        draws = rng.random(X.shape)
        assert found(X, draws < 0.25, outcome, family=family).cause == "random"
        result = found(X, draws < 0.1 + 0.3 * cause[:, None], outcome, family=family)
        assert (result.cause, result.pattern) == ("y", pattern)


def test_a_class_is_called_by_its_label():
    rng, X, y = problem(500, 10, 3)
    hidden = rng.random(X.shape) < np.where(y > 0, 0.1, 0.4)[:, None]
    result = found(X, hidden, 1.0 * (y > 0), family=Binomial(), classes=("bad", "good"))
    assert "more is missing where y is bad" in str(result)


def test_late_entrants_who_lack_a_panel_are_not_put_down_to_survival():
    rng, X, y = problem(1000, 10, 3)
    late = rng.random(1000) < 0.3
    time, cut = rng.exponential(np.exp(-y / 2)), np.where(late, 0.5, 3)
    survival = np.column_stack([np.minimum(time, cut), time < cut])
    assert not found(X, late[:, None] & (np.arange(10) > 5), survival, family=Cox()).depends_on_y


def test_the_hazard_column_is_nelson_and_aalen():
    y = np.array([[3, 1], [1, 1], [2, 0], [3, 1], [np.nan, np.nan], [5, 0]])
    late = 1 / 5 + 2 / 3
    expected = [late, 1 / 5, 1 / 5, late, np.nan, late]
    np.testing.assert_allclose(outcome_columns(y, Cox())[:, 1], expected)


def test_replicates_do_not_multiply_the_evidence():
    groups, causes = np.repeat(np.arange(30), 20), Counter()
    for seed in range(20):
        rng, X, y = problem(30, 10, seed)
        X, y = X[groups] + 0.1 * rng.standard_normal((600, 10)), y[groups]
        hidden = (rng.random((30, 10)) < 0.3)[groups]
        causes["blind"] += found(X, hidden, y).cause != "random"
        causes["told"] += found(X, hidden, y, groups=groups).cause != "random"
    assert causes["told"] <= 1 < 15 <= causes["blind"]


def test_a_few_groups_that_agree_are_evidence():
    rng, X, y = problem(1600, 10, 4)
    hidden = rng.random(X.shape) < chance(y - 1)[:, None]
    assert found(X, hidden, y, groups=np.arange(1600) % 8).cause == "y"


def test_known_limits_need_no_other_cause():
    _, X, y = problem(500, 10, 5)
    censored = np.isin(np.arange(10), [1, 7])
    table = Table.read(simulate.hide(X, (X < 0) & censored))
    result = diagnose(table, y, Dense().fit(table, censored={"x1": 0.0, "x7": 0.0}))
    assert (result.cause, result.censored) == ("limits", ("x1", "x7"))
    assert "below a detection limit in x1" in str(result)


def test_a_category_is_named_once():
    rng, X, y = problem(600, 10, 6)
    site = rng.choice(["a", "b", "c"], 600)
    stage = np.where(site == "b", None, rng.choice(["I", "II", "III"], 600))
    table = Table.read(pd.DataFrame({"age": X[:, 1], "site": site, "stage": stage}))
    result = diagnose(table, y, Dense().fit(table))
    assert (result.cause, result.drivers, result.affected) == ("columns", ("site",), ("stage",))


def test_the_words_say_whether_dependence_on_y_was_allowed_for():
    result = Missingness(cause="y", pattern="low", affected=("a", "b", "c", "d", "e"))
    assert "in a, b, c and 2 more depend on y" in str(result)
    assert "may be biased" in str(result)
    treated = str(replace(result, likelihood=True))
    assert "may be biased" not in treated
    assert "given the observed columns and y" in treated
