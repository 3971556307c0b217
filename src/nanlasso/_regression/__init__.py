"""`fit`: from a table with gaps to a `Fit`."""
