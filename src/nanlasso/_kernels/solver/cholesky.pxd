from .state cimport Solver

cdef int append(Solver* s, Py_ssize_t count) except -1 nogil
cdef int remove(Solver* s, Py_ssize_t index) except -1 nogil
cdef int drop_zeros(Solver* s) except -1 nogil
