# Nothing for Python: other kernels cimport this one through row_hessian.pxd.
