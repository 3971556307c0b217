from .state cimport Solver

cdef double widen(Solver* s, double first, double last, Py_ssize_t checks) except -1 nogil
cdef int evict_idle(Solver* s, double alpha) except -1 nogil
cdef void admit_all(Solver* s) noexcept nogil
