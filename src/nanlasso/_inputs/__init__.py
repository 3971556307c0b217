"""The caller's tables, vectors and folds become validated arrays, and results go back."""
