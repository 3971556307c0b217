from .state cimport Solver


cdef struct Descent:
    double alpha
    bint on_gram
    Py_ssize_t length
    double* state  # the gradient or the residual
    double* trial  # the same for an extrapolated point
    double* moves  # each sweep's change to the coefficients, times the columns' norms
    Py_ssize_t count  # of the columns swept, which `Solver.chosen` lists
    double largest, rate  # the last sweep's largest move, and its ratio to the one before

cdef int start_descent(Solver* s, Descent* d, double alpha) except -1 nogil
cdef int try_coefs(Solver* s, Descent* d, const double* coef) except -1 nogil
cdef Py_ssize_t cycle(Solver* s, Descent* d, Py_ssize_t sweeps, double target) except -1 nogil
