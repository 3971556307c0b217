from ..common.watch cimport Watch
from .state cimport Design

cdef enum:
    ROW_BLOCK = 2048

cdef void load(
    const Design* d, Py_ssize_t row, Py_ssize_t n_rows,
    const Py_ssize_t* columns, Py_ssize_t n_columns, double* out,
) noexcept nogil
cdef double column_dot(
    const Design* d, Py_ssize_t j, const double* r, double* room, Watch* watch,
) except? -1 nogil
cdef int subtract_whole(
    const Design* d, const double* coef, double* out, Watch* watch) except -1 nogil
cdef int correlate(
    Design* d, const double* R, Py_ssize_t width, double* out, Watch* watch,
) except -1 nogil
