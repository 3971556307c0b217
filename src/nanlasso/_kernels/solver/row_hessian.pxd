from .state cimport Solver

cdef int solve_hessian(Solver* s, double scale, double* x) except -1 nogil
