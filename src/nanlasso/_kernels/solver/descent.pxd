from .state cimport Solver
from .sweeps cimport Descent

cdef int start_descent(Solver* s, Descent* d, double alpha) except -1 nogil
cdef int try_coefs(Solver* s, Descent* d, const double* coef) except -1 nogil
cdef Py_ssize_t cycle(Solver* s, Descent* d, Py_ssize_t most, double target) except -1 nogil
