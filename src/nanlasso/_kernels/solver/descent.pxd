from .state cimport Solver

cdef enum:
    SWEEPS = 5  # between one extrapolation and the next

cdef double descend(Solver* s, double alpha, double target, double allowance) except -1 nogil
