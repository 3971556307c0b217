"""The regression for missing entries that depend on y: a penalised observed-data likelihood."""
