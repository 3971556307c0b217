"""What the paper proves but does not plot."""

from collections.abc import Callable, Iterator
from math import log, sqrt

import numpy as np
from figures.experiments import OBSERVED, error, with_gaps, zero_fill
from figures.panels import Panel, repeat

import nanlasso
from nanlasso import penalty, simulate
from nanlasso.covariates import Gaussian


def planted(X: np.ndarray, s: int, radius: float, sigma: float, seed: int) -> tuple:
    """s equal coefficients of norm `radius`, and their response."""
    coef = simulate.coefficients(X.shape[1], s) * radius / sqrt(s)
    return coef, simulate.response(X, coef, sigma, seed)


def rate(n_trials: int, sigma: float = 0.1) -> list[Panel]:
    """Corollary 3.1, as each of n, p, s and the fraction observed moves alone."""

    def measure(seed: int, n: int = 4000, p: int = 200, s: int = 8, a: float = 0.7) -> float:
        X = np.random.default_rng(seed).standard_normal((n, p))
        coef, y = planted(X, s, 1, sigma, seed)
        alpha = penalty.identity(n, p, a, sigma=sigma, radius=1)
        return error(zero_fill(with_gaps(X, a, seed)), y, alpha, coef)

    def bound(n: int = 4000, p: int = 200, s: int = 8, a: float = 0.7) -> float:
        return (sigma + sqrt(1 - a)) / sqrt(a) * sqrt(s * log(p) / n)

    def panel(name: str, label: str, values: tuple[float, ...]) -> Panel:
        curves = repeat(
            lambda seed: ({"LASSO": measure(seed, **{name: v})} for v in values), n_trials
        )
        theory = {"Corollary 3.1": np.array([bound(**{name: v}) for v in values])}
        return Panel(f"Moving {name}", label, values, curves, theory, log=name != "a")

    return [
        panel("n", "Rows", (500, 2000, 8000, 32000)),
        panel("p", "Columns", (16, 80, 400, 2000)),
        panel("s", "Nonzero coefficients", (2, 6, 18, 54)),
        panel("a", OBSERVED, (0.1, 0.3, 0.5, 0.7, 0.9, 0.99)),
    ]


def pivotal(n_trials: int, n: int = 1000, p: int = 500, s: int = 10, a: float = 0.8) -> list[Panel]:
    """Theorem 4: one square-root penalty, against a LASSO with the best penalty and a fixed one."""
    sizes = (0.1, 0.3, 1, 3, 10)
    fixed = penalty.identity(n, p, a, sigma=1, radius=1)

    def panel(title: str, label: str, setting: Callable[[float], tuple[float, float]]) -> Panel:
        def trial(seed: int) -> Iterator[dict[str, float]]:
            X = simulate.independent(p).sample(n, seed)
            filled = zero_fill(with_gaps(X, a, seed))
            for size in sizes:
                coef, y = planted(X, s, *setting(size), seed)
                root = nanlasso.sqrt_lasso(filled, y, penalty.pivotal(n, p), fit_intercept=False)
                path = nanlasso.lasso_path(filled, y, fit_intercept=False, n_alphas=40, eps=0.03)
                yield {
                    "Square root, one penalty": np.linalg.norm(root.coef - coef),
                    "LASSO, one penalty": error(filled, y, fixed, coef),
                    "LASSO, best penalty": np.linalg.norm(path.coefs - coef, axis=1).min(),
                }

        return Panel(title, label, sizes, repeat(trial, n_trials), log=True)

    return [
        panel("R = 3", "Noise sigma", lambda size: (3, size)),
        panel("sigma = 0.1", "Norm R of the coefficients", lambda size: (size, 0.1)),
        panel("Both together", "sigma and R", lambda size: (size, size)),
    ]


def not_at_random(n_trials: int, p: int = 100, s: int = 5, sigma: float = 0.5) -> list[Panel]:
    """Theorem 3, on masks for which the Gaussian conditional mean is exact, and one more."""
    sizes = (250, 1000, 4000, 16000)
    chain, free = simulate.ar1(p, 0.5), simulate.independent(p)

    def after_a_high_reading(X: np.ndarray, seed: int) -> np.ndarray:
        """Even columns are always observed, and a positive one hides the next."""
        return (np.roll(X, 1, axis=1) > 0) & (np.arange(p) % 2 == 1)

    masks = {
        "Blocks of 3": (chain, lambda X, seed: simulate.block_mask(X.shape, 0.75, 3, seed)),
        "Hidden by a neighbour's value": (chain, after_a_high_reading),
        # The mask is symmetric, so a gap's mean is still zero.
        "Both tails hidden": (free, lambda X, seed: np.abs(X) > 1.5),
        "Upper tail hidden (not exact)": (chain, lambda X, seed: X > 0.8),
        "Upper tail hidden, and declared": (chain, lambda X, seed: X > 0.8, "high"),
    }

    def measure(
        design: simulate.GraphDesign, mask: Callable, side: str = "auto", *, n: int, seed: int
    ) -> float:
        X = design.sample(n, seed)
        coef, y = planted(X, s, 1, sigma, seed)
        model = Gaussian(precision=design.precision)
        filled = nanlasso.impute(simulate.hide(X, mask(X, seed)), model, censored=side)
        return error(filled, y, penalty.mnar(n, p, sigma=sigma, radius=1), coef)

    def trial(seed: int) -> Iterator[dict[str, float]]:
        for n in sizes:
            yield {name: measure(*case, n=n, seed=seed) for name, case in masks.items()}

    theory = {"sqrt(s log p / n)": np.sqrt(s * log(p) / np.array(sizes))}
    return [
        Panel("Gaps that are not MCAR", "Rows", sizes, repeat(trial, n_trials), theory, log=True)
    ]
