"""Penalised regression on complete data."""
