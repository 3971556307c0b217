"""Zero-mean Gaussian laws, each in a form that makes conditioning cheap."""
