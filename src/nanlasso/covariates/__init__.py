"""Gaussian models of the covariates. Each is fitted once and then imputes any rows."""
