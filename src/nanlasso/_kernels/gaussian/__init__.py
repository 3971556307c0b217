"""Conditional means of Gaussian rows."""
