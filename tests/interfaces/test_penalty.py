import numpy as np
import pytest

from nanlasso import penalty, simulate

N, P = 400, 1000
RATE = np.sqrt(np.log(P) / N)


def test_rules_match_the_theorems():
    model = {"sigma": 2.0, "radius": 5.0, "constant": 10.0}
    assert penalty.mcar(N, P, 0.64, sigma_x=3, **model) == pytest.approx(330 * RATE)
    assert penalty.identity(N, P, 0.64, **model) == pytest.approx(40 * RATE)
    assert penalty.mnar(N, P, sigma_x=3, **model) == pytest.approx(510 * RATE)
    assert penalty.pivotal(N, P, sigma_x=3) == pytest.approx(3 * RATE)
    assert penalty.ar1(N, P, 0.5, sigma_x=3, **model) == pytest.approx(7440 * RATE)
    assert penalty.graph(N, P, 4, **model) == pytest.approx(7 * np.sqrt(np.log(N * P)))


def test_the_corollary_has_the_size_of_the_noise_that_it_must_dominate():
    problem = simulate.regression(N, P, observed_fraction=0.6, sparsity=9, sigma=0)
    filled = np.nan_to_num(problem.X)
    noise = abs(filled.T @ (problem.y - filled @ problem.coef)).max() / N
    assert 1 < noise / penalty.identity(N, P, 0.6, sigma=0, radius=3) < 2


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="observed_fraction"):
        penalty.mcar(N, P, 70, sigma=1, radius=1)
    with pytest.raises(ValueError, match="sigma"):
        penalty.mnar(N, P, sigma=np.nan, radius=1)
    with pytest.raises(ValueError, match="n and p"):
        penalty.pivotal(0, P)
