"""Fit, predict, pickle and save with each package named on the command line, side by side."""

import pickle
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np

rng = np.random.default_rng(0)
X = rng.standard_normal((300, 12)) + rng.standard_normal((300, 1))
y = 2 * X[:, 0] - X[:, 1] + 0.1 * rng.standard_normal(300)
X[rng.random(X.shape) < 0.1] = np.nan

with tempfile.TemporaryDirectory() as folder:
    saved = []
    for name in sys.argv[1:]:
        before = set(sys.modules)
        package = import_module(name)
        fit = package.fit(X, y)
        np.testing.assert_allclose(fit.coef[:3], [2, -1, 0], atol=0.25)
        assert package.fit(X, y, method="sqrt", covariates=package.covariates.Graph()).converged

        copy = pickle.loads(pickle.dumps(fit))
        assert type(copy) is package.Fit
        np.testing.assert_array_equal(copy.predict(X), fit.predict(X))

        # Each package reads its own file, and those of the packages before it.
        saved.append(Path(folder, f"{name}.npz"))
        fit.save(saved[-1])
        for path in saved:
            np.testing.assert_allclose(package.load(path).predict(X), fit.predict(X), atol=1e-3)

        loaded = [module for module in set(sys.modules) - before if "nanlasso" in module]
        assert all(module.startswith(name) for module in loaded), loaded
        print(package.__file__)
