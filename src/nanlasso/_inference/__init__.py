"""How sure a selection or a coefficient is."""
