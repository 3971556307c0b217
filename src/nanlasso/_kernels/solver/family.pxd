from .state cimport Family

cdef int open_family(
    Family* f, int kind, Py_ssize_t n, const double* y, const double* weight, const double* offset,
    const Py_ssize_t* order, Py_ssize_t n_ordered,
) except -1 nogil
cdef void evaluate(Family* f, const double* eta) noexcept nogil
cdef double loss(Family* f, const double* eta) noexcept nogil
cdef double divergence(Family* f, const double* theta) noexcept nogil
