"""What the missing entries depend on, and the likelihood for when that is y."""
