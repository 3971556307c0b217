"""Plots of fits, gaps and graphs. Each draws on `ax`, or on a new figure, and returns the Axes."""

from ._estimates import forest, stability
from ._fits import cv, path
from ._graph import graph
from ._tables import MAX_CELLS as MAX_CELLS
from ._tables import imputed, missingness, overimputed

__all__ = ["cv", "forest", "graph", "imputed", "missingness", "overimputed", "path", "stability"]
