from .state cimport Solver

cdef enum:
    # After this many failed checks at one penalty the working set only grows, so the search ends.
    MAX_EVICTING_CHECKS = 50

cdef int solve_path(
    Solver* s, const double* alphas, Py_ssize_t count, double* intercepts, double* gaps,
) except -1 nogil
cdef double solve_restricted(
    Solver* s, double alpha, double target, Py_ssize_t horizon) except -1 nogil
cdef double largest_alpha(Solver* s) except -1 nogil
