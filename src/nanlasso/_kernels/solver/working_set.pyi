# Nothing for Python: other kernels cimport this one through working_set.pxd.
