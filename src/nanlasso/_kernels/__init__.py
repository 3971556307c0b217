"""Compiled kernels. They compute without the GIL and never validate, raise or warn."""
