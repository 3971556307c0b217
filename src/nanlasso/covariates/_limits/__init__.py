"""Detection limits: missing entries that are known to lie below or above a value."""
