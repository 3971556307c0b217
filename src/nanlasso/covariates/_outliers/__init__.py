"""Keep outliers out of the estimate, and out of the imputations of their rows."""
