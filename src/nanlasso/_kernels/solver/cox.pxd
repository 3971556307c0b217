from .state cimport Family

cdef int list_joins(Family* f, const Py_ssize_t* order, Py_ssize_t size) except -1 nogil
cdef void evaluate_cox(Family* f, const double* eta) noexcept nogil
cdef double cox_loss(Family* f, const double* eta) noexcept nogil
cdef double cox_divergence(Family* f, const double* eta, const double* theta) noexcept nogil
