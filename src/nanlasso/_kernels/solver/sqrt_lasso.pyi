# Nothing for Python: other kernels cimport this one through sqrt_lasso.pxd.
