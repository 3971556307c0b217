"""Types, option checks, threads and array helpers, which know nothing of the statistics."""
