from .state cimport Batch, Solver

cdef int start_newton(Solver* s, double intercept) except -1 nogil
cdef double solve_likelihood(
    Solver* s, double alpha, double target, Py_ssize_t horizon) except -1 nogil
cdef int adopt_coefs(Solver* s) except -1 nogil
cdef void keep_solution(Solver* s, Batch* batch) noexcept nogil
cdef void return_to(Solver* s, const Batch* batch, Py_ssize_t t) noexcept nogil
