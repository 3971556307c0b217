"""Sparse linear regression for data with missing covariates."""

__version__ = "0.1.0"
