from .state cimport Solver

cdef Py_ssize_t check(
    Solver* s, const double* alphas, const double* coefs, Py_ssize_t count) except -1 nogil
