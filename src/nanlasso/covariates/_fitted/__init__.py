"""A fitted model's distribution, in the data's own units."""
