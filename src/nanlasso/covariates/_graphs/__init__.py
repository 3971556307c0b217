"""Estimation of sparse precisions, and of their graphs."""
