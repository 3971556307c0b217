# Nothing for Python: other kernels cimport this one through active_set.pxd.
