"""What every kernel shares: BLAS wrappers, vector loops and interrupt polling."""
