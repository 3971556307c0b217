from .state cimport Solver

cdef void configure(
    Solver* s, double l1_ratio, double tol, Py_ssize_t max_iter, bint descent_only) noexcept nogil
cdef int open_data(
    Solver* s, const double* y, const double* weight, const double* factor, bint centre,
    double intercept, double memory,
) except -1 nogil
cdef int open_gram(
    Solver* s, const double* gram, const double* correlation, double response_square,
    Py_ssize_t n, Py_ssize_t p, const double* factor, double memory,
) except -1 nogil
cdef int warm_start(Solver* s, const double* coef) except -1 nogil
cdef double default_memory(double input_bytes) noexcept nogil
cdef void close(Solver* s) noexcept nogil
