from .state cimport Solver

cdef int solve_sqrt_lasso(
    Solver* s, double alpha, double* constant, double* sigma, double* gap,
) except -1 nogil
