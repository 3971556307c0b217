from .state cimport Solver

cdef int solve_sqrt_lasso(
    Solver* s, double alpha, double* intercept, double* sigma, double* gap,
) except -1 nogil
