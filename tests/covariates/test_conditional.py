"""What the rest of the package asks of a fitted model, against the dense Gaussian formulae."""

import numpy as np
import pytest

from nanlasso._inputs.parsed import Table
from nanlasso._inputs.schema import Schema
from nanlasso.covariates import Gaussian
from nanlasso.covariates._conditional import Conditional
from nanlasso.covariates._fitted.average import Average

SD = np.array([1.0, 2.0, 0.5, 3.0, 1.5])
COVARIANCE = 0.7 ** np.abs(np.subtract.outer(range(5), range(5))) * np.outer(SD, SD)
ROW = np.array([0.5, np.nan, np.nan, -1.0, np.nan])
COEF = np.array([1.0, -2.0, 0.5, 1.0, 3.0])


def exact(covariance, row):
    missing = np.isnan(row)
    slopes = covariance[:, ~missing] @ np.linalg.inv(covariance[np.ix_(~missing, ~missing)])
    return slopes @ row[~missing], covariance - slopes @ covariance[~missing]


@pytest.mark.parametrize("size", [5, 4])
def test_moments_and_draws_of_the_leading_columns(size):
    model = Gaussian(covariance=COVARIANCE).leading(Schema(size))
    mean, covariance = exact(COVARIANCE[:size, :size], ROW[:size])
    rows = model.given(Table.read(np.tile(ROW[:size], (20_000, 1))))
    coef = COEF[:size]
    assert np.allclose(rows.mean(), mean)
    assert np.allclose(rows.std() ** 2, covariance.diagonal())
    assert np.allclose(rows.contrast_covariances(coef), covariance @ coef)
    assert np.allclose(rows.contrast_variances(coef), coef @ covariance @ coef)
    drawn = rows.draw(np.random.default_rng(0))
    assert np.allclose(drawn.mean(axis=0), mean, atol=0.04)
    assert np.allclose(np.cov(drawn.T), covariance, atol=0.08)


def test_an_average_averages_means_and_covariances():
    diagonal = np.diag(SD**2)
    first, second = (Gaussian(covariance=each).distribution for each in (COVARIANCE, diagonal))
    rows = Conditional(Average(first, second, 0.25), Table.read(np.tile(ROW, (20_000, 1))))
    mean, covariance = (
        0.75 * a + 0.25 * b
        for a, b in zip(exact(COVARIANCE, ROW), exact(diagonal, ROW), strict=True)
    )
    assert np.allclose(rows.mean(), mean)
    assert np.allclose(rows.std() ** 2, covariance.diagonal())
    assert np.allclose(rows.contrast_covariances(COEF), covariance @ COEF)
    assert np.allclose(rows.draw(np.random.default_rng(0)).mean(axis=0), mean, atol=0.04)
