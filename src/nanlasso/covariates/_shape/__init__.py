"""Columns that are not Gaussian: transforms, mixtures, bounds and levels."""
