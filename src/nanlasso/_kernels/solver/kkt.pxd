from .state cimport Batch, Solver

cdef int check(Solver* s, double alpha) except -1 nogil
cdef Py_ssize_t check_batch(Solver* s, const Batch* batch) except -1 nogil
