from ..common.watch cimport Watch
from .state cimport Family

cdef int open_family(
    Family* f, int kind, Py_ssize_t n, const double* y, const double* weight, const double* offset,
    const Py_ssize_t* order, Py_ssize_t n_ordered,
) except -1 nogil
cdef int evaluate(Family* f, const double* eta, Watch* watch) except -1 nogil
cdef double loss(Family* f, const double* eta, Watch* watch) except? -1 nogil
cdef double divergence(
    Family* f, const double* eta, const double* theta, Watch* watch) except? -1 nogil
