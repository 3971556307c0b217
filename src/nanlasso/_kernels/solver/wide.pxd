from .state cimport Solver

cdef double solve_by_rows(Solver* s, double alpha, double target) except -1 nogil
