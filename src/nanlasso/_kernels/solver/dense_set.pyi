# Nothing for Python: other kernels cimport this one through dense_set.pxd.
