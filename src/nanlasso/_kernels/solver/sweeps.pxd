from .state cimport Solver


cdef struct Descent:
    double alpha
    bint on_gram
    Py_ssize_t length
    double* state  # the gradient or the residual
    double* trial  # the same for an extrapolated point
    double* moves  # each sweep's change to the coefficients, times the columns' norms
    Py_ssize_t count  # of the columns swept, which `Solver.chosen` lists
    Py_ssize_t together  # columns that step at once on the residual, or 0
    double largest, rate  # the last sweep's largest move, and its ratio to the one before

cdef enum:
    MAX_BLOCK = 32

cdef int sweep(Solver* s, Descent* d, double* moves) except -1 nogil
