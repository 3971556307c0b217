"""Fit a sparse model to simulated data with 30% of its entries missing."""

import numpy as np

import nanlasso
from nanlasso import simulate
from nanlasso.covariates import Independent

data = simulate.regression(
    500, simulate.ar1(300), observed_fraction=0.7, sparsity=8, scattered=True
)

fit = nanlasso.fit(data.X, data.y)
print(fit, end="\n\n")

print("Distance from the true coefficients")
for name, coef in {
    "mean fill": nanlasso.fit(data.X, data.y, covariates=Independent()).coef,
    "nanlasso": fit.coef,
    "nanlasso, debias=True": nanlasso.fit(data.X, data.y, debias=True).coef,
}.items():
    print(f"  {name:22} {np.linalg.norm(coef - data.coef):.2f}")
