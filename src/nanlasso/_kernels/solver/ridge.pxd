from .state cimport Solver

cdef double solve_ridge(Solver* s, double alpha, double target, Py_ssize_t horizon) except -1 nogil
