"""Estimation of dense and low-rank laws from a sample with hidden entries."""
