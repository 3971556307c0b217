"""A package that vendors nanlasso."""
