from .state cimport Solver

cdef double solve_exactly(Solver* s, double alpha, double target) except -1 nogil
