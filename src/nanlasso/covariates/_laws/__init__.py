"""Zero-mean Gaussian laws, each in a form that makes conditioning cheap."""

from . import local  # noqa: F401  (nothing fits this law, but a saved file may name it)
