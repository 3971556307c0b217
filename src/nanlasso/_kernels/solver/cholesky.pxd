from .state cimport Cholesky, Solver

cdef int append(Solver* s, Py_ssize_t count) except -1 nogil
cdef void remove(Cholesky* c, Py_ssize_t index) noexcept nogil
cdef int drop_zeros(Solver* s) except -1 nogil
