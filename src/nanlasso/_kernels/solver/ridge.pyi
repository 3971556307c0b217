# Nothing for Python: other kernels cimport this one through ridge.pxd.
