"""Kernels for mixtures and for censored entries."""
