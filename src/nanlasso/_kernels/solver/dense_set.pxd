from ..common.watch cimport Watch
from .state cimport Solver

cdef int pack(Solver* s) except -1 nogil
cdef int extend_gram(Solver* s, Py_ssize_t old) except -1 nogil
cdef int subtract_products(
    Solver* s, const double* coefs, Py_ssize_t width, double* out) except -1 nogil
cdef int correlate_columns(Solver* s, const double* r, double* out) except -1 nogil
cdef int weigh(Solver* s) except -1 nogil
